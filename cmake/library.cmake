# liblakesift: the modules of src/ as one shared library, and the package for find_package.
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/install.cmake)

set_property(SOURCE src/api/library.cc TARGET_DIRECTORY lakesift_api
  PROPERTY COMPILE_DEFINITIONS LAKESIFT_VERSION="${PROJECT_VERSION}")
add_library(lakesift SHARED $<TARGET_OBJECTS:lakesift_api>)
add_library(lakesift::lakesift ALIAS lakesift)
target_compile_features(lakesift PUBLIC cxx_std_20)
target_include_directories(lakesift INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(lakesift PRIVATE lakesift_api PUBLIC Arrow::arrow_shared)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(lakesift PRIVATE
  LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--as-needed)
# Lets a user's linker find what the library needs, which lies beside Arrow.
target_link_options(lakesift INTERFACE LINKER:-rpath-link,$<TARGET_FILE_DIR:Arrow::arrow_shared>)
set_property(TARGET lakesift PROPERTY LINK_DEPENDS ${exports})

set_property(TARGET lakesift PROPERTY SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
lakesift_install(lakesift library ${CMAKE_INSTALL_LIBDIR} .)
install(DIRECTORY include/lakesift TYPE INCLUDE COMPONENT library)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lakesift)
write_basic_package_version_file(lakesift-config-version.cmake COMPATIBILITY SameMajorVersion)
configure_file(cmake/lakesift-config.cmake lakesift-config.cmake @ONLY)
install(EXPORT library FILE lakesift-targets.cmake NAMESPACE lakesift::
  DESTINATION ${package_folder} COMPONENT library)
install(FILES
  ${PROJECT_BINARY_DIR}/lakesift-config.cmake ${PROJECT_BINARY_DIR}/lakesift-config-version.cmake
  DESTINATION ${package_folder} COMPONENT library)

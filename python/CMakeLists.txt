find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(lakesift_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(lakesift_python PRIVATE lakesift::lakesift ${CMAKE_DL_LIBS})
target_compile_options(lakesift_python PRIVATE ${LAKESIFT_WARNINGS})

# `dev_python` leaves a package here that PYTHONPATH can name, linked to the source files.
set(package ${CMAKE_CURRENT_BINARY_DIR}/lakesift)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS lakesift/*.py lakesift/*.pyi lakesift/py.typed)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
add_custom_target(dev_python DEPENDS lakesift_python $<TARGET_NAME_IF_EXISTS:lakesift_cli>)

# The first holds liblakesift in a wheel. The second is the environment's lib folder.
set_target_properties(lakesift_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN;$ORIGIN/../../..")
if(SKBUILD)
  # A wheel cannot hold the links that a versioned library has.
  set_property(TARGET lakesift PROPERTY SOVERSION)
  set_property(TARGET lakesift PROPERTY INSTALL_RPATH "$ORIGIN/../../..")
  install(TARGETS lakesift lakesift_python DESTINATION lakesift COMPONENT python)
else()
  set(destination lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/lakesift)
  install(TARGETS lakesift_python DESTINATION ${destination} COMPONENT python)
  install(FILES ${modules} DESTINATION ${destination} COMPONENT python)
endif()

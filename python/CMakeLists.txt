set(LAKESIFT_PYTHON311_HEADERS "" CACHE PATH "The folder of Python 3.11's Python.h, for the wheel")

find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
# With a domain of its own, it shares no state with other packages' nanobind modules.
nanobind_add_module(lakesift_python
  STABLE_ABI NB_STATIC NB_DOMAIN lakesift NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(lakesift_python PRIVATE lakesift::lakesift ${CMAKE_DL_LIBS})
target_compile_options(lakesift_python PRIVATE ${LAKESIFT_WARNINGS})

set(package ${CMAKE_CURRENT_BINARY_DIR}/lakesift)
file(GLOB modules CONFIGURE_DEPENDS lakesift/*.py lakesift/*.pyi lakesift/py.typed)
set_target_properties(lakesift_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
# For _loader.py.
file(CONFIGURE OUTPUT ${package}/arrow-version.txt
  CONTENT "${Arrow_VERSION_MAJOR}.${Arrow_VERSION_MINOR}\n")

set(destination lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/lakesift)
# Python would prefer a module of an earlier install that is named for its own version.
install(CODE "file(REMOVE
  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${destination}/_native.${Python_SOABI}.so\")"
  COMPONENT python)
lakesift_install(lakesift_python python ${destination} ../../..)
install(FILES ${modules} ${package}/arrow-version.txt DESTINATION ${destination} COMPONENT python)

# nanobind has the stable ABI from Python 3.12 only, so the wheel holds a second module. CMake finds
# one Python at a time, so this one is put together as nanobind's src/nb_combined.cpp describes.
if(LAKESIFT_PYTHON311_HEADERS)
  add_library(lakesift_python311 MODULE EXCLUDE_FROM_ALL ${sources} ${NB_DIR}/src/nb_combined.cpp)
  target_include_directories(lakesift_python311 SYSTEM PRIVATE
    ${LAKESIFT_PYTHON311_HEADERS} ${NB_DIR}/include ${NB_DIR}/ext/robin_map/include)
  target_compile_definitions(lakesift_python311 PRIVATE NB_DOMAIN=lakesift NB_COMPACT_ASSERTIONS)
  target_compile_options(lakesift_python311 PRIVATE -fno-strict-aliasing)
  target_link_libraries(lakesift_python311 PRIVATE lakesift::lakesift ${CMAKE_DL_LIBS})
  set_target_properties(lakesift_python311 PROPERTIES
    PREFIX "" OUTPUT_NAME _native.cpython-311-x86_64-linux-gnu LIBRARY_OUTPUT_DIRECTORY ${package}
    CXX_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
endif()

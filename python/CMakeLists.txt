find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(lakesift_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_link_libraries(lakesift_python PRIVATE lakesift::lakesift ${CMAKE_DL_LIBS})
target_compile_options(lakesift_python PRIVATE ${LAKESIFT_WARNINGS})

set(package ${CMAKE_CURRENT_BINARY_DIR}/lakesift)
file(GLOB modules CONFIGURE_DEPENDS lakesift/*.py lakesift/*.pyi lakesift/py.typed)
set_target_properties(lakesift_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
# For _loader.py.
file(CONFIGURE OUTPUT ${package}/arrow-version.txt
  CONTENT "${Arrow_VERSION_MAJOR}.${Arrow_VERSION_MINOR}\n")

if(SKBUILD)
  set(destination lakesift)
else()
  set(destination lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages/lakesift)
endif()
# The first holds liblakesift in a wheel. The second is the environment's lib folder.
lakesift_install(lakesift_python python ${destination} . ../../..)
install(FILES ${modules} ${package}/arrow-version.txt DESTINATION ${destination} COMPONENT python)

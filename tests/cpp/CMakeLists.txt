find_package(GTest REQUIRED)

add_library(lakesift_test_settings INTERFACE)
target_include_directories(lakesift_test_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(lakesift_test_settings INTERFACE
  LAKESIFT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
# Tests compile several times faster unoptimised, and spend their time in the engine.
target_compile_options(lakesift_test_settings INTERFACE -O0)
target_link_libraries(lakesift_test_settings INTERFACE lakesift_settings GTest::gmock_main)

file(GLOB support CONFIGURE_DEPENDS support/*.cc)
add_library(lakesift_test_support STATIC ${support})
target_link_libraries(lakesift_test_support PUBLIC lakesift_test_settings lakesift_write)
target_precompile_headers(lakesift_test_support PRIVATE
  ${PROJECT_SOURCE_DIR}/src/precompiled.h <gmock/gmock.h> <gtest/gtest.h>)

function(lakesift_test name)
  add_executable(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE lakesift_test_support)
  target_compile_options(${name}_test PRIVATE -fPIC)
  set_target_properties(${name}_test PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_precompile_headers(${name}_test REUSE_FROM lakesift_test_support)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

# One program for each folder of src/.
foreach(module base io types expr format vector scalar_index table write ingest filter ivf
    companion search indexing distributed maintenance api)
  file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cc)
  lakesift_test(${module} ${sources})
  target_link_libraries(${module}_test PRIVATE lakesift_${module})
endforeach()
target_sources(companion_test PRIVATE ivf/ivf_fixture.cc)
target_link_libraries(table_test PRIVATE lakesift_maintenance)
target_link_libraries(write_test PRIVATE lakesift_maintenance)

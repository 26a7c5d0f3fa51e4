file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(fuzzer|replay_test)\\.cc$")
# Objects and not an archive, so that memory_files.cc takes the place of the real file systems.
add_library(lakesift_fuzz_targets OBJECT ${sources}
  ../cpp/scalar_index/test_files.cc ../cpp/vector/compressed_model.cc)
target_link_libraries(lakesift_fuzz_targets PUBLIC lakesift_api lakesift_test_support)
target_link_options(lakesift_fuzz_targets INTERFACE
  LINKER:--wrap=crc32_z LINKER:--wrap=_ZN8lakesift7NewUuidB5cxx11Ev)
target_precompile_headers(lakesift_fuzz_targets REUSE_FROM lakesift_test_support)

lakesift_test(fuzz replay_test.cc)
target_link_libraries(fuzz_test PRIVATE lakesift_fuzz_targets)
set_property(SOURCE replay_test.cc PROPERTY COMPILE_DEFINITIONS
  LAKESIFT_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")

if(LAKESIFT_SANITIZE STREQUAL "address")
  add_executable(fuzzer fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE lakesift_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

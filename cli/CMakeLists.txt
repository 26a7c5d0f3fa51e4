find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)
find_package(utf8proc REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(lakesift_cli ${sources})
target_link_libraries(lakesift_cli PRIVATE
  lakesift::lakesift CLI11::CLI11 fmt::fmt indicators::indicators nlohmann_json::nlohmann_json
  Parquet::parquet_shared utf8proc::utf8proc)
target_compile_options(lakesift_cli PRIVATE ${LAKESIFT_WARNINGS})
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(arguments.cc read_flags.cc write_flags.cc
  PROPERTIES COMPILE_OPTIONS -O0)
set_property(TARGET lakesift_cli PROPERTY OUTPUT_NAME lakesift)
lakesift_install(lakesift_cli cli ${CMAKE_INSTALL_BINDIR} ../${CMAKE_INSTALL_LIBDIR})

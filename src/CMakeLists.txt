add_library(lakesift_settings INTERFACE)
target_include_directories(lakesift_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# No contraction: a kernel's rounding must be the one that its source spells out.
target_compile_options(lakesift_settings INTERFACE
  ${LAKESIFT_WARNINGS} -ffp-contract=off -fno-math-errno
  -fno-semantic-interposition $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=cheap>)
target_link_libraries(lakesift_settings INTERFACE
  Arrow::arrow_shared Parquet::parquet_shared $<TARGET_NAME_IF_EXISTS:ArrowCompute::arrow_compute_shared>
  fmt::fmt hwy::hwy nlohmann_json::nlohmann_json roaring::roaring Threads::Threads ZLIB::ZLIB)

# One static library for each folder, which may use the folders listed after it.
function(lakesift_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(lakesift_${name} STATIC ${sources})
  target_compile_options(lakesift_${name} PRIVATE ${LAKESIFT_ENGINE_OPTIONS})
  list(TRANSFORM ARGN PREPEND lakesift_)
  target_link_libraries(lakesift_${name} PUBLIC lakesift_settings ${ARGN})
  if(name STREQUAL "base")
    target_precompile_headers(lakesift_base PRIVATE precompiled.h)
  else()
    target_precompile_headers(lakesift_${name} REUSE_FROM lakesift_base)
  endif()
endfunction()

lakesift_module(base)
find_package(utf8proc REQUIRED)
target_link_libraries(lakesift_base PRIVATE utf8proc::utf8proc)
lakesift_module(io base)
find_package(aws-cpp-sdk-core REQUIRED)
find_package(aws-cpp-sdk-s3 REQUIRED)
find_package(tsl-robin-map REQUIRED)
target_link_libraries(lakesift_io PRIVATE
  aws-cpp-sdk-s3 aws-cpp-sdk-core tsl::robin_map ${CMAKE_DL_LIBS})
lakesift_module(types base)
lakesift_module(expr types)
lakesift_module(format io types)
lakesift_module(vector io)
lakesift_module(scalar_index io expr)
lakesift_module(catalog format)
target_link_libraries(lakesift_catalog PRIVATE aws-cpp-sdk-core)
lakesift_module(table catalog expr)
lakesift_module(write table)
lakesift_module(ingest io types)
# GNU libiconv, whose header lies beside Arrow's and hides the C library's.
set(Iconv_IS_BUILT_IN FALSE)
find_package(Iconv REQUIRED)
target_link_libraries(lakesift_ingest PUBLIC Iconv::Iconv)
lakesift_module(filter table scalar_index)
lakesift_module(ivf vector)
lakesift_module(companion ivf)
lakesift_module(search filter companion)
lakesift_module(check search)
lakesift_module(indexing write scalar_index companion)
lakesift_module(distributed search indexing)
lakesift_module(modify indexing filter)
lakesift_module(maintenance modify)
lakesift_module(api check distributed ingest maintenance)

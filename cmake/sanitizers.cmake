# LAKESIFT_SANITIZE=address builds with ASan, UBSan and libFuzzer's coverage; =thread with TSan.
# Both need Clang. tests/fuzz/rules.mk drives them.
set(LAKESIFT_SANITIZE "" CACHE STRING "The sanitizers to build with: address, thread or none")

if(LAKESIFT_SANITIZE STREQUAL "address")
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # Checks the indexes of spans and views, whose neighbours are often valid memory.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  set(LAKESIFT_ENGINE_OPTIONS -fsanitize=fuzzer-no-link)
elseif(LAKESIFT_SANITIZE STREQUAL "thread")
  # Races depend neither on the optimiser nor on the CPU target, and both are slow to compile.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(LAKESIFT_SANITIZE)
  message(FATAL_ERROR "LAKESIFT_SANITIZE must be address or thread, not ${LAKESIFT_SANITIZE}")
endif()

if(LAKESIFT_SANITIZE)
  add_compile_options(-gline-tables-only -fno-omit-frame-pointer)
endif()

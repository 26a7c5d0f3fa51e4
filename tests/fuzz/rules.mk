# `make sanitize` and `make fuzz`, which share the build in build/address. `make test` runs neither.

FUZZ_SECONDS ?= 300
FUZZ_MEMORY_MB ?= 2048
FUZZ_TARGETS ?= $$($(FUZZER))
FUZZER := build/address/tests/fuzz/fuzzer

# conda-forge's llvm-symbolizer pins its own LLVM, so the slower addr2line stands in for it.
SYMBOLIZER = $$(command -v llvm-symbolizer || echo "$(ENV)/x86_64-conda-linux-gnu/bin/addr2line")
SANITIZER_OPTIONS = print_stacktrace=1:external_symbolizer_path='$(SYMBOLIZER)'
# Arrow's own allocator would hide its buffers from the sanitizers.
SANITIZED = env ARROW_DEFAULT_MEMORY_POOL=system \
  UBSAN_OPTIONS="$(SANITIZER_OPTIONS)" TSAN_OPTIONS="$(SANITIZER_OPTIONS):halt_on_error=1"

.PHONY: sanitize sanitize-address sanitize-thread fuzz configure-address configure-thread

sanitize: sanitize-address sanitize-thread

sanitize-address: $(PEERS)/requirements-peers.stamp configure-address
	cmake --build build/address --parallel $(JOBS)
	$(SANITIZED) ctest --test-dir build/address --output-on-failure --no-tests=error

# TSan cannot follow a child that is forked from a process with threads.
sanitize-thread: configure-thread
	cmake --build build/thread --parallel $(JOBS) --target io_test table_test api_test
	$(SANITIZED) GTEST_FILTER='IoTest.*:RemoteTest.*:*Concurren*:-*Forked*' \
	  ctest --test-dir build/thread --output-on-failure --no-tests=error -R '^(io|table|api)$$'

# Each run goes on from the inputs that earlier ones kept in build/fuzz, where findings land too.
# Leaks are looked for at the end: after each input, libFuzzer would suspect what the cache keeps.
fuzz: configure-address
	cmake --build build/address --parallel $(JOBS) --target fuzzer
	@targets="$(FUZZ_TARGETS)" && test -n "$$targets" && for target in $$targets; do \
	  mkdir -p build/fuzz/$$target && \
	  $(SANITIZED) $(FUZZER) --target=$$target build/fuzz/$$target -artifact_prefix=build/fuzz/$$target- \
	    -max_total_time=$(FUZZ_SECONDS) -rss_limit_mb=$(FUZZ_MEMORY_MB) -timeout=60 \
	    -entropic_scale_per_exec_time=1 -detect_leaks=0 2> build/fuzz/$$target.log || \
	    { tail -n 100 build/fuzz/$$target.log; exit 1; }; \
	  echo "$$target: $$(grep DONE build/fuzz/$$target.log)"; \
	done

# Clang, its sanitizers and libFuzzer come with environment-dev.yml.
configure-address configure-thread: configure-%: .conda/environment-dev.stamp
	cmake -S . -B build/$* -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="$(ENV)/bin/clang++-22" \
	  -DCMAKE_PREFIX_PATH="$(ENV)" -DLAKESIFT_SANITIZE=$* \
	  -DLAKESIFT_BUILD_CLI=OFF -DLAKESIFT_BUILD_PYTHON=OFF -DLAKESIFT_BUILD_TESTS=ON

# The SQL front end. All recipes but the wheel's share one profile, so DataFusion compiles once.

CONDA_CC := x86_64-conda-linux-gnu-cc
# The environment's compiler links too: a machine may have none, or one for too new a glibc.
CARGO := cd sql && CC=$(CONDA_CC) CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$(CONDA_CC) \
  $(if $(shell command -v ar),,AR=x86_64-conda-linux-gnu-ar) CARGO_BUILD_JOBS=$(JOBS) cargo
RUST := .conda/environment-sql.stamp sql/Cargo.lock
SITE_PACKAGES = $$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

.PHONY: sql sql-wheel test-sql lint-sql format-sql

sql: $(RUST) build
	$(CARGO) build --profile quick
	install sql/target/quick/lakesift-sql "$(ENV)/bin"
	install -D -t "$(SITE_PACKAGES)/lakesift_sql" sql/target/quick/liblakesift_sql.so \
	  sql/python/lakesift_sql/*.py sql/python/lakesift_sql/py.typed

sql-wheel: $(RUST) wheel
	$(CARGO) build --release
	rm -f dist/lakesift_sql-*.whl
	$(RELEASE) sql-wheel sql/target/release dist

# One test serves tables on the loopback address.
test-sql: sql
	export no_proxy=127.0.0.1 && $(CARGO) test --profile quick

# `cargo clippy` would check every dependency anew. As a wrapper, clippy uses those already built.
lint-sql: $(RUST) build
	$(CARGO) fmt --check
	export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings && \
	  $(CARGO) build --profile quick --lib --bins --tests

format-sql: $(RUST)
	$(CARGO) fmt

sql/Cargo.lock: $(PINS)/crates.txt | .conda/environment-sql.stamp
	PYTHONPATH=packaging $(PYTHON) -m lakesift_build.crates

test: test-sql
lint: lint-sql
format: format-sql
bench: sql

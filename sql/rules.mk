# The SQL front end. Its recipes share one profile and environment, so DataFusion compiles once.

CONDA_CC := x86_64-conda-linux-gnu-cc
# Rust links with the system's `cc`, which a machine may lack.
LINKER := $(if $(shell command -v cc),,CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$(CONDA_CC))
CARGO := cd sql && CC=$(CONDA_CC) $(LINKER) CARGO_BUILD_JOBS=$(JOBS) cargo
RUST := .conda/environment-sql.stamp
SITE_PACKAGES = $$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("platlib"))')

.PHONY: sql test-sql lint-sql format-sql

sql: $(RUST) build
	$(CARGO) build --release
	install sql/target/release/lakesift-sql "$(ENV)/bin"
	install -D -t "$(SITE_PACKAGES)/lakesift_sql" sql/target/release/liblakesift_sql.so \
	  sql/python/lakesift_sql/*.py sql/python/lakesift_sql/py.typed

# One test serves tables on the loopback address.
test-sql: sql
	export no_proxy=127.0.0.1 && $(CARGO) test --release

# `cargo clippy` would check every dependency anew. As a wrapper, clippy uses those already built.
lint-sql: $(RUST) build
	$(CARGO) fmt --check
	export RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings && \
	  $(CARGO) build --release --lib --bins --tests

format-sql: $(RUST)
	$(CARGO) fmt

$(RUST): .conda/environment.stamp
test: test-sql
lint: lint-sql
format: format-sql
bench: sql

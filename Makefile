# Every target does its own set-up, inside this folder. No environment needs activating.

BUILD_DIR ?= build/release
PEERS ?= .peers
JOBS ?= $(shell nproc)
OWN_CONDA_TOOL := build/micromamba/bin/micromamba
CONDA_TOOL ?= $(shell command -v micromamba || command -v mamba || command -v conda || echo $(OWN_CONDA_TOOL))
LAKESIFT_CONDA_CHANNEL ?= conda-forge

SPACE := $() $()
ENV := $(CURDIR)/.conda
PYTHON := "$(ENV)/bin/python"
PINS := packaging/pins
DEV := .conda/requirements-dev.installed
# Tests in any folder may ask a peer for the expected answer.
TEST_TOOLS := $(DEV) $(PEERS)/requirements-peers.stamp
CXX_FILES = $(shell find include src cli python tests examples -name '*.h' -o -name '*.cc')

export PATH := $(ENV)/bin:$(PATH)
export PYTHONNOUSERSITE := 1
export LAKESIFT_PEERS_PYTHON := $(if $(filter /%,$(PEERS)),,$(CURDIR)/)$(PEERS)/bin/python
unexport PYTHONPATH PYTHONHOME

# A prerequisite of each rule that uses conda_install.
CONDA := $(filter $(OWN_CONDA_TOOL),$(CONDA_TOOL))
# $(call conda_install,PREFIX) installs the packages that are the lines of its standard input. The
# three tools read files by different commands, but all take a list.
conda_install = { mkdir -p build && xargs -d '\n' "$(CONDA_TOOL)" \
  $$(test -d "$(1)/conda-meta" && echo install || echo create) --yes --quiet --prefix "$(1)" \
  --override-channels --channel "$(LAKESIFT_CONDA_CHANNEL)" > build/conda.log 2>&1 || \
  { echo "lakesift cannot get its conda-forge packages: check the network, or name a mirror in" \
    "LAKESIFT_CONDA_CHANNEL (build/conda.log has more)" >&2; exit 1; }; }

.PHONY: build demo test test-cpp java-peer test-java lint lint-quick tidy format bench clean
.PHONY: configure platform
.NOTPARALLEL:
.DELETE_ON_ERROR:

build: configure
	cmake --build $(BUILD_DIR) --parallel $(JOBS) --target lakesift_cli lakesift_python
	cmake --install $(BUILD_DIR) --prefix "$(ENV)" > $(BUILD_DIR)/install.log

demo: build
	$(PYTHON) examples/demo.py

test: $(TEST_TOOLS) build test-cpp
	$(PYTHON) -m pytest $(PYTEST_ARGS)

test-cpp: $(TEST_TOOLS) build
	cmake --build $(BUILD_DIR) --parallel $(JOBS)
	ctest --test-dir $(BUILD_DIR) --output-on-failure --no-tests=error

# Needs Maven and a JDK of version 17 or later.
java-peer:
	mvn --batch-mode --quiet --file tests/java/pom.xml dependency:build-classpath \
	  -Dmdep.outputFile="$(CURDIR)/build/java/classpath"
	javac -cp "$$(cat build/java/classpath)" -d build/java tests/java/*.java
	install -D -t build/java/META-INF/services tests/java/services/*

test-java: $(TEST_TOOLS) java-peer build
	LAKESIFT_JAVA_CLASSPATH="$(CURDIR)/build/java:$$(cat build/java/classpath)" \
	  $(PYTHON) -m pytest tests/java $(PYTEST_ARGS)

lint: lint-quick tidy

lint-quick: $(DEV) configure
	@clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check .
	ruff check .
	$(PYTHON) -m mypy
	$(PYTHON) tools/check_includes.py

tidy: .conda/environment-dev.stamp configure
	$(PYTHON) tools/tidy.py --jobs $(JOBS) $(TIDY_ARGS) $(BUILD_DIR)

format: .conda/environment-dev.stamp
	@clang-format -i $(CXX_FILES)
	ruff format .

bench: $(DEV) $(PEERS)/requirements-bench.stamp build
	$(PYTHON) bench/run.py $(BENCH_ARGS)

clean:
	rm -rf $(BUILD_DIR)

# A folder with targets of its own keeps them in its rules.mk.
include $(wildcard */rules.mk tests/*/rules.mk)

# The C++ tests are configured once the tools for them are installed.
configure: .conda/environment.stamp
	cmake -S . -B $(BUILD_DIR) -G Ninja --log-level=WARNING \
	  -DCMAKE_CXX_COMPILER="$(ENV)/bin/x86_64-conda-linux-gnu-g++" \
	  -DCMAKE_PREFIX_PATH="$(ENV)" -DCMAKE_INSTALL_LIBDIR=lib -DPython_EXECUTABLE=$(PYTHON) \
	  -DLAKESIFT_BUILD_CLI=ON -DLAKESIFT_BUILD_PYTHON=ON \
	  -DLAKESIFT_BUILD_TESTS=$$(test -f .conda/environment-dev.stamp && echo ON || echo OFF)

# packaging/lakesift_build/host.py asks the same, where there is a Python.
platform:
	@system="$$(uname -s) on $$(uname -m)"; glibc=$$(getconf GNU_LIBC_VERSION 2> /dev/null); \
	test "$$system" = "Linux on x86_64" && test "$$(echo "$${glibc:-0.0}" | cut -d. -f2)" -ge 28 || \
	  { echo "lakesift needs Linux on x86-64 with glibc 2.28 or later, and this is $$system" \
	    "with $${glibc:-no glibc}" >&2; exit 1; }

$(OWN_CONDA_TOOL): | platform
	@echo "Installing micromamba in build/micromamba"
	@PYTHONPATH=packaging python3 -m lakesift_build.bootstrap build/micromamba

# The test tools are the newest that fit the pinned packages.
.conda/environment.stamp: $(PINS)/environment.txt
.conda/environment-sql.stamp: $(PINS)/environment-sql.txt .conda/environment.stamp
.conda/environment-dev.stamp: environment-dev.yml .conda/environment.stamp
.conda/environment.stamp .conda/environment-sql.stamp .conda/environment-dev.stamp: | platform $(CONDA)
	@echo "Installing the packages of $< in .conda"
	@sed -sn -e '/^[^ ]*=[^ ]*$$/p' -e '/^dependencies:/,$$s/^  - //p' $(sort $(PINS)/environment.txt $<) | \
	  $(call conda_install,$(ENV))
	@# GCC's specs name this folder, and would split it at a space.
	@sed -i 's|$(ENV)|$(subst $(SPACE),\\ ,$(ENV))|g' .conda/lib/gcc/*/*/specs
	@touch $@

$(DEV): requirements-dev.txt .conda/environment-dev.stamp
	$(PYTHON) -m pip install --quiet --requirement $<
	@touch $@

# Other engines bring their own Arrow, so they live apart from lakesift. Their wheels would load the
# system's libstdc++, which can be too old for this Python's own modules, so ours is loaded first.
$(PEERS)/requirements-bench.stamp: $(PEERS)/requirements-peers.stamp
$(PEERS)/%.stamp: %.txt | .conda/environment.stamp
	test -x $(PEERS)/bin/python || $(PYTHON) -m venv $(PEERS)
	echo 'import ctypes; ctypes.CDLL("$(ENV)/lib/libstdc++.so.6")' \
	  > "$$($(PEERS)/bin/python -c 'import site; print(site.getsitepackages()[0])')/libstdcxx.pth"
	$(PEERS)/bin/python -m pip install --quiet --upgrade --requirement $<
	@touch $@

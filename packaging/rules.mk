# The packages, which go to dist/, and a test for each way of installing. See docs/installing.md.

RATTLER := build/conda/tool
INSTALL_TEST = CONDA_TOOL="$(CONDA_TOOL)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
  $(PYTHON) -m pytest $(PYTEST_ARGS) packaging/tests
INSTALL_TESTS := $(addprefix test-install-,conda wheel git cmake pypaimon)

.PHONY: conda-package wheel test-install $(INSTALL_TESTS)

conda-package: $(RATTLER)/bin/rattler-build
	rm -rf dist/conda
	LAKESIFT_VERSION=$$(sed -n 's/^project(lakesift VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt) \
	  CCACHE_DIR="$(CURDIR)/build/conda/ccache" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  PATH="$(CURDIR)/$(RATTLER)/bin:$$PATH" rattler-build build --recipe packaging/conda \
	  --channel conda-forge --output-dir dist/conda --no-build-id --log-style plain

$(RATTLER)/bin/rattler-build:
	"$(CONDA_TOOL)" create --yes --quiet --prefix "$(CURDIR)/$(RATTLER)" \
	  --override-channels --channel conda-forge rattler-build

# With the compiler and flags of `make build`, so that ccache serves each from the other.
wheel: .conda/environment.stamp
	rm -f dist/*.whl
	CXX="$(ENV)/bin/x86_64-conda-linux-gnu-g++" CMAKE_PREFIX_PATH="$(ENV)" \
	  CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON) -m pip wheel . --wheel-dir dist \
	  --no-deps --no-build-isolation --config-settings build-dir=build/wheel

test-install: $(INSTALL_TESTS)

test-install-conda: .conda/environment-dev.stamp conda-package
	$(INSTALL_TEST)/test_conda_package.py

test-install-wheel: .conda/environment-dev.stamp wheel
	$(INSTALL_TEST)/test_wheel.py

test-install-git: .conda/environment-dev.stamp
	$(INSTALL_TEST)/test_git_install.py

test-install-cmake: .conda/environment-dev.stamp build
	LAKESIFT_BUILD_DIR="$(abspath $(BUILD_DIR))" $(INSTALL_TEST)/test_cmake_install.py

test-install-pypaimon: .conda/environment-dev.stamp
	$(INSTALL_TEST)/test_beside_pypaimon.py

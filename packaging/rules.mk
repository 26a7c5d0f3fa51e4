# The packages, which go to dist/, and their tests. See docs/installing.md.

RELEASE = PYTHONPATH=packaging $(PYTHON) -m lakesift_build.release
PYTHON311 := build/python311
RATTLER := build/conda/tool
VENV := build/venv
PACKAGING_TEST = CONDA_TOOL="$(CONDA_TOOL)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
  $(PYTHON) -m pytest $(PYTEST_ARGS) packaging/tests
INSTALL_TESTS := $(addprefix test-install-,wheel pypaimon ray sql tarball git conda cmake)

.PHONY: wheel tarball conda-package pins wheel-in-venv test-wheel test-install $(INSTALL_TESTS)

wheel: $(PYTHON311)/pins.stamp build
	cmake $(BUILD_DIR) --log-level=WARNING \
	  -DLAKESIFT_PYTHON311_HEADERS="$(CURDIR)/$(PYTHON311)/include/python3.11"
	cmake --build $(BUILD_DIR) --parallel $(JOBS) --target lakesift_python311
	rm -f dist/lakesift-*.whl
	$(RELEASE) wheel $(BUILD_DIR) dist

$(PYTHON311)/pins.stamp: $(PINS)/python311.txt | platform $(CONDA)
	@echo "Installing the packages of $< in $(PYTHON311)"
	@cat $< | $(call conda_install,$(CURDIR)/$(PYTHON311))
	@touch $@

tarball: build
	rm -f dist/lakesift-*.tar.gz
	$(RELEASE) tarball $(BUILD_DIR) dist

conda-package: $(RATTLER)/bin/rattler-build
	rm -rf dist/conda
	LAKESIFT_VERSION=$$(sed -n 's/^project(lakesift VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt) \
	  CCACHE_DIR="$(CURDIR)/build/conda/ccache" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	  PATH="$(CURDIR)/$(RATTLER)/bin:$$PATH" rattler-build build --recipe packaging/conda \
	  --channel "$(LAKESIFT_CONDA_CHANNEL)" --output-dir dist/conda --no-build-id --log-style plain

$(RATTLER)/bin/rattler-build: | platform $(CONDA)
	@echo rattler-build | $(call conda_install,$(CURDIR)/$(RATTLER))

pins: $(DEV) .conda/environment-sql.stamp
	cd sql && cargo generate-lockfile
	PYTHONPATH=packaging $(PYTHON) -m lakesift_build.update_pins

# The system's Python brings the system's libstdc++, so it is the one to try if it is new enough.
$(VENV)/packages.stamp: packaging/tests/requirements.txt $(PYTHON311)/pins.stamp .conda/environment.stamp
	python=/usr/bin/python3; $$python -c 'import tomllib' 2> /dev/null || python=$(PYTHON311)/bin/python; \
	  $$python -m venv --clear --without-pip $(VENV)
	$(PYTHON) -m pip --python $(VENV) install --quiet --requirement $<
	ln -s ../../../.conda/bin/minio ../../../.conda/bin/openssl $(VENV)/bin
	@touch $@

wheel-in-venv: $(VENV)/packages.stamp wheel
	$(PYTHON) -m pip --python $(VENV) install --quiet --force-reinstall --no-deps dist/lakesift-*.whl

bench: wheel-in-venv
test: test-wheel
test-wheel: $(TEST_TOOLS) wheel-in-venv
	$(PACKAGING_TEST)/test_bundle.py packaging/tests/test_https.py packaging/tests/test_backend.py

test-install: $(INSTALL_TESTS)
$(INSTALL_TESTS): $(TEST_TOOLS) | $(CONDA)

test-install-wheel: wheel
	$(PACKAGING_TEST)/test_wheel.py

test-install-pypaimon: wheel
	$(PACKAGING_TEST)/test_beside_others.py

test-install-ray: wheel
	$(PACKAGING_TEST)/test_ray_runtime_env.py

test-install-sql: sql-wheel
	$(PACKAGING_TEST)/test_sql_wheel.py

test-install-tarball: tarball
	$(PACKAGING_TEST)/test_tarball.py

test-install-git:
	$(PACKAGING_TEST)/test_git_install.py

test-install-conda: conda-package
	$(PACKAGING_TEST)/test_conda_package.py

test-install-cmake: build
	LAKESIFT_BUILD_DIR="$(abspath $(BUILD_DIR))" $(PACKAGING_TEST)/test_cmake_install.py

# What building, packing and running lakesift needs. The Makefile installs the versions that
# `make pins` chose from this list. environment-dev.yml adds the test and lint tools.
name: lakesift
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - pip
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
  - cmake
  - ninja
  - ccache
  - libarrow 23.0.*
  - libarrow-compute 23.0.*
  - libparquet 23.0.*
  - pyarrow-core 23.0.*
  - croaring 4.7.*
  - libhwy 1.4.*
  - libabseil
  - zlib
  - zstd
  - nlohmann_json
  - cli11
  - fmt
  - indicators
  - libutf8proc
  - libiconv
  - tsl_robin_map
  - nanobind
  - numpy
  - tqdm
  - patchelf
  - pyelftools
  - pyproject-metadata
  - wheel

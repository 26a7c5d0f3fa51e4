# environment.yml with the Arrow that pypaimon accepts, for running both in one process.
name: lakesift-pypaimon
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
  - pyarrow 19.0.*
  - croaring 4.7.*
  - libhwy 1.4.*
  - zlib
  - nlohmann_json
  - cli11
  - fmt
  - indicators
  - libutf8proc
  - libiconv
  - tsl_robin_map
  - numpy
  - tqdm

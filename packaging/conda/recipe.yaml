# `make conda-package` builds this, and sets the variables that it reads.
package:
  name: lakesift
  version: ${{ env.get("LAKESIFT_VERSION") }}

source:
  path: ../..
  filter: [CMakeLists.txt, LICENSE, cli/, cmake/, include/, python/, src/]

build:
  script:
    env:
      CCACHE_DIR: ${{ env.get("CCACHE_DIR") }}
      # The compiler is installed anew for each build, and its name does not tell its kind.
      CCACHE_COMPILERCHECK: content
      CCACHE_COMPILERTYPE: gcc
      CMAKE_BUILD_PARALLEL_LEVEL: ${{ env.get("CMAKE_BUILD_PARALLEL_LEVEL") }}
    content:
      - cmake -S . -B build -G Ninja $CMAKE_ARGS -DPython_EXECUTABLE="$PYTHON"
      - cmake --build build
      - cmake --install build --strip

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - ccache
    - cmake
    - ninja
  host:
    - python
    - nanobind 2.*
    - libarrow ${{ arrow }}.*
    - libarrow-compute
    - libparquet
    - aws-crt-cpp
    - aws-sdk-cpp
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
  run:
    - python
    - numpy
    - tqdm
    - pyarrow-core ${{ arrow }}.*

about:
  summary: Filtered vector search on Apache Paimon tables
  license: Apache-2.0
  license_file: LICENSE

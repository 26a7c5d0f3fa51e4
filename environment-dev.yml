# The test, lint and benchmark tools, installed on top of environment.yml.
name: lakesift
channels:
  - conda-forge
dependencies:
  - gtest
  - gmock
  - pytest
  - hypothesis
  - ruff
  - mypy
  - clang-format 22.1.*
  - clang-tools 22.1.*
  - clang-22 22.1.*
  - pandas
  - libarrow-dataset 23.0.*
  - matplotlib-base
  - minio-server

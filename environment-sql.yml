# What `make sql` installs on top of environment.yml.
name: lakesift
channels:
  - conda-forge
dependencies:
  - rust 1.96.*

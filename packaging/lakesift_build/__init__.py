"""Builds lakesift's wheels and tarball. docs/architecture.md says why they are made this way."""

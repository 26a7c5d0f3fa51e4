"""The conda environment that this Python runs in, which is the one that lakesift was built in."""

import functools
import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lakesift_build import pins
from lakesift_build.licences import Component, is_licence

PREFIX = Path(sys.prefix)


def tool(name: str) -> Path:
    """The compiler, or one of its binary utilities."""
    return PREFIX / f"bin/x86_64-conda-linux-gnu-{name}"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def _records() -> dict[str, dict[str, Any]]:
    loaded = (json.loads(file.read_bytes()) for file in PREFIX.glob("conda-meta/*.json"))
    return {record["name"]: record for record in loaded}


def packages_with(files: Iterable[Path]) -> set[str]:
    owners = {file: name for name, record in _records().items() for file in record["files"]}
    return {owners[str(file.resolve().relative_to(PREFIX.resolve()))] for file in files}


def component(package: str) -> Component:
    """Ends the process unless the package is the pinned one, and its licence is at hand."""
    record = _records()[package]
    pin = f"{package}={record['version']}={record['build']}"
    if pin not in pins.read("environment") + pins.read("environment-sql"):
        sys.exit(f"{pin} is installed but not pinned: remove {PREFIX}, or run `make pins`")
    # A package's licences are not installed with it, but stay in the package cache.
    info = Path(record["extracted_package_dir"]) / "info"
    if not info.is_dir():
        sys.exit(f"the package cache has lost the licence of {package}: remove {PREFIX}")
    shared = (PREFIX / file for file in record["files"] if file.startswith("share/"))
    texts = {file.name: file for file in filter(is_licence, shared)}
    for file in filter(Path.is_file, (info / "licenses").rglob("*")):
        texts[str(file.relative_to(info / "licenses"))] = file
    home = json.loads((info / "about.json").read_bytes()).get("home", "")
    return Component(
        package, f"{record['version']} {record['build']}", record["license"], home, texts
    )

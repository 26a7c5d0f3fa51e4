"""The crates of the SQL front end. Run as a program, it writes sql/Cargo.lock from their pins.

The lock file itself is not kept, since it names the registry that it was made with.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from lakesift_build import pins
from lakesift_build.licences import Component, is_licence

FOLDER = pins.ROOT / "sql"
LOCK = FOLDER / "Cargo.lock"


def _cargo(*arguments: str) -> str:
    done = subprocess.run(["cargo", *arguments], cwd=FOLDER, capture_output=True, text=True)
    if done.returncode != 0:
        cause = done.stderr.strip().rpartition("\n")[2].strip()
        sys.exit(f"lakesift cannot get its crates: check the network ({cause})")
    return done.stdout


def _lock_entries() -> list[dict[str, Any]]:
    return [entry for entry in tomllib.loads(LOCK.read_text())["package"] if "source" in entry]


def locked() -> set[str]:
    return {f"{entry['name']}={entry['version']}" for entry in _lock_entries()}


def write_lock() -> None:
    """Cargo keeps the versions that a lock file names, and fills in the rest."""
    _cargo("generate-lockfile")
    (registry,) = {entry["source"] for entry in _lock_entries()}
    entries = (
        f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = "{registry}"\n'
        for name, version in (pin.split("=") for pin in pins.read("crates"))
    )
    LOCK.write_text("\n".join(["version = 4\n", *entries]))
    _cargo("update", "--workspace")


def components() -> list[Component]:
    """The crates that a build for this platform uses, which must be the pinned ones."""
    if unpinned := sorted(locked() - set(pins.read("crates"))):
        sys.exit(f"the crate {unpinned[0]} is not pinned: run `make pins`")
    listing = _cargo("metadata", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu")
    crates = [crate for crate in json.loads(listing)["packages"] if crate["source"]]
    return [
        Component(c["name"], c["version"], c["license"], c["repository"] or "", _texts(c, crates))
        for c in crates
    ]


def _texts(crate: dict[str, Any], crates: list[dict[str, Any]]) -> dict[str, Path]:
    """A crate that was published without its licence has that of its repository's other crates."""
    siblings = (c for c in crates if c["repository"] and c["repository"] == crate["repository"])
    for source in (crate, *siblings):
        if files := list(filter(is_licence, Path(source["manifest_path"]).parent.iterdir())):
            return {file.name: file for file in files}
    return {"LICENSE": pins.ROOT / "LICENSE"} if crate["license"] == "Apache-2.0" else {}


if __name__ == "__main__":
    write_lock()

"""The files of packaging/pins, which `make pins` writes."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "packaging/pins"


def read(name: str) -> list[str]:
    """Each is `name=version=build` for a conda package, and `name=version` for a crate."""
    return (FOLDER / f"{name}.txt").read_text().split()


def write(name: str, pins: Iterable[str]) -> None:
    (FOLDER / f"{name}.txt").write_text("".join(f"{pin}\n" for pin in sorted(pins)))

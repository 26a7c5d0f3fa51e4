"""A small library with the functions of libstdc++ that are newer than manylinux_2_28.

The process then has one C++ runtime, the system's, as with Red Hat's libstdc++_nonshared.a.
"""

import re
import sys
import tempfile
from pathlib import Path

from lakesift_build.elf import is_too_new
from lakesift_build.environment import run, tool


def _members_by_symbol(objects: list[Path]) -> dict[str, Path]:
    listing = run(
        tool("nm"), "--print-file-name", "--defined-only", "--extern-only", "--quiet", *objects
    )
    members: dict[str, Path] = {}
    for file, symbol in re.findall(r"^(.*):[0-9a-f]+ \w (\S+)$", listing, re.M):
        members.setdefault(symbol, Path(file))
    return members


def _unavailable(library: Path) -> set[str]:
    """The symbols that the library uses and an old system lacks."""
    listing = run(tool("nm"), "--dynamic", "--undefined-only", library)
    uses = re.findall(r" U ([^@\s]+)@*(\S*)", listing)
    return {symbol for symbol, version in uses if not version or is_too_new(version)}


def build(symbols: set[str], target: Path) -> None:
    """Links the members of libstdc++.a that define `symbols`, and exports only those."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        own, exports = scratch / "own.obj", scratch / "exports.map"
        run(tool("g++"), "-c", "-fPIC", "-O2", Path(__file__).with_suffix(".cc"), "-o", own)
        archive = run(tool("g++"), "-print-file-name=libstdc++.a").strip()
        run(tool("ar"), "x", "--output", scratch, archive)
        members = _members_by_symbol([own, *sorted(scratch.glob("*.o"))])
        exports.write_text(f"{{ global: {'; '.join(sorted(symbols))}; local: *; }};")
        link = ["-shared", "-s", "-lgcc", "-Wl,--gc-sections", f"-Wl,--version-script={exports}"]

        # A member may in turn need functions that are too new.
        linked, wanted = {own}, symbols
        while wanted:
            if unknown := sorted(s for s in wanted if s not in members):
                sys.exit(f"a bundled library needs {unknown[0]}, which this GCC's libstdc++ lacks")
            linked |= {members[symbol] for symbol in wanted}
            run(tool("g++"), "-o", target, *sorted(linked), *link)
            wanted = _unavailable(target)

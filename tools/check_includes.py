"""Checks that each folder includes only the folders below it.

The layers are the `lakesift_module` lines of src/CMakeLists.txt. Public headers and the front
ends may include no header of src/. A file format's folder is a layer of its own, which the rest of
the engine reaches through format/column_file.h.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUTSIDE_SRC = ("include", "cli", "python", "examples")
# Each file format's folder, and the only other paths of src/ that may include its headers.
FORMAT_USERS = {
    "format/external/": ("table/open_column_file.cc", "api/library.cc"),
    "format/orc/": ("table/open_column_file.cc",),
    "format/parquet/": ("table/open_column_file.cc", "write/"),
}
MODULE = re.compile(r"^lakesift_module\((.+)\)", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+/[^">]+)[">]')


def visible_modules(root: Path) -> dict[str, set[str]]:
    """Maps each module to itself and all that it may include, directly or not."""
    visible: dict[str, set[str]] = {}
    for declaration in MODULE.findall((root / "src/CMakeLists.txt").read_text()):
        name, *below = declaration.split()
        visible[name] = {name}.union(*(visible[module] for module in below))
    return visible


def bypasses_column_file(file: str, header: str) -> bool:
    """Whether `file`, relative to the root, may not include this header of a file format."""
    return any(
        header.startswith(folder) and not file.removeprefix("src/").startswith((folder, *users))
        for folder, users in FORMAT_USERS.items()
    )


def violations(root: Path) -> Iterator[str]:
    visible = visible_modules(root)
    modules = {folder.name for folder in (root / "src").iterdir() if folder.is_dir()}
    allowed = {root / "src" / name: visible.get(name, {name}) for name in sorted(modules)}
    allowed |= {root / name: set() for name in OUTSIDE_SRC}
    for folder, may_include in allowed.items():
        for file in sorted([*folder.rglob("*.h"), *folder.rglob("*.cc")]):
            for number, line in enumerate(file.read_text().splitlines(), start=1):
                if not (match := INCLUDE.match(line)):
                    continue
                name, header = file.relative_to(root).as_posix(), match[1]
                first = header.partition("/")[0]
                if (
                    first == ".."
                    or first in modules - may_include
                    or bypasses_column_file(name, header)
                ):
                    yield f"{name}:{number}: may not include {header}"


def main() -> int:
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

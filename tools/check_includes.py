"""Checks that each folder includes only the folders below it.

The layers are the `lakesift_module` lines of src/CMakeLists.txt. Public headers and the front
ends may include no header of src/.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OUTSIDE_SRC = ("include", "cli", "python", "examples")
MODULE = re.compile(r"^lakesift_module\((.+)\)", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+/[^">]+)[">]')


def visible_modules(root: Path) -> dict[str, set[str]]:
    """Maps each module to itself and all that it may include, directly or not."""
    visible: dict[str, set[str]] = {}
    for declaration in MODULE.findall((root / "src/CMakeLists.txt").read_text()):
        name, *below = declaration.split()
        visible[name] = {name}.union(*(visible[module] for module in below))
    return visible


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
                first = match[1].partition("/")[0]
                if first == ".." or first in modules - may_include:
                    yield f"{file.relative_to(root)}:{number}: may not include {match[1]}"


def main() -> int:
    found = list(violations(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

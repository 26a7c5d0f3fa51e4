"""The licences of what a wheel or the tarball redistributes."""

import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lakesift_build.pins import ROOT

PREFACE = """\
lakesift is under the licence in the file LICENSE. It comes with the software below, whose licences
are in the folders of the same names. Each line gives the version, the licence and where the source
is. Shared libraries are conda-forge's builds, with other file names, symbol names and search
paths. They are separate files, which you may replace.

"""


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    licence: str
    home: str
    texts: Mapping[str, Path]  # By their paths within the component's folder.


def is_licence(file: Path) -> bool:
    pattern = r"(un)?licen[cs]e|notice|copying|copyright|runtime\.library\.exception"
    return bool(re.match(pattern, file.name, re.I)) and file.is_file()


def write(components: Iterable[Component], folder: Path) -> None:
    folder.mkdir(parents=True)
    shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE")
    lines = []
    for part in sorted(components, key=lambda part: (part.name, part.version)):
        if not part.texts:
            raise SystemExit(f"{part.name} comes with no text of its licence, {part.licence}")
        lines.append(f"{part.name} {part.version}; {part.licence}; {part.home}\n")
        for name, text in part.texts.items():
            target = folder / part.name / name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, target)
    (folder / "THIRD-PARTY.txt").write_text(PREFACE + "".join(lines), encoding="utf-8")

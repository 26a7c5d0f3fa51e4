"""Packs what has been built into a wheel or the tarball. It runs in the build's environment."""

import argparse
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from pyproject_metadata import StandardMetadata
from wheel.wheelfile import WheelFile

from lakesift_build import bundle, crates, elf, environment, licences, project
from lakesift_build.pins import ROOT

PLATFORM = "manylinux_2_28_x86_64"
# Python 3.11 takes the module that is named for it, and later ones that of the stable ABI.
MODULES = ("_native.cpython-311-x86_64-linux-gnu.so", "_native.abi3.so")


def make_wheel(built: Path, stage: Path, output: Path) -> Path:
    modules = {name: built / "python/lakesift" / name for name in MODULES}
    packages = bundle.build(_command_and_library(built) | modules, stage / "lakesift")
    _copy_sources(ROOT / "python/lakesift", stage / "lakesift")
    shutil.copy(ROOT / "python/_lakesift_launcher.py", stage)
    parts = list(map(environment.component, packages))
    return _pack(project.metadata(project.MAIN_PROJECT), "cp311-abi3", parts, stage, output)


def make_sql_wheel(built: Path, stage: Path, output: Path) -> Path:
    """It uses the engine of the other wheel, which is installed beside it."""
    package = stage / "lakesift_sql"
    for file in (package / "liblakesift_sql.so", package / "bin/lakesift-sql"):
        if missing := bundle.copy_portably(built / file.name, file):
            sys.exit(f"{file.name} needs {min(missing)}, which manylinux_2_28 lacks")
        bundle.look_in(stage / "lakesift/lib", file)
    _copy_sources(ROOT / "sql/python/lakesift_sql", package)
    parts = [*crates.components(), environment.component("rust-std-x86_64-unknown-linux-gnu")]
    return _pack(project.metadata(project.SQL_PROJECT), "py3-none", parts, stage, output)


def make_tarball(built: Path, stage: Path, output: Path) -> Path:
    name = f"lakesift-{project.version()}-linux-x86_64"
    packages = bundle.build(_command_and_library(built), stage / name)
    licences.write(map(environment.component, packages), stage / name / "licenses")
    file = output / f"{name}.tar.gz"
    with tarfile.open(file, "w:gz", compresslevel=6) as archive:
        archive.add(stage / name, name, filter=_without_owner)
    return file


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def _command_and_library(built: Path) -> dict[str, Path]:
    command = built / "cli/lakesift"
    (library,) = (name for name in elf.needed(command) if name.startswith("liblakesift"))
    return {"bin/lakesift": command, f"lib/{library}": built / library}


def _copy_sources(package: Path, target: Path) -> None:
    shutil.copytree(
        package, target, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )


def _pack(
    described: StandardMetadata,
    python_tag: str,
    parts: list[licences.Component],
    stage: Path,
    output: Path,
) -> Path:
    tag = f"{python_tag}-{PLATFORM}"
    info = project.write_dist_info(described, stage)
    licences.write(parts, info / "licenses")
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: lakesift_build\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    file = output / f"{project.file_stem(described)}-{tag}.whl"
    with WheelFile(file, "w") as wheel:
        wheel.write_files(str(stage))
    return file


def main() -> None:
    makers = {"wheel": make_wheel, "sql-wheel": make_sql_wheel, "tarball": make_tarball}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=makers)
    parser.add_argument("built", type=Path, help="CMake's build folder, or Cargo's for sql-wheel")
    parser.add_argument("output", type=Path, help="the folder for the file, whose path is printed")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as stage:
        print(makers[args.product](args.built, Path(stage), args.output))


if __name__ == "__main__":
    main()

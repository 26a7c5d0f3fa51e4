"""The PEP 517 backend. It gets its own compiler, and builds the same as `make wheel`."""

import os
import platform
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path
from typing import NoReturn

from lakesift_build import pins, project
from lakesift_build.bootstrap import RATTLER
from lakesift_build.host import check_platform

SOURCES = (
    *("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml"),
    *("cli", "cmake", "include", "packaging/lakesift_build", "packaging/pins", "python", "src"),
)
# The build gets no others. The user's compiler flags and search paths are meant for other builds.
KEPT_VARIABLES = ("HOME", "TMPDIR", "CMAKE_BUILD_PARALLEL_LEVEL")


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    _check_target()
    return [RATTLER]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    described = project.metadata(project.MAIN_PROJECT)
    return project.write_dist_info(described, Path(metadata_directory)).name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    _check_target()
    from lakesift_build import conda  # py-rattler is installed only by now.

    with tempfile.TemporaryDirectory(prefix="lakesift-build-") as name:
        scratch = Path(name).resolve()
        prefix, python311, built = scratch / "env", scratch / "python311", scratch / "build"
        conda.create(prefix, pins.read("environment"))
        conda.create(python311, pins.read("python311"))
        for specs in prefix.glob("lib/gcc/*/*/specs"):  # GCC would split the path at a space.
            specs.write_text(
                specs.read_text().replace(str(prefix), str(prefix).replace(" ", "\\ "))
            )

        python, jobs = prefix / "bin/python", len(os.sched_getaffinity(0))
        env = {"CMAKE_BUILD_PARALLEL_LEVEL": str(jobs), "CCACHE_DISABLE": "1"}
        env |= {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
        env |= {"PATH": f"{prefix}/bin:{os.defpath}", "PYTHONPATH": str(pins.ROOT / "packaging")}
        settings = [
            f"-DCMAKE_CXX_COMPILER={prefix}/bin/x86_64-conda-linux-gnu-g++",
            f"-DCMAKE_PREFIX_PATH={prefix}",
            f"-DPython_EXECUTABLE={python}",
            f"-DLAKESIFT_PYTHON311_HEADERS={python311}/include/python3.11",
        ]
        _run(env, "cmake", "-S", pins.ROOT, "-B", built, "-G", "Ninja", *settings)
        _run(env, "cmake", "--build", built, "--target", "all", "lakesift_python311")
        _run(env, python, "-sBP", "-m", "lakesift_build.release", "wheel", built, scratch / "dist")
        (wheel,) = (scratch / "dist").iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
        return wheel.name


def build_editable(*arguments: object, **options: object) -> NoReturn:
    sys.exit("lakesift has no editable install: `make build` installs the checkout in .conda")


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    described = project.metadata(project.MAIN_PROJECT)
    stem = project.file_stem(described)
    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive,
    ):
        archive.add(
            project.write_dist_info(described, Path(scratch)) / "METADATA", f"{stem}/PKG-INFO"
        )
        for path in SOURCES:
            archive.add(pins.ROOT / path, f"{stem}/{path}", filter=_unless_cached)
    return f"{stem}.tar.gz"


def _unless_cached(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith("__pycache__") else member


def _check_target() -> None:
    check_platform()
    if platform.python_implementation() != "CPython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("lakesift needs CPython with the GIL, and this is another Python")


def _run(env: dict[str, str], *command: str | Path) -> None:
    if subprocess.run(command, env=env).returncode != 0:
        sys.exit(f"lakesift's build failed in {Path(command[0]).name}, whose output is above")

"""The version and the metadata of the wheels."""

import re
import tomllib
from pathlib import Path

from pyproject_metadata import StandardMetadata

from lakesift_build.pins import ROOT

MAIN_PROJECT = ROOT / "pyproject.toml"
SQL_PROJECT = ROOT / "packaging/lakesift-sql.toml"


def version() -> str:
    (found,) = re.findall(
        r"project\(lakesift VERSION ([0-9.]+)", (ROOT / "CMakeLists.txt").read_text()
    )
    return str(found)


def metadata(project_file: Path) -> StandardMetadata:
    """The file's [project] table. A dependency on lakesift is pinned to this version."""
    project = tomllib.loads(project_file.read_text(encoding="utf-8"))["project"]
    project["dynamic"].remove("version")
    project["version"] = version()
    project["dependencies"] = [
        f"lakesift=={version()}" if name == "lakesift" else name for name in project["dependencies"]
    ]
    return StandardMetadata.from_pyproject({"project": project}, ROOT)


def file_stem(described: StandardMetadata) -> str:
    return f"{described.canonical_name.replace('-', '_')}-{described.version}"


def write_dist_info(described: StandardMetadata, parent: Path) -> Path:
    """Writes the part of a .dist-info folder that is known before anything is built."""
    folder = parent / f"{file_stem(described)}.dist-info"
    folder.mkdir(parents=True)
    (folder / "METADATA").write_bytes(bytes(described.as_rfc822()))
    scripts = "".join(f"{name} = {target}\n" for name, target in described.scripts.items())
    (folder / "entry_points.txt").write_text(f"[console_scripts]\n{scripts}")
    return folder

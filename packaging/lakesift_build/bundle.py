"""A folder that holds lakesift's binaries and all the libraries that they need."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lakesift_build import elf, runtime_shim
from lakesift_build.environment import PREFIX, packages_with, run, tool

# Packages that leave no library of their own, but are compiled in or copied.
_ALSO_INSIDE = {
    "ca-certificates",
    "cli11",
    "gcc_impl_linux-64",
    "indicators",
    "nanobind",
    "nlohmann_json",
    "tsl_robin_map",
}
_SHIM = "libruntime_shim.so"


def build(binaries: Mapping[str, Path], folder: Path) -> set[str]:
    """Copies each binary to the relative path that is its key, and their libraries to lib/.

    Returns the conda packages that the folder redistributes.
    """
    own = {Path(path).name for path in binaries}
    libraries = _closure(list(binaries.values()), own)
    files = {**binaries, **{f"lib/{name}": source for name, source in libraries.items()}}
    missing = {path: copy_portably(source, folder / path) for path, source in files.items()}
    runtime_shim.build(set().union(*missing.values()), folder / "lib" / _SHIM)
    missing[f"lib/{_SHIM}"] = elf.make_portable(folder / "lib" / _SHIM)

    _rename_symbols([folder / path for path in files], list(libraries.values()))

    # The loader takes two libraries of one name for the same, whoever loaded the first.
    renamed = {name: _private_name(folder / "lib" / name) for name in [*libraries, _SHIM]}
    for path, symbols in missing.items():
        file = folder / path
        edits = ["--add-needed", renamed[_SHIM]] if symbols else []
        for name in sorted(set(elf.needed(file)) & set(renamed)):
            edits += ["--replace-needed", name, renamed[name]]
        if path not in binaries:
            file = file.rename(file.with_name(renamed[file.name]))
            edits += ["--set-soname", file.name]
        elf.patchelf(file, *edits)
        look_in(folder / "lib", file)

    # src/io/certificates.cc knows this name.
    shutil.copyfile(PREFIX / "ssl/cacert.pem", folder / "lib/lakesift-cacert.pem")
    return packages_with(libraries.values()) | _ALSO_INSIDE


def copy_portably(source: Path, target: Path) -> set[str]:
    """Returns the symbols that the copy needs from the runtime shim."""
    target.parent.mkdir(parents=True, exist_ok=True)
    run(tool("strip"), "--strip-unneeded", source, "-o", target)
    target.chmod(0o755)
    return elf.make_portable(target)


def look_in(libraries: Path, file: Path) -> None:
    """By RPATH, since with RUNPATH a user's LD_LIBRARY_PATH would come first."""
    relative = libraries.relative_to(file.parent, walk_up=True)
    elf.patchelf(file, "--force-rpath", "--set-rpath", str("$ORIGIN" / relative))


def _closure(roots: list[Path], own: set[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    while roots:
        for name in elf.needed(roots.pop()):
            if name not in found and name not in own and not elf.is_system_library(name):
                found[name] = PREFIX / "lib" / name
                roots.append(found[name])
    return found


def _rename_symbols(files: list[Path], libraries: list[Path]) -> None:
    """Gives what `libraries` export a private name in all `files`.

    The loader would otherwise bind a name to pyarrow's other Arrow, if it is a GNU unique symbol or
    if either side is loaded with RTLD_GLOBAL. What the system has too, such as operator new, must
    stay shared.
    """
    runtimes = ("libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6")
    system = [Path(run(tool("g++"), f"-print-file-name={name}").strip()) for name in runtimes]
    names = elf.exported(*libraries) - elf.exported(*system)
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{name} {name}.lakesift\n" for name in sorted(names))
        renames.flush()
        for file in files:
            elf.patchelf(file, "--rename-dynamic-symbols", renames.name)


def _private_name(file: Path) -> str:
    digest = hashlib.sha256(file.read_bytes()).hexdigest()[:8]
    return file.name.replace(".so", f"-{digest}.so", 1)

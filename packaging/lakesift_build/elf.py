"""The edits that let a conda-forge library load on any manylinux_2_28 system, beside any other."""

import io
import re
import struct
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

from lakesift_build.environment import PREFIX, run, tool

# What a manylinux_2_28 system is sure to have: these libraries, up to these symbol versions.
_SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util|gcc_s|stdc\+\+)\.so|ld-linux")
_NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}

_UNVERSIONED = 1


def is_system_library(name: str) -> bool:
    return bool(_SYSTEM_LIBRARY.match(name))


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    if family not in _NEWEST or not number[0].isdigit():
        return False
    return tuple(map(int, number.split("."))) > _NEWEST[family]


def patchelf(file: Path, *arguments: str) -> str:
    return run(PREFIX / "bin/patchelf", *arguments, file)


def needed(file: Path) -> list[str]:
    return patchelf(file, "--print-needed").split()


def exported(*files: Path) -> set[str]:
    listing = run(tool("nm"), "--dynamic", "--defined-only", *files)
    return set(re.findall(r"^[0-9a-f]+ [^A] ([^@\s]+)", listing, re.M))  # A is a version's name.


def make_portable(file: Path) -> set[str]:
    """Edits the file in place. Returns the symbols that it uses and a system may lack."""
    original = file.read_bytes()
    elf, image = ELFFile(io.BytesIO(original)), bytearray(original)
    missing = _unversion_symbols(elf, image, _drop_new_versions(elf, image, file.name))
    # libcurl and OpenSSL would look in the build's folder for certificates, settings and plug-ins,
    # and on another machine anybody might own it. Nobody can make /proc/0.
    prefix = bytes(PREFIX)
    file.write_bytes(image.replace(prefix, b"/proc/0".ljust(len(prefix), b"/")))
    return missing


def _section(elf: Any, kind: str) -> Any:
    return next(elf.iter_sections(kind), None)


def _drop_new_versions(elf: Any, image: bytearray, name: str) -> set[int]:
    """Removes the version requirements that are too new, and returns their indexes."""
    dropped: set[int] = set()
    if (section := _section(elf, "SHT_GNU_verneed")) is None:
        return dropped
    library_offset = section["sh_offset"]
    for library, versions in section.iter_versions():
        # A linked list of Elf64_Vernaux. The entries that stay move up to its first places.
        places, kept = [library_offset + library["vn_aux"]], []
        for version in versions:
            if not is_too_new(version.name):
                kept.append(image[places[-1] : places[-1] + 12])
            elif version.name.startswith("GLIBC_"):
                raise SystemExit(f"{name} needs {version.name}, which manylinux_2_28 lacks")
            else:
                dropped.add(version["vna_other"])
            places.append(places[-1] + version["vna_next"])
        if not kept:
            raise SystemExit(f"{name} needs only versions of {library.name} that are too new")
        for place, entry in zip(places, kept, strict=False):
            image[place : place + 12] = entry
        struct.pack_into("<I", image, places[len(kept) - 1] + 12, 0)  # vna_next
        struct.pack_into("<H", image, library_offset + 2, len(kept))  # vn_cnt
        library_offset += library["vn_next"]
    return dropped


def _unversion_symbols(elf: Any, image: bytearray, versions: set[int]) -> set[str]:
    """Lets any library supply the symbols of these versions, and returns their names."""
    names: set[str] = set()
    if not versions:
        return names
    symbols, table = _section(elf, "SHT_DYNSYM"), _section(elf, "SHT_GNU_versym")
    for number, (version,) in enumerate(struct.iter_unpack("<H", table.data())):
        if version in versions:
            struct.pack_into("<H", image, table["sh_offset"] + 2 * number, _UNVERSIONED)
            names.add(symbols.get_symbol(number).name)
    return names

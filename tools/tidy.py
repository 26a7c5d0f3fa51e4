"""Runs clang-tidy on the files of a build folder that GCC compiles."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Clang can read neither GCC's precompiled header nor these options.
GCC_ONLY = re.compile(r"-Winvalid-pch|-fvect-cost-model=.*|.*cmake_pch\.hxx|-include")


def is_ours(file: Path, build: Path) -> bool:
    return file.is_relative_to(ROOT) and not any(
        file.is_relative_to(folder) for folder in (build, ROOT / ".conda")
    )


class PrecompiledHeaders:
    """Clang's own copies of the headers that GCC precompiles, one for each set of flags."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: set[Path] = set()
        self._lock = threading.Lock()

    def get(self, header: str, flags: list[str]) -> Path:
        digest = hashlib.sha256(shlex.join([header, *flags]).encode()).hexdigest()
        file = self._folder / f"tidy-{digest[:16]}.pch"
        with self._lock:
            if file not in self._built:
                command = ["clang-22", *flags, "-w", "-fpch-instantiate-templates"]
                subprocess.run([*command, "-xc++-header", header, "-o", file], check=True)
                self._built.add(file)
        return file


def tidy(entry: dict[str, str], precompiled: PrecompiledHeaders) -> str:
    """Returns the findings for one entry of compile_commands.json."""
    compiler, *words = shlex.split(entry["command"])
    prefix, triple = Path(compiler).parent.parent, Path(compiler).name.removesuffix("-g++")
    flags = [word for word in words[: words.index("-o")] if not GCC_ONLY.fullmatch(word)]
    flags += [f"--target={triple}", f"--gcc-toolchain={prefix}"]
    flags += [f"--sysroot={prefix / triple / 'sysroot'}", "-isystem", str(prefix / "include")]
    # Highway then parses a kernel once, not once for each CPU target.
    flags += ["-DHWY_COMPILE_ONLY_STATIC"]
    if header := next((word for word in words if word.endswith("cmake_pch.hxx")), None):
        flags += ["-include-pch", str(precompiled.get(header, flags))]
    command = ["clang-tidy", "--quiet", entry["file"], "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return (done.stdout or done.stderr or f"{entry['file']}: failed\n") if done.returncode else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of compile_commands.json")
    parser.add_argument("paths", nargs="*", type=Path, help="only these files and folders")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--resume",
        type=Path,
        default=Path(os.devnull),
        metavar="FILE",
        help="skip the compile commands in FILE, and add those that pass; remove it after an edit",
    )
    args = parser.parse_args()
    wanted = [path.resolve() for path in args.paths] or [ROOT]
    entries = [
        entry
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if is_ours(Path(entry["file"]).resolve(), args.build.resolve())
        and any(Path(entry["file"]).resolve().is_relative_to(path) for path in wanted)
    ]
    failed = 0
    with args.resume.open("a", buffering=1) as record, ThreadPoolExecutor(args.jobs) as pool:
        check = functools.partial(tidy, precompiled=PrecompiledHeaders(args.build))
        passed = set(args.resume.read_text().splitlines())
        left = [entry for entry in entries if entry["command"] not in passed]
        for entry, findings in zip(left, pool.map(check, left), strict=True):
            if findings:
                print(findings, end="", flush=True)
                failed += 1
            else:
                print(entry["command"], file=record)
    print(f"clang-tidy: {failed} of {len(entries)} files have findings")
    return 1 if failed or not entries else 0


if __name__ == "__main__":
    sys.exit(main())

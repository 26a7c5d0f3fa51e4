"""What the build backend and the Makefile do short of compiling: metadata, pins and refusals."""

import email
import os
import re
import subprocess
import sys
import tarfile
from fnmatch import fnmatch

import pytest

import lakesift
from environments import packages_of
from support import HANG, ROOT, dead_address

PINS = ROOT / "packaging/pins"


def call_backend(hook, *arguments, source=ROOT, before="", **variables):
    program = f"{before}\nfrom lakesift_build import backend; print(backend.{hook}(*{arguments!r}))"
    env = os.environ | {"PYTHONPATH": str(source / "packaging"), **variables}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=HANG)


def only_line(done):
    assert done.returncode != 0
    (line,) = (line for line in done.stderr.splitlines() if not line.startswith("make"))
    return line


def make_environment(folder, **variables):
    """Runs the Makefile's first step in a folder that has no environment yet."""
    for name in ("Makefile", "packaging"):
        (folder / name).symlink_to(ROOT / name)
    env = {"HOME": str(folder), "PATH": os.defpath} | variables
    command = ["make", "--silent", ".conda/environment.stamp"]
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=HANG
    )


def fake_program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}:{os.defpath}"


def test_the_sdist_describes_the_package(tmp_path):
    name = call_backend("build_sdist", str(tmp_path)).stdout.strip()
    with tarfile.open(tmp_path / name) as archive:
        archive.extractall(tmp_path, filter="data")
    source = tmp_path / name.removesuffix(".tar.gz")
    info = call_backend("prepare_metadata_for_build_wheel", str(tmp_path), source=source).stdout
    metadata = email.message_from_bytes((tmp_path / info.strip() / "METADATA").read_bytes())
    assert metadata["Version"] == lakesift.__version__
    assert metadata["Requires-Python"] == ">=3.11"
    assert 'langchain-core<2,>=1.0; extra == "langchain"' in metadata.get_all("Requires-Dist")
    assert 'ray>=2.54; extra == "ray"' in metadata.get_all("Requires-Dist")
    assert 'vortex-data>=0.70; extra == "vortex"' in metadata.get_all("Requires-Dist")
    assert 'pylance>=0.39; extra == "lance"' in metadata.get_all("Requires-Dist")


@pytest.mark.parametrize(
    ("pretence", "named"),
    [
        ("platform.system = lambda: 'Darwin'", "Darwin on x86_64"),
        ("platform.machine = lambda: 'aarch64'", "Linux on aarch64"),
        ("platform.libc_ver = lambda: ('glibc', '2.17')", "with glibc 2.17"),
        ("platform.libc_ver = lambda: ('', '')", "without glibc"),
        ("platform.python_implementation = lambda: 'PyPy'", "another Python"),
    ],
)
def test_pip_on_another_platform_gets_one_line(pretence, named):
    done = call_backend("get_requires_for_build_wheel", before=f"import platform; {pretence}")
    assert re.fullmatch(f"lakesift needs .*, and this is .*{named}", only_line(done))


@pytest.mark.parametrize(
    ("program", "script", "named"),
    [
        ("uname", "test $1 = -s && echo Darwin || echo arm64", "Darwin on arm64"),
        ("getconf", "echo glibc 2.17", "with glibc 2.17"),
        ("getconf", "exit 1", "with no glibc"),
    ],
)
def test_make_on_another_platform_gets_one_line(tmp_path, program, script, named):
    path = fake_program(tmp_path, program, script)
    done = make_environment(tmp_path, PATH=path, CONDA_TOOL="false")
    assert re.fullmatch(f"lakesift needs .*, and this is .*{named}.*", only_line(done))


def test_pip_without_its_packages_gets_one_line(tmp_path):
    variables = {"RATTLER_CACHE_DIR": str(tmp_path), "no_proxy": "127.0.0.1"}
    with dead_address() as address:
        channel = f"http://{address}/channel"
        done = call_backend(
            "build_wheel", str(tmp_path), LAKESIFT_CONDA_CHANNEL=channel, **variables
        )
    assert only_line(done).startswith("lakesift cannot get its conda-forge packages")


def test_make_without_its_packages_gets_one_line(tmp_path):
    fake_program(tmp_path, "conda", "echo many; echo lines >&2; exit 1")
    done = make_environment(tmp_path, CONDA_TOOL=str(tmp_path / "conda"))
    assert only_line(done).startswith("lakesift cannot get its conda-forge packages")
    assert not (tmp_path / ".conda/environment.stamp").exists()


def test_make_with_neither_a_conda_tool_nor_pips_packages_gets_one_line(tmp_path):
    path = fake_program(tmp_path, "python3", f'exec "{sys.executable}" "$@"')
    own = "build/micromamba/bin/micromamba"
    variables = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
    done = make_environment(tmp_path, PATH=path, CONDA_TOOL=own, **variables)
    assert only_line(done).startswith("lakesift cannot get py-rattler")


@pytest.mark.parametrize("name", ["environment", "environment-sql"])
def test_the_pins_meet_the_environment_file(name):
    pins = (pin.split("=") for pin in (PINS / f"{name}.txt").read_text().split())
    versions = {package: version for package, version, _ in pins}
    for package, _, wanted in (spec.partition(" ") for spec in packages_of(f"{name}.yml")):
        assert package in versions, "run `make pins`"
        assert fnmatch(f"{versions[package]}.", wanted or "*"), (package, "run `make pins`")

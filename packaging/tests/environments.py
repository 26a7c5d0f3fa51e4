"""New conda environments and virtualenvs outside the checkout, which is hidden from them."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

from support import ROOT

PLACE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakesift-install-test"
PROGRAMS = Path(__file__).with_name("programs")
OLDEST_PYTHON, NEWEST_PYTHON = "python 3.11.* *_cpython", "python"
IN_NAMESPACES = ["unshare", "--user", "--map-root-user", "--mount"]


def built(pattern):
    (file,) = (ROOT / "dist").glob(pattern)
    return file


def conda_tool():
    return Path(shutil.which(os.environ["CONDA_TOOL"])).absolute()


def packages_of(file):
    return re.findall(r"^  - (.*)", (ROOT / file).read_text().partition("dependencies:")[2], re.M)


@functools.cache
def has_namespaces():
    probe = [*IN_NAMESPACES, "--net", "mount", "-t", "tmpfs", "none", ROOT]
    return (
        bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0
    )


def hiding(paths):
    """What goes before a command, so that it finds these files and folders empty."""
    if not has_namespaces():
        warnings.warn(f"no mount namespaces here, so {paths[0]} stays visible", stacklevel=1)
        return []
    mounts = [
        [
            "mount",
            *(["-t", "tmpfs", "none"] if path.is_dir() else ["--bind", os.devnull]),
            str(path),
        ]
        for path in paths
    ]
    script = " && ".join([*map(shlex.join, mounts), 'exec "$@"'])
    return [*IN_NAMESPACES, "sh", "-c", script, "sh"]


def pytest_command(python, folder, *files):
    """A pytest of its own, which keeps its temporary files in `folder`.

    In the default place it would end by deleting those of earlier runs, which can take minutes.
    """
    return [python, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={folder}/tmp", *files]


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "env"
        self.python = self.prefix / "bin/python"
        self.hidden = [ROOT]
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if str(ROOT) not in value and name not in ("LD_LIBRARY_PATH", "CONDA_PREFIX")
        }
        self.variables["PATH"] = os.defpath

    def conda(self, verb, packages, channels=(), prefix=None):
        command = [conda_tool(), verb, "--yes", "--quiet", "--prefix", prefix or self.prefix]
        channels = (*channels, os.environ.get("LAKESIFT_CONDA_CHANNEL", "conda-forge"))
        command += ["--override-channels", *(f"--channel={channel}" for channel in channels)]
        subprocess.run([*command, *packages], env=self.variables, check=True)

    def attempt(self, *command, activated=False, hidden=None, **variables):
        if activated:
            # The tool may be the checkout's own.
            tool = conda_tool()
            tool = shutil.copy(tool, self.folder) if tool.is_relative_to(ROOT) else tool
            command = [tool, "run", "--prefix", self.prefix, *command]
        if hidden := self.hidden if hidden is None else hidden:
            command = [*hiding(hidden), *command]
        env = self.variables | variables
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def run(self, *command, **options):
        """Returns the output of a command that must succeed."""
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pip_install(self, *arguments):
        self.run(self.python, "-m", "pip", "install", *arguments, hidden=())

    def run_tests(self, *names):
        """Runs these files of tests/python, from a copy, on this environment's lakesift."""
        for folder in ("tests", "tools", "docs"):
            shutil.copytree(ROOT / folder, self.folder / folder, dirs_exist_ok=True)
        shutil.copy(ROOT / "pyproject.toml", self.folder)
        self.conda("create", ["minio-server", "openssl"], prefix=self.folder / "servers")
        for program in ("minio", "openssl"):  # The tests look for them beside their Python.
            (self.prefix / "bin" / program).symlink_to(self.folder / "servers/bin" / program)
        files = [f"tests/python/test_{name}.py" for name in names]
        output = self.run(*pytest_command(self.python, self.folder, *files))
        print(output.splitlines()[-1], file=sys.stderr)

    def oldest_system(self):
        """What goes before a program, so that it has glibc 2.28 and GCC 7's C++ runtime."""
        old = self.folder / "oldest"
        self.conda(
            "create", ["sysroot_linux-64 2.28.*", "libstdcxx-ng 7.*", "libgcc-ng 7.*"], prefix=old
        )
        glibc = old / "x86_64-conda-linux-gnu/sysroot/lib64"
        return [
            glibc / "ld-linux-x86-64.so.2",
            "--inhibit-cache",
            "--library-path",
            f"{glibc}:{old}/lib",
        ]


def with_samples(folder):
    """An environment yet to be made, beside copies of `fashion`, the C++ example and programs/."""
    shutil.copytree(PROGRAMS, folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "tests/data/tables/fashion", folder / "fashion")
    shutil.copytree(ROOT / "examples/cpp", folder / "example")
    return Environment(folder)


@contextlib.contextmanager
def new_folder(name):
    folder = PLACE / name
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield with_samples(folder)
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def new_environment(name, packages, channels=()):
    with new_folder(name) as environment:
        environment.conda("create", packages, channels)
        yield environment


@contextlib.contextmanager
def new_virtualenv(name, python, *requirements):
    """It is made from conda-forge's `python`, less the libstdc++ that a plain Python lacks."""
    with new_folder(name) as environment:
        base = environment.folder / "python"
        environment.conda("create", [python], prefix=base)
        for library in base.glob("lib/libstdc++.so*"):
            library.unlink()
        environment.run(base / "bin/python", "-m", "venv", environment.prefix)
        if requirements:
            environment.pip_install(*requirements)
        yield environment

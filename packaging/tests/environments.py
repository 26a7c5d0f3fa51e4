"""New conda environments outside the checkout, whose programs cannot see the checkout."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path

from support import ROOT

# Always the same path, or ccache would not know a build again.
PLACE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lakesift-install-test"
PROGRAMS = Path(__file__).with_name("programs")
# These change no code, and make a second run quick.
FOR_CCACHE = {
    "CCACHE_COMPILERCHECK": "content",
    "CCACHE_COMPILERTYPE": "gcc",
    "SKBUILD_BUILD_DIR": "build/wheel",
}


def packages_of(file):
    return re.findall(r"^  - (.*)", (ROOT / file).read_text().partition("dependencies:")[2], re.M)


@functools.cache
def without_checkout():
    """What goes before a command, so that it finds the checkout empty."""
    words = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    words += ['mount -t tmpfs none "$0" && exec "$@"', ROOT]
    if shutil.which("unshare"):
        done = subprocess.run([*words, "ls", "-A", ROOT], capture_output=True)
        if done.returncode == 0 and not done.stdout:
            return words
    warnings.warn("no mount namespaces here, so the checkout stays visible", stacklevel=1)
    return []


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = folder / "env"
        self.python = self.prefix / "bin/python"
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if str(ROOT) not in value and name not in ("LD_LIBRARY_PATH", "CONDA_PREFIX")
        }
        self.variables["PATH"] = os.defpath

    def conda(self, verb, packages, channels=()):
        command = [os.environ["CONDA_TOOL"], verb, "--yes", "--quiet", "--prefix", self.prefix]
        command += ["--override-channels", *(f"--channel={c}" for c in (*channels, "conda-forge"))]
        subprocess.run([*command, *packages], env=self.variables, check=True)

    def attempt(self, *command, activated=False, sees_checkout=False, **variables):
        if activated:
            command = [os.environ["CONDA_TOOL"], "run", "--prefix", self.prefix, *command]
        if not sees_checkout:
            command = [*without_checkout(), *command]
        env = self.variables | variables
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def run(self, *command, **options):
        """Returns the output of a command that must succeed."""
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pip_install(self, *arguments, **options):
        command = [self.python, "-m", "pip", "install", *arguments]
        self.run(*command, activated=True, sees_checkout=True, **options)

    def install_last_commit(self, *others):
        self.pip_install(*others, f"git+{ROOT.as_uri()}", **FOR_CCACHE)


@contextlib.contextmanager
def new_environment(name, packages, channels=()):
    """Its folder also holds copies of the table `fashion`, the C++ example and programs/."""
    folder = PLACE / name
    shutil.rmtree(folder, ignore_errors=True)
    try:
        shutil.copytree(PROGRAMS, folder)
        shutil.copytree(ROOT / "tests/data/tables/fashion", folder / "fashion")
        shutil.copytree(ROOT / "examples/cpp", folder / "example")
        environment = Environment(folder)
        environment.conda("create", packages, channels)
        yield environment
    finally:
        shutil.rmtree(folder)

"""Makes conda environments without a conda tool, by py-rattler.

    python -m lakesift_build.conda PREFIX SPEC...

The system's python3 runs this, so it keeps to what Python 3.9 has.
"""

from __future__ import annotations

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import rattler
from rattler.exceptions import GatewayError, InstallerError, SolverError

CHANNEL = os.environ.get("LAKESIFT_CONDA_CHANNEL") or "conda-forge"


def solve(specs: Sequence[str], constraints: Sequence[str] = ()) -> list[rattler.RepoDataRecord]:
    """The packages that `specs` need on this machine."""
    machine = rattler.VirtualPackage.detect()
    specs, constraints = list(map(_strict, specs)), list(map(_strict, constraints))
    try:
        return asyncio.run(
            rattler.solve([CHANNEL], specs, virtual_packages=machine, constraints=constraints)
        )
    except (GatewayError, SolverError) as error:
        _give_up(error)


def create(prefix: Path, specs: Sequence[str]) -> None:
    try:
        asyncio.run(rattler.install(solve(specs), prefix, show_progress=False))
    except InstallerError as error:
        _give_up(error)


def _strict(spec: str) -> str:
    """py-rattler does not take conda's `name=version=build`."""
    return re.sub(r"^(\S+)=(\S+)=(\S+)$", r"\1 ==\2 \3", spec)


def exit_now(status: int) -> NoReturn:
    """py-rattler's threads can abort a Python that shuts down just after they have answered."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _give_up(error: Exception) -> NoReturn:
    cause = " ".join(str(error).split())
    print(
        "lakesift cannot get its conda-forge packages: check the network, or name a mirror in "
        f"LAKESIFT_CONDA_CHANNEL ({cause})",
        file=sys.stderr,
    )
    exit_now(1)


if __name__ == "__main__":
    create(Path(sys.argv[1]).resolve(), sys.argv[2:])
    exit_now(0)

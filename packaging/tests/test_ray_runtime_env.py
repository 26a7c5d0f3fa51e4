"""Ray, with the wheel on every node, and with workers that get it from a `runtime_env`."""

import json
import os
import shutil

import pytest

import installed
from environments import built, new_virtualenv

PYTHON = "python 3.12.* *_cpython"


def test_the_ray_tests_pass():
    wanted = (f"{built('lakesift-*.whl')}[ray,text]", "fsspec", "pandas", "pytest")
    with new_virtualenv("ray", PYTHON, *wanted) as environment:
        environment.run_tests("ray", "ray_absent")


@pytest.fixture(scope="module")
def cluster():
    """Its nodes have no lakesift. Only a folder for the driver does."""
    with new_virtualenv("ray", PYTHON, "ray[default]", "numpy", "pyarrow", "tqdm") as made:
        made.wheel = shutil.copy(built("lakesift-*.whl"), made.folder)
        made.pip_install("--no-deps", "--target", "driver", made.wheel)
        shutil.copy(installed.ROOT / "tools/local_ray.py", made.folder)
        yield made


@pytest.mark.parametrize("field", ["pip", "py_modules"])
def test_workers_get_the_wheel_from_a_runtime_env(cluster, field):
    command = [cluster.python, "on_ray.py", json.dumps({field: [cluster.wheel]})]
    printed = cluster.run(*command, PATH=f"{cluster.prefix}/bin:{os.defpath}")  # Ray runs `pip`.
    report = json.loads(printed.splitlines()[-1])
    assert report["found"] == installed.nearest_sandals(10)
    assert "runtime_resources" in report["a worker's lakesift"]

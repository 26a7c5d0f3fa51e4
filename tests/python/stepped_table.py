"""Copies of the table of verbs.py, on local disk or S3, and fixtures to step verbs on them."""

import itertools
import os
import shutil

import pytest

import lakesift
import verbs
from steps import Writer, build_mock


def local_files(folder):
    paths = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
    return {path.removeprefix(f"{folder}/") for path in paths}


class Copies:
    """`state` and `snapshots` are those of each new copy."""

    def __init__(self, original, folder, minio=None, proxy=None):
        self._original, self.state, self.snapshots = original
        self._folder, self._minio, self.proxy = folder, minio, proxy
        self.storage = minio and minio.storage
        self._numbers, self._first_files = itertools.count(), local_files(self._original)

    def new(self):
        if self._minio:
            return self._minio.upload(self._original)
        shutil.rmtree(self._folder / "copies", ignore_errors=True)
        path = self._folder / "copies" / str(next(self._numbers))
        return shutil.copytree(self._original, path, copy_function=os.link)

    def open(self, path, **pin):
        return lakesift.open(path, storage=self.storage, **pin)

    def read_state(self, path):
        return verbs.read_state(path, self.storage)

    def files(self, path):
        """Without the temporary ones of a killed writer, which stay for a day."""
        names = self._minio.objects(path) if self._minio else local_files(path)
        return {name for name in names if "/." not in name}

    def check_snapshots(self, path, states, has_expiry):
        """The ids have no gap. Old snapshots are as they were, and new ones of these states."""
        files = self.files(path)
        names = [name for name in files if name.startswith("snapshot/snapshot-")]
        kept = sorted(int(name.rpartition("-")[2]) for name in names)
        assert kept == [*range(kept[0] if has_expiry else 1, self.open(path).snapshot_id + 1)]
        if not has_expiry:
            assert {name for name in self._first_files if not name.startswith("tag/")} <= files
            kept = kept[len(self.snapshots) :]
        for number in kept:
            found = verbs.positions(verbs.whole_rows(self.open(path, snapshot=number)))
            if number in self.snapshots:
                assert found == self.snapshots[number], number
            else:
                assert found in [verbs.positions(state.rows) for state in states], number


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "t"
    return path, *verbs.write_table(path)


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    mock = build_mock(tmp_path_factory.mktemp("mock"))
    with Writer(mock) as first, Writer(mock) as second:
        yield first, second


@pytest.fixture
def local(original, tmp_path):
    return Copies(original, tmp_path)


@pytest.fixture
def remote(original, minio, proxy):
    return Copies(original, None, minio, proxy)

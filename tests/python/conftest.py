import contextlib
import os
import signal

import pytest

import articles
import lake
import lakesift
import search_forms
from catalog_server import Catalog
from interop import Peer
from minio_server import Minio
from s3_proxy import Proxy
from support import PLAIN, ROOT, cases_of, stored_rows

# A run in the background starts with Ctrl-C ignored, and would pass that on to the processes that
# the tests interrupt, and to Ray's workers, which are cancelled the same way.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def plain():
    return lakesift.open(PLAIN)


@pytest.fixture(scope="session")
def plain_rows():
    return stored_rows("plain")


@pytest.fixture
def query():
    """A query for the table `plain`."""
    return cases_of("plain")[0]["vector"]


@pytest.fixture
def configure():
    """lakesift.configure, undone after the test."""
    before = lakesift.configure()
    yield lakesift.configure
    lakesift.configure(
        **{"cache_dir": "", "cache_dir_bytes": 10 << 30, "progress": "auto"} | before
    )


@pytest.fixture(scope="session")
def peer():
    python = os.environ.get("LAKESIFT_PEERS_PYTHON")
    if not python:
        pytest.skip("LAKESIFT_PEERS_PYTHON does not name a Python that has pypaimon")
    with contextlib.closing(
        Peer("pypaimon", python, ROOT / "tests/peers/pypaimon_peer.py")
    ) as ours:
        yield ours


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def proxy(minio):
    with Proxy(minio) as started:
        yield started


@pytest.fixture
def catalog(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Catalog() as started:
        yield started


@pytest.fixture(scope="session")
def lake_folders(tmp_path_factory):
    """The tables of lake.py by their shapes, each with the rows that are live in it."""
    folder = tmp_path_factory.mktemp("lake")
    shapes = {"at once": lake.write_at_once, "grown": lake.grow}
    return {shape: (folder / shape, write(folder / shape)) for shape, write in shapes.items()}


@pytest.fixture(scope="session")
def lake_tables(lake_folders, minio):
    """The same on S3. No test may change them."""
    return {shape: (minio.upload(folder), live) for shape, (folder, live) in lake_folders.items()}


@pytest.fixture(scope="module", params=["at once", "grown", "on S3", "ivf-sq", "no index"])
def passages(request, tmp_path_factory):
    """The table of search_forms.py, in each of its shapes. No test may change it."""
    if request.param == "on S3":
        minio = request.getfixturevalue("minio")
        return search_forms.write(minio.new_uri(), grown=True, storage=minio.storage)
    kind = {"ivf-sq": "ivf-sq", "no index": None}.get(request.param, "ivf-flat")
    path = tmp_path_factory.mktemp("passages") / "t"
    return search_forms.write(path, kind, grown=request.param == "grown")


@pytest.fixture(scope="session")
def flat_passages(tmp_path_factory):
    return search_forms.write(tmp_path_factory.mktemp("passages") / "t")


@pytest.fixture(scope="session", params=["one file", "grown", "on S3", "no index"])
def shelf(request, tmp_path_factory):
    """The table of articles.py with its oracle, in each of its shapes. No test may change it."""
    if request.param == "on S3":
        minio = request.getfixturevalue("minio")
        return articles.write("grown", minio.new_uri(), minio.storage)
    return articles.write(request.param, tmp_path_factory.mktemp("articles") / "t")

import os

import pytest

from interop import Peer
from minio_server import Minio
from support import ROOT


@pytest.fixture(scope="session")
def peer():
    classpath = os.environ["LAKESIFT_JAVA_CLASSPATH"]
    flags = ["-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"]
    flags.append(f"-Dbuild_vindex={ROOT / 'tests/peers/build_vindex.py'}")
    process = Peer("java", "java", *flags, "-cp", classpath, "JavaPeer")
    yield process
    process.close()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server

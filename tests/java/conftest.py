import os

import pytest

from interop import Peer


@pytest.fixture(scope="session")
def peer():
    classpath = os.environ["LAKESIFT_JAVA_CLASSPATH"]
    flags = ["-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"]
    process = Peer("java", "java", *flags, "-cp", classpath, "JavaPeer")
    yield process
    process.close()

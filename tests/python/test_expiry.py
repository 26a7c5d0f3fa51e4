"""What holds on to a snapshot that has expired says so, where damage is still called damage."""

import pickle

import pytest

import lakesift
from support import grown_table

ORIGIN = [0, 0]


class Local:
    def __init__(self, path):
        self.uri, self.storage = path, None

    def remove(self, part):
        for file in filter(lambda file: file.is_file(), self.uri.rglob("*")):
            if part in str(file.relative_to(self.uri)):
                file.unlink()


class OnS3:
    def __init__(self, minio):
        self.minio, self.uri, self.storage = minio, minio.new_uri(), minio.storage

    def remove(self, part):
        for name in self.minio.objects(self.uri):
            if part in name:
                self.minio.files.delete_file(f"{self.uri}/{name}".removeprefix("s3://"))


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path, configure):
    configure(cache_bytes=0)
    return Local(tmp_path) if request.param == "local" else OnS3(request.getfixturevalue("minio"))


def test_a_pin_a_filter_and_a_scan_say_that_their_snapshot_expired(place):
    table = grown_table(place.uri, storage=place.storage)
    pinned = lakesift.open(place.uri, snapshot=1, storage=place.storage)
    prepared, scan, saved = pinned.prepare("id > 2"), pinned.scan(), pickle.dumps(pinned)
    for part in ("snapshot/snapshot-1", ".parquet"):
        place.remove(part)
    for call in (
        lambda: pinned.search(ORIGIN, 3),
        lambda: pinned.count("id = 4"),
        lambda: table.search(ORIGIN, 3, where=prepared),
        pinned.check,
        scan.read_all,
        lambda: (place.remove("manifest/"), pickle.loads(saved)),
    ):
        with pytest.raises(lakesift.NotFound, match="snapshot 1 .* has expired"):
            call()


@pytest.mark.parametrize("kept_by", ["itself", "a tag"])
def test_a_kept_snapshot_that_lacks_a_file_is_damaged(place, kept_by):
    table = grown_table(place.uri, storage=place.storage)
    table.create_tag("t")
    pinned = table.pin()
    place.remove("snapshot/snapshot-3" if kept_by == "a tag" else "tag/")
    place.remove(".parquet")
    with pytest.raises(lakesift.Corrupt, match="is missing"):
        pinned.search(ORIGIN, 3)

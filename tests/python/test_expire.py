"""What expire removes, what protects a file from it, and when it refuses to act."""

import datetime as dt
import io
import json
import os
import re
import shutil
import time
import uuid

import pyarrow as pa
import pytest

import lakesift
from interop import SharedTable
from manifests import SYNC_BYTES, read_long
from support import alter_schema, contents, copy_table, grown_table, ids, line

NOW = dt.timedelta(0)
HOUR = dt.timedelta(hours=1)
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
FILE_NAME = re.compile(rf"[a-z][a-z0-9-]*-{UUID}(?:-\d+)?(?:\.parquet|\.index)?".encode())


class Local:
    storage = None

    def __init__(self, path):
        self.uri = path

    def sizes(self):
        files = filter(lambda file: file.is_file(), self.uri.rglob("*"))
        return {str(file.relative_to(self.uri)): file.stat().st_size for file in files}

    def get(self, name):
        return (self.uri / name).read_bytes()

    def put(self, name, content):
        (self.uri / name).parent.mkdir(parents=True, exist_ok=True)
        (self.uri / name).write_bytes(content)

    def remove(self, name):
        (self.uri / name).unlink()


class OnS3:
    def __init__(self, minio):
        self.minio, self.uri, self.storage = minio, minio.new_uri(), minio.storage

    def sizes(self):
        return self.minio.objects(self.uri)

    def get(self, name):
        return self.minio.get(f"{self.uri}/{name}")

    def put(self, name, content):
        self.minio.put(f"{self.uri}/{name}", content)

    def remove(self, name):
        self.minio.files.delete_file(f"{self.uri}/{name}".removeprefix("s3://"))


@pytest.fixture(autouse=True)
def no_cache(configure):
    configure(cache_bytes=0)


@pytest.fixture
def local(tmp_path):
    return Local(tmp_path / "table")


@pytest.fixture(params=["local", "s3"])
def place(request, local):
    return local if request.param == "local" else OnS3(request.getfixturevalue("minio"))


def grow(place, **arguments):
    """Five snapshots. The last two each delete a row, of the same file."""
    table = grown_table(place.uri, storage=place.storage, **arguments)
    table.delete("id = 0")
    table.delete("id = 2")
    return table


ROWS_AT = {1: range(10), 2: range(20), 3: range(30), 4: range(1, 30), 5: [1, *range(3, 30)]}


def rows(place, **pin):
    table = lakesift.open(place.uri, storage=place.storage, **pin)
    assert table.check(queries=0).sound
    return sorted(ids(table.scan()))


def expire(table, **arguments):
    return table.expire(**{"older_than": NOW} | arguments).to_dict()


def snapshot(place, number):
    return json.loads(place.get(f"snapshot/snapshot-{number}"))


def edit(place, name, **changes):
    place.put(name, json.dumps(json.loads(place.get(name)) | changes).encode())


def snapshot_ids(place, branch=""):
    prefix = f"{branch}snapshot/snapshot-"
    return sorted(int(name[len(prefix) :]) for name in place.sizes() if name.startswith(prefix))


def names_in(place, name):
    """The file names in a snapshot or tag, or in the records of a manifest."""
    content = place.get(name)
    if content.startswith(b"Obj"):
        stream = io.BytesIO(content[4:])
        for _ in range(2 * read_long(stream)):
            stream.read(read_long(stream))
        read_long(stream)
        content = b""
        while stream.read(SYNC_BYTES) and stream.tell() < len(stream.getvalue()):
            read_long(stream)
            block = pa.py_buffer(stream.read(read_long(stream)))
            content += pa.input_stream(block, compression="zstd").read()
    return {found.decode() for found in FILE_NAME.findall(content)}


def reachable(place, *roots):
    """The paths of the files that these name, directly or not."""
    paths = {path.rpartition("/")[2]: path for path in place.sizes()}
    found, unread = set(), list(roots)
    while unread:
        names = names_in(place, unread.pop())
        # The length before a name can pass for its first letter.
        named = {path for name, path in paths.items() if any(n.endswith(name) for n in names)}
        unread += [path for path in named - found if path.startswith("manifest/")]
        found |= named
    return found


def stored(place):
    """The paths of the data, index and manifest files."""
    return {path for path in place.sizes() if re.search(UUID, path) and "lakesift/" not in path}


def make_old(*files):
    for file in files:
        os.utime(file, (time.time() - 25 * 3600,) * 2, follow_symlinks=False)


def make_branch(place, name, number):
    """As Paimon makes one from a tag, which is then dropped."""
    for file in ("schema/schema-0", f"snapshot/snapshot-{number}"):
        place.put(f"branch/branch-{name}/{file}", place.get(file))


def test_only_what_the_kept_snapshots_name_stays(place):
    table = grow(place)
    table.create_index("id", "btree")
    table.create_index("v")
    table.drop_index("id")
    table.append(line([30]))
    before = place.sizes()
    needed = reachable(place, "snapshot/snapshot-8", "snapshot/snapshot-9")

    planned = table.expire(older_than=NOW, keep=2, dry_run=True)
    assert place.sizes() == before
    done = table.expire(older_than=NOW, keep=2)

    after = place.sizes()
    gone = before.keys() - after.keys()
    assert stored(place) == needed
    assert any("btree" in path for path in gone)
    assert after.keys() - before.keys() <= {"snapshot/EARLIEST"}
    assert (snapshot_ids(place), place.get("snapshot/EARLIEST")) == ([8, 9], b"8")
    assert done.to_dict() == {
        "dry_run": False,
        "snapshots_expired": 7,
        "snapshots_kept": 2,
        "earliest_snapshot_id": 8,
        "files_removed": len(gone),
        "orphans_removed": 0,
        "bytes_freed": sum(before[path] for path in gone),
        "skipped": [],
        "tags_with_deleted_rows": [],
        "branches_with_deleted_rows": [],
    }
    assert planned.to_dict() == done.to_dict() | {"dry_run": True}
    assert str(planned).startswith("Would expire 7 snapshots and keep 2.")
    assert str(done).startswith(f"Expired 7 snapshots and kept 2.\nRemoved {len(gone)} files")
    assert rows(place, snapshot=8) == ROWS_AT[5]
    assert expire(table, keep=2)["files_removed"] == 0
    assert table.append(line([31])) == 10


def test_compacted_files_go_with_the_last_snapshot_that_has_them(place):
    table = grow(place)
    (old_data,) = (p for p in reachable(place, "snapshot/snapshot-1") if p.startswith("tag=even/"))
    table.compact(purge=True)
    expire(table, keep=2)
    assert old_data in stored(place)
    assert rows(place, snapshot=5) == ROWS_AT[5]
    expire(table)
    assert old_data not in stored(place)
    assert rows(place) == ROWS_AT[5]


@pytest.mark.parametrize(
    ("options", "arguments", "first_kept"),
    [
        ({}, {}, 3),
        ({}, {"older_than": 2.5 * HOUR}, 2),
        ({}, {"older_than": dt.timedelta(days=999_999)}, 1),
        ({}, {"older_than": NOW}, 5),
        ({}, {"older_than": NOW, "keep": 3}, 3),
        ({}, {"older_than": NOW, "keep": 2**63 - 1}, 1),
        ({"snapshot.time-retained": "20 min"}, {}, 4),
        ({"snapshot.time-retained": "1 d"}, {}, 1),
        ({"snapshot.time-retained": "1 d"}, {"older_than": HOUR}, 3),
        ({"changelog.time-retained": "150 min"}, {}, 2),
        ({"snapshot.num-retained.min": "4"}, {"older_than": NOW}, 2),
        ({"changelog.num-retained.min": "12"}, {"older_than": NOW}, 1),
    ],
)
def test_a_snapshot_goes_by_the_age_of_its_successor(local, options, arguments, first_kept):
    table = grow(local, options=options)
    for number, hours_ago in {1: 9, 2: 3, 3: 2, 4: 0.5, 5: -0.01}.items():
        millis = int((time.time() - 3600 * hours_ago) * 1000)
        edit(local, f"snapshot/snapshot-{number}", timeMillis=millis)
    table.expire(**arguments)
    assert snapshot_ids(local) == list(range(first_kept, 6))
    assert rows(local, snapshot=first_kept) == list(ROWS_AT[first_kept])


def test_bad_arguments(local):
    table = grow(local)
    for call, message in [
        (lambda: expire(table, keep=0), "keep must be at least 1"),
        (lambda: expire(table, older_than=-HOUR), "older_than"),
        (lambda: expire(table.pin()), "pinned"),
    ]:
        with pytest.raises(lakesift.InvalidArgument, match=message):
            call()
    assert snapshot_ids(local) == [1, 2, 3, 4, 5]


def test_a_tag_protects_its_files_until_it_is_dropped(place):
    table = grow(place)
    table.create_tag("t", snapshot=4)
    expire(table)
    assert stored(place) == reachable(place, "snapshot/snapshot-5", "tag/tag-t")
    assert rows(place, tag="t") == list(ROWS_AT[4])
    table.drop_tag("t")
    before = place.sizes()
    assert expire(table)["files_removed"] == len(before.keys() - place.sizes().keys()) > 0
    assert stored(place) == reachable(place, "snapshot/snapshot-5")
    assert not [path for path in place.sizes() if path.startswith("lakesift/")]


def test_branches_protect_each_other(place):
    table = grow(place)
    make_branch(place, "b", 4)
    branch = lakesift.open(place.uri, branch="b", storage=place.storage)
    branch.delete("id = 4")
    branch.create_tag("t")
    branch.delete("id = 6")
    assert expire(table)["branches_with_deleted_rows"] == ["b"]
    assert snapshot_ids(place, "branch/branch-b/") == [4, 5, 6]
    assert rows(place, branch="b", snapshot=4) == list(ROWS_AT[4])

    table.append(line([30]))
    assert expire(branch)["tags_with_deleted_rows"] == ["t"]
    assert (snapshot_ids(place), snapshot_ids(place, "branch/branch-b/")) == ([5, 6], [6])
    roots = [path for path in place.sizes() if re.search("/(snapshot|tag)-", path)]
    assert stored(place) == reachable(place, *roots)
    assert rows(place, snapshot=5) == ROWS_AT[5]
    assert rows(place, branch="b", tag="t") == [n for n in ROWS_AT[4] if n != 4]


def test_the_slowest_consumer_keeps_its_snapshots(place):
    table = grow(place)
    place.put("consumer/consumer-fast", b'{"nextSnapshot": 6}')
    place.put("consumer/consumer-slow", b'{"nextSnapshot": 3}')
    assert [file["path"] for file in expire(table)["skipped"]] == ["consumer/consumer-slow"]
    assert snapshot_ids(place) == [3, 4, 5]
    assert rows(place, snapshot=3) == list(ROWS_AT[3])


def test_changelogs_and_statistics(local):
    table = grow(local)
    old, new = (f"stat-{uuid.uuid4()}-0" for _ in range(2))
    for number, name in {1: old, 5: new}.items():
        local.put(f"statistics/{name}", b"{}")
        edit(local, f"snapshot/snapshot-{number}", statistics=name)
    local.put("changelog/changelog-2", local.get("snapshot/snapshot-2"))
    local.put("changelog/LATEST", b"2")
    local.remove(f"manifest/{snapshot(local, 2)['baseManifestList']}")
    edit(local, "snapshot/snapshot-5", changelogManifestList=snapshot(local, 3)["baseManifestList"])
    needed = reachable(local, "snapshot/snapshot-5", "changelog/changelog-2")
    make_old(*local.uri.rglob("*"))
    assert expire(table)["orphans_removed"] == 0
    assert stored(local) == needed
    assert os.listdir(local.uri / "statistics") == [new]


def manifest_of(place, number, key):
    return f"manifest/{snapshot(place, number)[key]}"


def cut_after_header(content):
    return content[: content.index(content[-SYNC_BYTES:]) + SYNC_BYTES]


def damage(place, kind):
    """Returns the name of the file that cannot be read or understood."""
    if kind in DAMAGED:
        place.put(kind, DAMAGED[kind])
        return kind.removesuffix("/notes")
    if kind in EDITED:
        edit(place, "snapshot/snapshot-4", **EDITED[kind])
        return "snapshot-4"
    if kind == "lost newest snapshot":
        place.remove("snapshot/snapshot-5")
        return "snapshot-5"
    if kind == "a branch's lost manifest list":
        make_branch(place, "b", 2)
        place.remove(name := manifest_of(place, 2, "baseManifestList"))
        return name
    how, key = kind.split()
    name = manifest_of(place, 4, key)
    if key == "baseManifestList":
        edit(place, "snapshot/snapshot-4", baseManifestListSize=None)
    if how == "lost":
        place.remove(name)
    else:
        place.put(name, cut_after_header(place.get(name)) if how == "cut" else b"Obj")
    return name


DAMAGED = {
    "snapshot/snapshot-2": b"{",
    "tag/tag-t": b"",
    "tag/notes.txt": b"",
    "consumer/consumer-c": b'{"next": 2}',
    "consumer/c": b'{"nextSnapshot": 2}',
    "changelog/changelog-1": b"[]",
    "branch/old/notes": b"",
    "branch/branch-b/notes": b"",
}
EDITED = {
    "later version": {"version": 4},
    "unknown key": {"blobManifestList": f"manifest-list-{uuid.UUID(int=1)}-0"},
    "escaping name": {"changelogManifestList": "../schema/schema-0"},
}
KEYS = ["baseManifestList", "deltaManifestList", "indexManifest"]
DAMAGE = [*DAMAGED, *EDITED, "lost newest snapshot", "a branch's lost manifest list"]
DAMAGE += [f"{how} {key}" for how in ("lost", "garbled") for key in KEYS]
DAMAGE += ["cut baseManifestList", "cut indexManifest"]


@pytest.mark.parametrize("kind", DAMAGE)
def test_nothing_goes_if_a_protector_cannot_be_understood(local, kind, configure):
    configure(cache_bytes=64 << 20)
    table = grow(local)
    assert lakesift.open(local.uri, snapshot=4).count() == 29
    name = damage(local, kind)
    local.put(f"manifest/manifest-{uuid.uuid4()}-0", b"an orphan")
    make_old(*local.uri.rglob("*"))
    before = contents(local.uri)
    with pytest.raises((lakesift.Corrupt, lakesift.Unsupported), match=name):
        expire(table, keep=2)
    assert contents(local.uri) == before


@pytest.mark.parametrize("kind", ["tag/notes.txt", "branch/old/notes", "lost indexManifest"])
def test_nothing_goes_on_s3_either(minio, kind):
    place = OnS3(minio)
    table = grow(place)
    name, before = damage(place, kind), place.sizes()
    with pytest.raises((lakesift.Corrupt, lakesift.Unsupported), match=name):
        expire(table, keep=2)
    assert place.sizes() == before


def test_an_expiry_that_java_left_half_done(local):
    table = grow(local)
    for key in KEYS:
        local.remove(manifest_of(local, 4, key))
    local.put("tag/tag-success-file/t_SUCCESS", b"")
    local.put(f"tag/.tag-t.{uuid.uuid4()}.tmp", b"{")
    assert expire(table)["snapshots_expired"] == 4
    assert rows(local) == ROWS_AT[5]


def test_only_old_orphans_with_paimons_names_in_their_folders_go(local):
    table = grow(local)
    expire(table)

    def named(*patterns):
        return {pattern.format(uuid.uuid4()) for pattern in patterns}

    patterns = ["manifest/manifest-{}-0", "manifest/index-manifest-{}", "statistics/stat-{}-3"]
    patterns += ["index/index-{}-0", "index/btree-global-index-{}.index", "snapshot/.{}.tmp"]
    patterns += ["tag=odd/bucket-0/data-{}-0.parquet", "tag=x/bucket-0/data-{}-1.vector.parquet"]
    old, young = named(*patterns), named(*patterns)
    foreign = named(
        "notes.txt",
        "manifest/manifest-notes",
        "manifest/manifest-{}-0.bak",
        "index/data-{}-0.parquet",
        "tag=odd/bucket-0/data-{}-0.parquet.bak",
        "tag=odd/bucket-0/export-{}-0.parquet",
        "tag=odd/bucket-0/saved/data-{}-0.parquet",
        "tag=odd/bucket-old/data-{}-0.parquet",
        "bucket-0/data-{}-0.parquet",
        "copy/tag=odd/bucket-0/data-{}-0.parquet",
    )
    for path in old | young | foreign:
        local.put(path, b"12345")
    lakesift.create(local.uri / "tag=nested", line(range(3)))
    before = local.sizes().keys()
    make_old(*(local.uri / path for path in before - young))
    report = expire(table)
    assert before - local.sizes().keys() == old
    assert (report["orphans_removed"], report["bytes_freed"]) == (len(old), 5 * len(old))
    assert {file["path"] for file in report["skipped"]} == young


def test_a_new_orphan_stays_on_s3(minio):
    place = OnS3(minio)
    table = grow(place)
    place.put(orphan := f"tag=odd/bucket-0/data-{uuid.uuid4()}-0.parquet", b"")
    assert [file["path"] for file in expire(table, keep=5)["skipped"]] == [orphan]
    assert orphan in place.sizes()


def test_a_table_that_has_lost_its_snapshots_keeps_its_files(local):
    table = grow(local)
    shutil.rmtree(local.uri / "snapshot")
    make_old(*local.uri.rglob("*"))
    before = contents(local.uri)
    assert expire(table)["files_removed"] == 0
    assert contents(local.uri) == before


def test_a_copy_of_an_expired_file_stays(local):
    table = grow(local)
    name = manifest_of(local, 1, "baseManifestList")
    local.put(f"backup/{name}", local.get(name))
    assert [file["path"] for file in expire(table)["skipped"]] == [f"backup/{name}"]
    assert {name, f"backup/{name}"} & local.sizes().keys() == {f"backup/{name}"}


def link_out(local, folder):
    outside = local.uri.parent / "outside"
    (local.uri / folder).mkdir(exist_ok=True)
    (local.uri / folder).rename(outside)
    (local.uri / folder).symlink_to(outside)
    return outside


@pytest.mark.parametrize("folder", ["index", "manifest", "tag=even", "tag=even/bucket-0"])
def test_a_linked_folder_is_skipped(local, folder):
    table = grow(local)
    table.compact(purge=True)
    outside = link_out(local, folder)
    make_old(*outside.rglob("*"))
    before = contents(outside)
    assert expire(table)["skipped"] == [{"path": folder, "reason": "it is a symbolic link"}]
    assert contents(outside) == before
    assert rows(local) == ROWS_AT[5]


@pytest.mark.parametrize("folder", ["snapshot", "lakesift"])
def test_a_linked_folder_that_it_must_change_is_refused(local, folder):
    table = grow(local)
    link_out(local, folder)
    before = contents(local.uri.parent)
    with pytest.raises(lakesift.Unsupported, match=f"{folder} is a symbolic link"):
        expire(table)
    assert contents(local.uri.parent) == before


def test_a_data_folder_outside_the_table_is_refused(local):
    table = grow(local)
    alter_schema(local.uri, lambda s: s["options"].update({"data-file.path-directory": "../x"}))
    with pytest.raises(lakesift.Unsupported, match="outside the table's folder"):
        expire(table)
    assert snapshot_ids(local) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data-file.path-directory": "all/data", "data-file.prefix": "part-"},
        {"index-file-in-data-file-dir": "true"},
    ],
)
def test_an_emptied_partition_leaves_no_folder(local, options):
    table = grow(local, options=options)
    table.delete("tag = 'even'")
    table.compact(purge=True)
    assert list(local.uri.rglob("tag=even"))
    assert expire(table)["skipped"] == []
    assert not list(local.uri.rglob("tag=even"))
    table.append(line([0]))
    assert rows(local) == [0, *range(1, 30, 2)]


def test_an_emptied_partition_leaves_no_marker_on_s3(minio):
    place = OnS3(minio)
    table = grow(place)
    folder = f"{place.uri}/tag=even".removeprefix("s3://")
    minio.files.create_dir(f"{folder}/bucket-0")
    table.delete("tag = 'even'")
    table.compact(purge=True)
    expire(table)
    assert minio.files.get_file_info(folder).type == pa.fs.FileType.NotFound
    assert rows(place) == list(range(1, 30, 2))


@pytest.mark.parametrize("stray_id", [2, 3])
def test_a_late_commits_files_are_left_for_its_writer(local, stray_id, tmp_path):
    table = lakesift.create(local.uri, line([1]))
    for number in range(2, stray_id):
        table.append(line([number]))
    stalled = Local(shutil.copytree(local.uri, tmp_path / "stalled"))
    shared = stored(stalled)
    lakesift.open(stalled.uri).append(line([99]))
    for number in range(stray_id, 6):
        table.append(line([number]))
    expire(table, keep=2)
    its_files = stored(stalled) - shared
    for path in [*its_files, f"snapshot/snapshot-{stray_id}"]:
        local.put(path, stalled.get(path))
    local.remove(lost := manifest_of(stalled, stray_id, "baseManifestList"))

    assert ids(table.history()) == [4, 5]
    with pytest.raises(lakesift.NotFound, match=f"no snapshot {stray_id}"):
        table.create_tag("t", snapshot=stray_id)
    assert expire(table, older_than=HOUR)["snapshots_kept"] == 2
    assert expire(table)["snapshots_expired"] == 1
    assert snapshot_ids(local) == [5]
    assert stored(local) == reachable(local, "snapshot/snapshot-5") | its_files - {lost}


def test_a_damaged_journal_is_skipped(local):
    table = grow(local)
    local.put(journal := f"lakesift/retired/retired-{uuid.uuid4()}", b"{")
    assert [file["path"] for file in expire(table)["skipped"]] == [journal]
    assert stored(local) == reachable(local, "snapshot/snapshot-5")


def nothing(table):
    pass


def append_and_compact(table):
    for first in range(100, 108):
        table.append(line([first]))
    before = table.snapshot_id
    assert table.compact() > before


def delete_and_purge(table):
    table.delete("id = 4")
    table.compact(purge=True)


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        (nothing, nothing, False),
        (nothing, append_and_compact, False),
        (nothing, lambda table: (table.append(line([30])), table.delete("id = 30")), False),
        (delete_and_purge, lambda table: table.create_index("v"), False),
        (nothing, lambda table: table.delete("id = 4"), True),
        (nothing, delete_and_purge, True),
        (nothing, lambda table: table.upsert(line([4]), "id"), True),
        (nothing, lambda table: table.update({"v": [1, 1]}, where="id = 4"), True),
        (nothing, lambda table: table.drop_column("v"), True),
        (lambda table: table.delete("id = 4"), lambda table: table.compact(purge=True), True),
        (lambda table: table.update({"v": [1, 1]}, where="id = 4"), nothing, True),
    ],
)
def test_the_report_names_the_tags_that_hold_deleted_rows(local, before, after, holds):
    table = grown_table(local.uri)
    before(table)
    table.create_tag("t")
    after(table)
    report = table.expire(older_than=NOW)
    assert report.to_dict()["tags_with_deleted_rows"] == ["t"] * holds
    assert ("deleted rows: t\n" in f"{report}\n") == holds
    if after is not append_and_compact:
        assert expire(table)["tags_with_deleted_rows"] == ["t"] * holds


def test_a_branch_that_is_only_older_is_not_named(local):
    table = grown_table(local.uri)
    make_branch(local, "b", 1)
    for _ in range(2):
        assert expire(table)["branches_with_deleted_rows"] == []


def coverage(table):
    return {index["column"]: index["coverage"] for index in table.info().to_dict()["indexes"]}


def test_a_stale_index_stays_stale(tmp_path):
    table = lakesift.open(copy_table("stale_index", tmp_path / "table"))
    before = coverage(table)
    assert min(before.values()) < 1
    assert expire(table)["snapshots_expired"] > 0
    assert coverage(table) == before


@pytest.fixture
def shared(peer, tmp_path):
    table = SharedTable(peer, tmp_path, ["word", "medium", "shop"])
    options = {"global-index.column-update-action": "IGNORE", "deletion-vectors.enabled": "true"}
    table.peer_create(40, options=options)
    return table


def test_pypaimons_index_over_a_rewritten_column_stays_fresh(shared):
    shared.peer_update("medium", 5)
    shared.peer_index("medium", "btree")
    shared.peer_index("word", "btree")
    table = shared.open()
    table.create_tag("t")
    shared.peer_update("word", 5)
    shared.peer_delete(1)
    expected = {"medium": 1, "word": 0}
    assert coverage(table) == expected
    for keep in (4, 3, 1, 1):
        expire(table, keep=keep)
        assert coverage(shared.open()) == expected
    shared.check_rows()
    shared.check_filters("medium")

    shared.peer_update("medium", 5)
    expire(table)
    assert coverage(shared.open())["medium"] == 0
    assert coverage(shared.open(tag="t")) == {"medium": 1, "word": 1}
    shared.check_filters("medium")

    table.drop_tag("t")
    for column in expected:
        table.drop_index(column)
    expire(table)
    assert contents(shared.path / "lakesift") == {}


@pytest.mark.parametrize("spoil", [os.unlink, lambda file: file.write_text("{")])
def test_an_index_on_a_retyped_column_stays_fresh(shared, spoil):
    shared.ask("retype_column", column="medium", kind="BIGINT")
    table = shared.open()
    table.create_index("medium", "btree")
    table.delete("id = 5000")
    expire(table)
    assert coverage(shared.open()) == {"medium": 1}
    for file in contents(shared.path / "lakesift"):
        spoil(file)
    assert coverage(shared.open()) == {"medium": 0}
    assert table.count("medium = 1") == sum(row["medium"] == 1 for row in shared.rows[1:])


def test_pypaimons_partitions_branches_and_later_writes(peer, tmp_path):
    shared = SharedTable(peer, tmp_path, ["shop", "flag"])
    shared.peer_create(60, partition_by=["shop", "flag"])
    place, first_rows = Local(shared.path), [row["id"] for row in shared.rows]
    shared.ask("create_tag", name="t")
    shared.ask("create_branch", name="b", tag="t")
    table = shared.open()
    table.drop_tag("t")
    shared.ask("truncate_partition", key="shop", value="north")
    shared.rows = [row for row in shared.rows if row["shop"] != "north"]
    assert expire(table)["branches_with_deleted_rows"] == ["b"]
    assert rows(place, branch="b") == first_rows

    shutil.rmtree(shared.path / "branch/branch-b")
    expire(table)
    assert not list(shared.path.glob("shop=north*"))
    shared.peer_append(10)
    shared.check_rows()


def test_a_tag_without_deleted_rows_is_not_listed_after_compactions_and_expiries(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(10)), partition_by=["tag"])
    table.create_tag("clean")
    for first in range(10, 70, 10):
        table.append(line(range(first, first + 10)))
    table.compact()
    for _ in range(2):
        assert table.expire(older_than=NOW).to_dict()["tags_with_deleted_rows"] == []
    table.delete("id = 0")
    assert table.expire(older_than=NOW).to_dict()["tags_with_deleted_rows"] == ["clean"]


@pytest.mark.parametrize("hidden", ["a dropped field", "a centroid"])
def test_a_tag_is_listed_for_what_its_rows_do_not_show(tmp_path, hidden):
    rows = line(range(20)).append_column("s", pa.array([{"a": 1, "b": 2}] * 20))
    table = lakesift.create(tmp_path / "t", rows, partition_by=["tag"])
    table.create_index("v")
    if hidden == "a centroid":
        table.delete("tag = 'odd'")
        table.compact()
    table.create_tag("old")
    if hidden == "a dropped field":
        table.drop_column("s.b")
    table.compact(purge=True)
    table.create_tag("purged")
    assert table.expire(older_than=NOW).to_dict()["tags_with_deleted_rows"] == ["old"]

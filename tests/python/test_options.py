"""A table's options are followed, harmless or refused by name, and new values are checked."""

import json
import re
import warnings

import pytest

import lakesift
from support import alter_schema, cli, contents, grown_table, ids, line

ORIGIN = [0, 0]
OTHER_ROWS = {
    "scan.fallback-branch": "old",
    "scan.primary-branch": "new",
    "branch": "old",
    "scan.snapshot-id": "1",
    "scan.tag-name": "first",
    "scan.timestamp-millis": "1",
    "log.scan.timestamp-millis": "1",
    "scan.version": "1",
    "scan.file-creation-time-millis": "1",
    "incremental-between": "1,2",
    "scan.mode": "compacted-full",
    "chain-table.enabled": "true",
}


@pytest.fixture
def path(tmp_path):
    grown_table(tmp_path / "t").create_tag("first")
    return tmp_path / "t"


def set_elsewhere(path, options):
    alter_schema(path, lambda schema: schema["options"].update(options))


def stored_options(path):
    newest = max(path.glob("schema/*"), key=lambda file: int(file.name.split("-")[1]))
    return json.loads(newest.read_text())["options"]


@pytest.mark.parametrize(("key", "value"), OTHER_ROWS.items())
def test_an_option_that_selects_other_rows_is_refused_until_it_is_unset(path, key, value):
    opened_before = lakesift.open(path)
    set_elsewhere(path, {key: value})
    before = contents(path)
    for call in (
        lambda: opened_before.search(ORIGIN, 3),
        lambda: lakesift.open(path).scan(),
        lambda: lakesift.open(path, snapshot=1).count(),
        lambda: lakesift.open(path, tag="first").count(),
        lambda: lakesift.open(path).append(line([99])),
        lambda: lakesift.open(path).delete("id = 1"),
        lambda: lakesift.open(path).create_index("id"),
    ):
        with pytest.raises(lakesift.Unsupported, match=re.escape(f"{key} = {value}")):
            call()
    assert contents(path) == before
    assert lakesift.open(path).set_options({key: None}) == 3
    assert opened_before.count() == 30


def test_a_table_that_its_catalog_guards_does_not_open(path, minio):
    opened_before = lakesift.open(path)
    set_elsewhere(path, {"query-auth.enabled": "TRUE"})
    for call in (
        opened_before.count,
        lambda: lakesift.open(path),
        lambda: lakesift.open(path, snapshot=1),
        lambda: lakesift.open(minio.upload(path), storage=minio.storage),
    ):
        with pytest.raises(lakesift.Unsupported, match="query-auth.enabled.*row filters"):
            call()
    assert "query-auth.enabled" in cli("scan", path, status=1).stderr


def test_options_that_select_the_newest_rows_are_read(path):
    set_elsewhere(path, {"branch": "main", "scan.fallback-branch": " ", "scan.mode": "LATEST"})
    set_elsewhere(path, {"query-auth.enabled": "false", "consumer-id": "job", "write-only": "true"})
    lakesift.open(path).append(line([30]))
    assert lakesift.open(path).count() == 31


def test_only_the_newest_options_decide_whether_a_snapshot_is_read(tmp_path):
    lakesift.create(tmp_path, line(range(5)))
    alter_schema(tmp_path, lambda s: s["options"].update({"scan.tag-name": "x"}), new_id=False)
    lakesift.open(tmp_path).set_options({"scan.tag-name": None})
    assert lakesift.open(tmp_path, snapshot=1).count() == 5


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("rowkind.field", "tag"),
        ("partition.timestamp-format.strict", "true"),
        ("metastore.tag-to-partition.preview", "process-time"),
    ],
)
def test_an_option_that_asks_more_of_a_commit_is_refused_for_writing_alone(path, key, value):
    set_elsewhere(path, {key: value})
    with pytest.raises(lakesift.Unsupported, match=key):
        lakesift.open(path).append(line([99]))
    assert lakesift.open(path).count() == 30


@pytest.mark.parametrize(
    ("key", "value"), [("tag.callbacks", "a.B"), ("tag.default-time-retained", "1 d")]
)
def test_an_option_that_asks_more_of_a_tag_is_refused_for_tags_alone(path, key, value):
    table = lakesift.open(path)
    table.set_options({key: value})
    with pytest.raises(lakesift.Unsupported, match=key):
        table.create_tag("second")
    assert table.append(line([99])) == 4


@pytest.mark.parametrize(
    ("option", "hint"),
    [
        ("snapshot.num-retained.max=5", "num-retained.min, which is 10"),
        ("snapshot.num-retained.min=0", "from 1"),
        ("changelog.num-retained.max=2", "which is 10"),
        ("file.format=parqet", "parquet or orc"),
        ("file.compression=zst", "zstd"),
        ("scan.mode=from-snapshot", "newest rows"),
        ("scan.fallback-branch=nowhere", "that branch"),
        ("target-file-row-num=0", "at least 1"),
        ("target-file-size=64 mib", "a size"),
        ("snapshot.time-retained=1 week", "a duration"),
        ("write-only=yes", "true or false"),
        ("commit.max-retries=3000000000", "2147483647"),
        ("metadata.stats-mode=truncate", "truncate(N)"),
        ("fields.id.stats-mode=all", "truncate(N)"),
        ("sequence.field=nope", "not a column"),
        ("file-index.bloom-filter.columns=id,nope", "not a column"),
        ("fields.id.map.storage-layout=shared-shredding", "a MAP column"),
        ("ivf-flat.nlist=abc", "or auto"),
        ("fields.v.nlist=0", "or auto"),
        ("ivf-rq.rq.bits=9", "from 1 to 8"),
        ("refine_factor=0", "from 1"),
        ("btree-index.compression=gzip", "lz4"),
        ("btree-index.compression-level=99", "to 22"),
        ("bitmap-index.compression-level=23", "to 22"),
        ("btree-index.block-size=2 gb", "at most 1024 mb"),
        ("bitmap-index.dictionary-block-size=2 gb", "at most 1024 mb"),
        ("sorted-index.records-per-file=0", "at least 1"),
        ("ivf-flat.nlsit=4", 'did you mean "ivf-flat.nlist"'),
        ("fields.v.nlsit=4", 'did you mean "fields.v.nlist"'),
        ("ivf-flat.lists=4", "no vector index"),
        ("snapshot.time-retaned=1h", 'did you mean "snapshot.time-retained"'),
        ("video-frame-field=tag", ""),
    ],
)
def test_a_value_that_would_break_java_or_a_build_is_refused(path, tmp_path, option, hint):
    key, value = option.split("=")
    before = contents(path)
    message = cli("set-options", path, "owner=me", option, status=1).stderr
    assert key in message and hint in message
    assert contents(path) == before
    with pytest.raises(lakesift.Error, match=re.escape(key)):
        lakesift.create(tmp_path / "new", line([1]), options={key: value})
    assert not (tmp_path / "new").exists()


def test_good_values_and_keys_of_ones_own_are_kept(path):
    options = {
        "snapshot.num-retained.min": "2",
        "snapshot.num-retained.max": "5",
        "snapshot.time-retained": "7d",
        "file.format": "ORC",
        "ivf-flat.nlist": "auto",
        "ivf-pq.pq.m": "2",
        "diskann.diskann.alpha": "1.2",
        "fields.v.ivf-sq.refine_factor": "3",
        "sink.parallelism": "4",
        "owner": "search team",
    }
    lakesift.open(path).set_options(options)
    assert stored_options(path).items() >= options.items()
    with pytest.raises(lakesift.InvalidArgument, match="which is 10"):
        lakesift.open(path).set_options({"snapshot.num-retained.min": None})


def test_options_are_unset_on_s3(minio):
    uri = minio.new_uri()
    table = grown_table(uri, storage=minio.storage, options={"a": 1, "b": 2, "c": 3})
    table.set_options({"a": None, "d": 4, "never set": None})
    storage = [f"--storage={key}={value}" for key, value in minio.storage.items()]
    assert cli("set-options", uri, "--unset", "b", "--unset", "c", "e=5", *storage).stdout == (
        "snapshot 3\n"
    )
    options = json.loads(minio.get(f"{uri}/schema/schema-2"))["options"]
    assert {key: options[key] for key in options if len(key) == 1} == {"d": "4", "e": "5"}


def test_a_value_that_was_let_in_before_can_be_unset(path):
    set_elsewhere(path, {"scan.mode": "from-snapshot", "ivf-flat.nlist": "abc", "file.format": "x"})
    assert lakesift.open(path).count() == 30
    cli("set-options", path, "--unset", "ivf-flat.nlist")
    assert lakesift.open(path).create_index("v") == 4


def test_unsetting_an_option_that_is_not_set_says_so(path):
    cli("set-options", path, "snapshot.time-retained=7d")
    message = cli("set-options", path, "--unset", "snapshot.time-retaned").stderr
    assert 'was not set; did you mean "snapshot.time-retained"' in message
    assert cli("set-options", path, "--unset", "snapshot.time-retained").stderr == ""


def test_what_cannot_be_unset(path):
    table = lakesift.open(path)
    table.delete("id = 1")
    for key, why in [
        ("row-tracking.enabled", "cannot change"),
        ("deletion-vectors.enabled", "off"),
    ]:
        with pytest.raises(lakesift.InvalidArgument, match=why):
            table.set_options({key: None})
    assert "both set and unset" in cli("set-options", path, "a=1", "--unset", "a", status=1).stderr
    assert "--unset" in cli("set-options", path, status=2).stderr


def test_a_new_table_has_deletion_vectors_on_so_a_delete_changes_no_option(path):
    assert stored_options(path)["deletion-vectors.enabled"] == "true"
    with warnings.catch_warnings(action="error"):
        lakesift.open(path).delete("id = 1")
    assert [file.name for file in path.glob("schema/*")] == ["schema-0"]


@pytest.mark.parametrize(
    "turn_on",
    [
        lambda table: table.delete("id = 0"),
        lambda table: table.set_options({"deletion-vectors.enabled": True}),
    ],
    ids=["delete", "set_options"],
)
def test_turning_deletion_vectors_on_later_warns_once(tmp_path, turn_on):
    table = grown_table(tmp_path, options={"deletion-vectors.enabled": False})
    before = contents(tmp_path)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        turn_on(table)
    assert contents(tmp_path) == before
    with pytest.warns(UserWarning, match="restart .* writer"):
        turn_on(table)
    with warnings.catch_warnings(action="error"):
        table.delete("id <= 1")
    assert ids(table.search(ORIGIN, 1)) == [2]


@pytest.mark.parametrize(
    "command", [("delete", "--where", "id = 0"), ("set-options", "deletion-vectors.enabled=true")]
)
def test_the_command_warns_of_it_too(tmp_path, command):
    grown_table(tmp_path, options={"deletion-vectors.enabled": False})
    assert "restart" in cli(command[0], tmp_path, *command[1:]).stderr

"""No name from a user or from a table's own files leads a write outside the table's folder."""

import contextlib
import json

import pyarrow as pa
import pytest

import lakesift
from interop import SharedTable, spelt
from manifests import replace_in_manifest
from support import cli, contents, ids, line

OUTWARD = ["../out", "../../../out", "x/../../../../out", "{root}/out", "file://{root}/out", ".."]
OUTWARD += ["out\0/../../../out"]
NAMES = pytest.mark.parametrize("name", OUTWARD, ids=ascii, indirect=True)


@pytest.fixture
def name(request, tmp_path):
    return request.param.format(root=tmp_path)


@pytest.fixture
def path(tmp_path):
    """Where to make a table. Nothing around it may appear, change or go."""
    path = tmp_path / "a/b/c/d/t"
    path.parent.mkdir(parents=True)
    (path.parent / "neighbour").write_text("mine")

    def surroundings():
        outside = [entry for entry in tmp_path.rglob("*") if not entry.is_relative_to(path)]
        return {entry: entry.is_file() and entry.read_bytes() for entry in outside}

    before = surroundings()
    yield path
    assert surroundings() == before


def writes(table, rows):
    return [
        lambda: table.append(rows),
        lambda: table.create_index("v"),
        lambda: table.create_index("id"),
        lambda: table.delete("id = 1"),
        lambda: table.delete("id = 2"),
        lambda: table.drop_index("v"),
        lambda: table.create_tag("t"),
    ]


def edit_json(file, change):
    facts = json.loads(file.read_text())
    change(facts)
    file.write_text(json.dumps(facts))


@NAMES
def test_tags_branches_and_kinds_of_index(path, name):
    table = lakesift.create(path, line(range(3)))
    for call in (
        lambda: table.create_tag(name),
        lambda: lakesift.open(path, tag=name),
        lambda: lakesift.open(path, branch=name).append(line([3])),
    ):
        with pytest.raises(lakesift.InvalidArgument, match="not a valid"):
            call()
    with pytest.raises((lakesift.InvalidArgument, lakesift.Unsupported)):
        table.create_index("id", name)


def test_no_tag_takes_the_place_of_paimons_folder_of_success_files(path):
    with pytest.raises(lakesift.InvalidArgument, match="reserves"):
        lakesift.create(path, line(range(3))).create_tag("success-file")


def test_tags_and_branches_on_the_command_line(path):
    lakesift.create(path, line(range(3)))
    for args in (["tag", path, "x/../../../out"], ["tag", path, "t", "--branch", "x/../../../t"]):
        assert "not a valid" in cli(*args, status=1).stderr


@NAMES
def test_partition_values_and_columns_are_escaped(path, name):
    values = [name, ".", "..", "/", None]
    column = name.replace("\0", "")  # Arrow's C interface ends a name there.
    rows = line(range(5)).append_column(column, pa.array(values))
    options = {"partition.default-name": name, "index-file-in-data-file-dir": True}
    table = lakesift.create(path, rows, partition_by=[column], options=options)
    for write in writes(table, rows):
        write()
    found = table.scan().read_all().sort_by("id")
    assert found[column].to_pylist() == [values[n] for n in (0, 0, 3, 3, 4, 4)]
    assert {file.parents[2] for file in path.rglob("*.parquet")} == {path}


@NAMES
@pytest.mark.parametrize("option", ["data-file.path-directory", "data-file.prefix"])
def test_options_that_place_data_files(path, option, name):
    name += "/"
    refused = pytest.raises((lakesift.InvalidArgument, lakesift.Unsupported), match=option)
    with refused:
        lakesift.create(path, line(range(3)), options={option: name})
    lakesift.create(path, line(range(3)), options={"index-file-in-data-file-dir": True})
    edit_json(path / "schema/schema-0", lambda schema: schema["options"].update({option: name}))
    append, *others = writes(lakesift.open(path), line([3]))
    with refused:
        append()
    for write in others:
        with contextlib.suppress(lakesift.Unsupported):
            write()


@NAMES
def test_options_for_other_places_are_not_followed(path, name):
    keys = ["path", "data-file.external-paths", "global-index.external-path", "blob-external-path"]
    options = dict.fromkeys(keys, name) | {"data-file.external-paths.strategy": "round-robin"}
    table = lakesift.create(path, line(range(3)), options=options)
    for write in writes(table, line([3])):
        write()
    assert ids(table.scan()) == [0, 3]


def check_all_are_refused(path, file):
    before = contents(path)
    for write in writes(lakesift.open(path), line([3])):
        with pytest.raises(lakesift.Corrupt, match=f"{file.name}.*not a file's name"):
            write()
    assert contents(path) == before


@NAMES
@pytest.mark.parametrize("key", ["baseManifestList", "deltaManifestList", "indexManifest"])
def test_file_names_in_a_snapshot(path, key, name):
    lakesift.create(path, line(range(3)))
    edit_json(path / "snapshot/snapshot-1", lambda snapshot: snapshot.update({key: name}))
    check_all_are_refused(path, path / "snapshot/snapshot-1")


@pytest.mark.parametrize("target", ["manifest", "data file", "index", "deletion vector"])
def test_file_names_in_manifests(path, target, configure):
    configure(cache_bytes=0)
    table = lakesift.create(path, line(range(3)))
    table.delete("id = 0")
    table.create_index("id")
    snapshot = json.loads((path / "snapshot/snapshot-3").read_text())
    [manifest] = path.glob("manifest/manifest-[!l]*")
    holder, pattern = {
        "manifest": (snapshot["baseManifestList"], f"manifest/{manifest.name}"),
        "data file": (manifest.name, "bucket-0/*"),
        "index": (snapshot["indexManifest"], "index/btree-*"),
        "deletion vector": (snapshot["indexManifest"], "index/index-*"),
    }[target]
    [named] = path.glob(pattern)
    outward = "../../neighbour".replace("/", "/" * (len(named.name) - 14), 1)
    replace_in_manifest(path / "manifest" / holder, named.name.encode(), outward.encode())
    check_all_are_refused(path, path / "manifest" / holder)


def test_files_at_external_paths_are_only_read(peer, tmp_path):
    table, external = SharedTable(peer, tmp_path, ["word"]), tmp_path / "external"
    options = {"data-file.external-paths": external.as_uri(), "deletion-vectors.enabled": "true"}
    options |= {"data-file.external-paths.strategy": "round-robin"}
    table.peer_create(20, options=options | {"index-file-in-data-file-dir": "true"})
    before = contents(external)
    assert before and not list(table.path.rglob("*.parquet"))
    table.append(5)
    table.open().create_index("v")
    table.delete(10)
    assert spelt(table.our_rows()) == spelt(table.rows)
    table.open().drop_index("v")
    table.delete(15)
    assert contents(external) == before

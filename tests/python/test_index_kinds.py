"""A column never gets two kinds of vector index, and takes its metric from the kind that it has."""

import re

import pytest

import lakesift
from interop import SharedTable
from manifests import replace_in_manifest, sized
from support import cli, contents, copy_table, grown_table, ids, line


def kinds(table):
    return [index["kind"] for index in table.info().to_dict()["indexes"]]


def lumina_table(path, kind, meta):
    """Its options say l2, and only its index entry says otherwise."""
    lakesift.create(path, line(range(1, 31))).create_index("v")
    (manifest,) = path.glob("manifest/index-manifest-*")
    (ours,) = re.findall(rb'\{"lakesift[^}]*\}', replace_in_manifest(manifest, b"", b""))
    replace_in_manifest(manifest, sized(b"ivf-flat"), sized(kind.encode()))
    replace_in_manifest(manifest, sized(ours), sized(meta.encode()))
    return lakesift.open(path.rename(path.with_name("lumina")))


@pytest.mark.parametrize("kind", ["lumina", "lumina-vector-ann"])
@pytest.mark.parametrize(
    ("meta", "best", "score"),
    [
        ('{"distance.metric":"inner_product"}', 30, 60),
        ("{}", 30, 60),
        ('{"distance.metric":"l2"}', 2, 1),
    ],
)
def test_a_lumina_index_gives_the_metric(tmp_path, kind, meta, best, score):
    table = lumina_table(tmp_path / "t", kind, meta)
    found = table.search([2, 0], 1)
    assert (ids(found), found["_score"].to_pylist()) == ([best], [score])
    with pytest.raises(lakesift.Unsupported, match=f"has a {kind} index"):
        table.create_index("v")
    with pytest.warns(UserWarning, match="replaces"):
        table.create_index("v", "ivf-flat")
    assert (kinds(table), table.search([2, 0], 1)) == (["ivf-flat"], found)


def test_a_lumina_metric_that_is_unknown_is_an_error(tmp_path):
    table = lumina_table(tmp_path / "t", "lumina", '{"distance.metric":"hamming"}')
    with pytest.raises(lakesift.Corrupt, match="hamming"):
        table.search([2, 0], 1)


@pytest.mark.parametrize("name", ["ivf_pq", "diskann"])
def test_a_kind_that_we_cannot_extend_is_left_alone(tmp_path, name):
    path = copy_table(name, tmp_path / "t")
    before = contents(path)
    message = cli("index", path, "embedding", status=1).stderr
    assert name.replace("_", "-") in message and "--kind ivf-flat" in message
    assert contents(path) == before


def test_a_named_kind_replaces_the_others_in_one_commit_on_s3(minio):
    table = grown_table(minio.new_uri(), storage=minio.storage)
    table.create_index("id")
    before = table.create_index("v", "ivf-sq")
    with pytest.warns(UserWarning, match="ivf-sq.*the ivf-flat index replaces it"):
        assert table.create_index("v", "ivf-flat") == before + 1
    assert sorted(kinds(table)) == ["btree", "ivf-flat"]
    assert sorted(ids(table.search([0, 0], 99, indexed_only=True))) == list(range(30))


def test_pypaimon_searches_the_column_whatever_we_were_asked(peer, tmp_path):
    table = SharedTable(peer, tmp_path, [])
    table.create(600)
    table.peer_index("v", "ivf-pq")
    query = table.rows[0]["v"]
    with pytest.raises(lakesift.Unsupported):
        table.open().create_index("v")
    assert len(table.peer_search(query, 5, 100)) == 5
    with pytest.warns(UserWarning, match="replaces"):
        table.open().create_index("v", "ivf-flat")
    assert table.peer_search(query, 5, 100) == pytest.approx(table.nearest(query, 5, None))


def test_a_column_that_already_has_two_kinds_is_searched_and_can_be_mended(peer, tmp_path):
    table = SharedTable(peer, tmp_path, [])
    table.create(300)
    table.open().create_index("v", "ivf-sq")
    table.append(100)
    table.peer_index("v", "ivf-flat")
    table.append(50)
    with pytest.warns(UserWarning, match="to keep that alone"):
        table.open().create_index("v")
    assert sorted(kinds(table.open())) == ["ivf-flat", "ivf-sq"]
    found = table.open().search(table.vector(), 1000, indexed_only=True)
    assert sorted(ids(found)) == [row["id"] for row in table.rows]
    with pytest.warns(UserWarning, match="replaces"):
        table.open().create_index("v", "ivf-flat")
    query = table.vector()
    assert table.peer_search(query, 5, 100) == pytest.approx(table.nearest(query, 5, None))

"""A full-text index as its table changes, when it is damaged, and without the library."""

import datetime
import json

import pytest

import lake
import lakesift
from support import run_python
from text_indexes import (
    SHARD_ROWS,
    hits,
    notes,
    text_files,
    text_index,
    text_paths,
    token,
    with_text,
)

pytestmark = pytest.mark.filterwarnings("ignore:data has no vector column:UserWarning")
WHITESPACE = {"full-text.tokenizer": "whitespace"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "db.db" / "t"


@pytest.fixture
def table(path):
    made = lakesift.create(path, notes(range(100)))
    made.create_index("body", "full-text", options=WHITESPACE)
    return made


def assert_one_exact_file(table, path, column="body"):
    """It has each row's first word under that row, and no other rows."""
    (file,) = text_files(table, path)
    rows = table.scan(select=[column, "_ROW_ID"]).read_all().to_pylist()
    first = min(row["_ROW_ID"] for row in rows)
    words = {row[column].split()[0]: row["_ROW_ID"] - first for row in rows if row[column]}
    assert {word: file.find(word) for word in words} == {word: [at] for word, at in words.items()}
    assert (file.documents, file.tokenizer["tokenizer"]) == (len(words), "whitespace")
    assert text_index(table)["coverage"] == 1
    report = table.check().to_dict()
    assert (report["problems"], report["unverified"]) == ([], [])


def test_compaction_merges_small_shards(table, path):
    for first in (100, 110):
        table.append(notes(range(first, first + 10)))
        table.refresh_indexes()
    assert 'merge the small full-text shards of "body"' in str(table.info())
    compacted = table.compact()
    assert table.compact() == compacted
    assert_one_exact_file(table, path)


def test_compaction_keeps_the_tables_shard_size(path):
    table = lakesift.create(path, notes(range(100)), options={SHARD_ROWS: 40})
    built = table.create_index("body", "full-text")
    assert (table.compact(), text_index(table)["files"]) == (built, 3)


def test_compaction_indexes_renumbered_rows(table, path):
    table.delete("id % 3 = 0")
    table.compact()
    assert table.info().to_dict()["deleted_rows"] == 0
    assert_one_exact_file(table, path)


def test_an_update_makes_only_its_rows_stale(table, path):
    table.update({"part": 7}, where="id < 50")
    assert text_index(table)["set_aside"] == []
    table.update(notes([5, 6], "b").select(["id", "body"]), key="id")
    assert text_index(table)["covered_rows"] == 98
    report = table.check().to_dict()
    assert report["problems"] == []
    assert "stale" in report["unverified"][0]
    table.refresh_indexes()
    assert_one_exact_file(table, path)


@pytest.mark.parametrize("partition_by", [[], ["part"]])
@pytest.mark.parametrize("change", ["delete", "upsert", "update", "update to NULL", "restore"])
def test_a_purge_leaves_no_word_of_what_was_removed(path, change, partition_by):
    table = lakesift.create(path, notes(range(100)), partition_by=partition_by)
    before = table.snapshot_id
    table.append(notes(range(100, 200)))
    table.create_index("body", "full-text")
    gone = [101, 155]
    secrets = " ".join(map(token, gone))
    if change == "restore":
        table.restore(snapshot=before)
    assert hits(text_files(table, path), secrets) == (0 if change == "restore" else 2)
    if change == "delete":
        table.delete("id IN (?)", params=[gone])
    elif change == "upsert":
        table.upsert(notes(gone, "b"), "id")
    elif change != "restore":
        table.update({"body": "note" if change == "update" else None}, where="id IN (101, 155)")
    table.compact(purge=True)
    files = text_files(table, path)
    assert hits(files, secrets) == 0
    assert hits(files, "note") == table.count(where="body IS NOT NULL")


def test_expire_names_a_tag_whose_index_has_the_words_of_an_emptied_partition(peer, path):
    table = lakesift.create(path, notes(range(90)), partition_by=["part"])
    table.create_index("body", "full-text")
    peer.ask(command="truncate_partition", path=str(path), key="part", value=1)
    table.create_tag("before")
    table.compact(purge=True)
    table.create_tag("after")
    report = table.expire(older_than=datetime.timedelta(0)).to_dict()
    assert hits(text_files(table, path), token(1)) == 1
    assert report["tags_with_deleted_rows"] == ["before"]


def test_a_restore_brings_back_the_words_of_then(table, path):
    before = table.snapshot_id
    table.delete("id < 20")
    table.update(notes([50], "b").select(["id", "body"]), key="id")
    table.compact(purge=True)
    table.restore(snapshot=before)
    assert_one_exact_file(table, path)
    assert text_files(table, path)[0].find("note") == with_text(range(100))


def test_it_follows_its_column(path):
    table = lakesift.create(path, notes(range(100)).select(["id"]))
    table.add_column("body", "VARCHAR(500)")
    table.update(notes(range(100)).select(["id", "body"]), key="id")
    table.create_index("body", "full-text", options=WHITESPACE)
    table.rename_column("body", "words")
    assert_one_exact_file(table, path, "words")
    table.widen_column("words", "STRING")
    assert_one_exact_file(table, path, "words")
    table.drop_column("words")
    assert text_files(table, path) == []


def replacing(old, new):
    return lambda content: content.replace(old, new, 1)


def flip_middle(content):
    at = len(content) * 2 // 3
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "finding", "message"),
    [
        (flip_middle, "problems", "fails its checksum"),
        (lambda content: content[:-1], "problems", ""),
        (replacing(b"PFTIDX", b"PFTIDY"), "problems", "does not start as"),
        (replacing(b'"document_count":90', b'"document_count":91'), "problems", "counts 91 rows"),
        (replacing(b'length":40', b'length":10'), "problems", "its tokenizer's options"),
        (replacing(b"tantivy v0.", b"tantivy v9."), "unverified", "another version of Tantivy"),
    ],
)
def test_check_names_a_damaged_file(table, path, damage, finding, message):
    (file,) = text_paths(path)
    file.write_bytes(damage(file.read_bytes()))
    found = lakesift.open(path).check().to_dict()[finding]
    assert any(file.name in line and message in line for line in found), found


def test_without_a_temporary_folder_the_table_is_still_sound(table, path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(path / "missing"))
    report = table.check().to_dict()
    assert (report["problems"], text_index(table)["coverage"]) == ([], 1)
    assert "TMPDIR" in report["unverified"][0]


@pytest.mark.parametrize(
    "rewrite",
    [replacing(b"tantivy v0.", b"tantivy v9."), replacing(b"X01\0\0\0\1", b"X01\0\0\0\2")],
    ids=["Tantivy", "format"],
)
def test_an_index_of_another_version_is_left_to_its_engine(table, path, rewrite):
    (file,) = text_paths(path)
    file.write_bytes(rewrite(file.read_bytes()))
    lake.forget()
    before = table.snapshot_id
    table.append(notes(range(100, 110)))
    table.delete("id < 50")
    assert "the full-text index of" not in str(table.info())
    for verb in (table.refresh_indexes, table.compact):
        with pytest.warns(UserWarning) as caught:
            verb()
        assert "lacks 10 rows, and lakesift cannot build it" in str(caught[-1].message)
    with pytest.raises(lakesift.Unsupported, match="version of Tantivy"):
        table.create_index("body", "full-text")
    with pytest.raises(lakesift.Unsupported, match="cannot purge the table"):
        table.compact(purge=True)
    table.restore(snapshot=before)
    table.expire(older_than=datetime.timedelta(0))
    assert text_paths(path) == [file]
    table.drop_index("body")
    table.create_index("body", "full-text", options=WHITESPACE)
    assert_one_exact_file(table, path)


WITHOUT_LIBRARY = """
    import json, sys, warnings
    import lakesift

    table, outcomes = lakesift.open(sys.argv[1]), []
    for call in sys.argv[2:]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                result = eval(call)
            except lakesift.Unsupported as error:
                result = f"refused: {error}"
        outcomes.append([result, " ".join(str(warning.message) for warning in caught)])
    print(json.dumps(outcomes))
"""
HINT = "pip install 'lakesift[text]'"


def without_library(path, *calls):
    """The result and the warnings of each call."""
    env = {"LAKESIFT_TEXT_LIBRARY": str(path / "missing.so")}
    return json.loads(run_python(WITHOUT_LIBRARY, path, *calls, env=env))


def test_without_the_library_only_text_calls_fail(table, path):
    built = text_paths(path)
    row = {"id": 500, "part": 0, "body": "b500q", "v": [9, 9, 9, 9]}
    *writes, nearest, info, check, refresh, compact, build, purge = without_library(
        path,
        f"table.append([{row}])",
        f"table.upsert([{row}], 'id')",
        "table.delete('id < 30')",
        "table.update({'body': 'b40q'}, where='id = 40')",
        "table.create_index('v')",
        "table.search([9, 9, 9, 9], 1, where='body IS NOT NULL')['id'].to_pylist()",
        "table.info().to_dict()['rows']",
        "table.check().to_dict()",
        "table.refresh_indexes()",
        "table.compact()",
        "table.create_index('body', 'full-text')",
        "table.compact(purge=True)",
    )
    assert writes == [[snapshot, ""] for snapshot in range(3, 8)]
    assert (nearest, info, check[0]["problems"]) == ([[500], ""], [71, ""], [])
    assert any(HINT in note for note in check[0]["unverified"])
    for snapshot, warning in (refresh, compact):
        assert isinstance(snapshot, int)
        assert 'the full-text index of column "body" lacks 2 rows' in warning
        assert HINT in warning
    for refusal, _ in (build, purge):
        assert refusal.startswith("refused")
        assert HINT in refusal
    assert text_paths(path) == built
    table.compact(purge=True)
    files = text_files(table, path)
    assert [hits(files, words) for words in ("a1q a40q", "b40q b500q", "note")] == [0, 2, 62]


def test_without_the_library_check_still_finds_damage(table, path):
    (file,) = text_paths(path)
    file.write_bytes(flip_middle(file.read_bytes()))
    ((problems, _),) = without_library(path, "table.check().to_dict()['problems']")
    assert "fails its checksum" in problems[0]


@pytest.mark.parametrize("change", ["delete", "update"])
def test_without_the_library_a_purge_is_refused_only_if_words_would_stay(table, path, change):
    table.append(notes([100, 101]))
    table.delete("id = 100")
    ((purged, _),) = without_library(path, "table.compact(purge=True)")
    assert (purged, table.info().to_dict()["deleted_rows"]) == (table.snapshot_id, 0)
    if change == "delete":
        table.delete("id = 1")
    else:
        table.update({"body": None}, where="id = 1")
    ((refusal, _),) = without_library(path, "table.compact(purge=True)")
    assert refusal.startswith("refused: cannot purge the table")


def test_without_the_library_a_purge_is_refused_for_an_index_of_rows_that_are_gone(peer, path):
    table = lakesift.create(path, notes(range(90)), partition_by=["part"])
    table.create_index("body", "full-text")
    peer.ask(command="truncate_partition", path=str(path), key="part", value=1)
    (refusal, _), *_, (purged, _) = without_library(
        path, "table.compact(purge=True)", "table.drop_index('body')", "table.compact(purge=True)"
    )
    assert refusal.startswith(
        "refused: cannot purge the table: lakesift cannot build the full-text"
    )
    assert (purged, text_files(table, path)) == (table.snapshot_id, [])

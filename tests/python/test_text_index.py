"""Building a full-text index. Paimon's own binding reads the files."""

import datetime
import time

import pyarrow as pa
import pytest

import lakesift
from documents import rival_during
from support import GUIDES, cli, contents, copy_table, ids
from text_indexes import (
    JIEBA,
    SHARD_ROWS,
    TextFile,
    hits,
    notes,
    text_files,
    text_index,
    text_paths,
    token,
    with_text,
)

pytestmark = pytest.mark.filterwarnings("ignore:data has no vector column:UserWarning")
NGRAM = {"full-text.tokenizer": "ngram", "full-text.ngram.min-gram": 2}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t"


@pytest.fixture
def table(path):
    return lakesift.create(path, notes(range(100)))


def kinds(table, column):
    indexes = table.info().to_dict()["indexes"]
    return sorted(index["kind"] for index in indexes if index["column"] == column)


def tokenizers(table, path):
    return [file.tokenizer["tokenizer"] for file in text_files(table, path)]


def test_a_file_has_the_live_texts_by_their_offsets(table, path):
    table.delete("id IN (0, 31)")
    table.create_index("body", "full-text", options={SHARD_ROWS: 70})
    first, second = text_files(table, path)
    assert first.find("note") == [n for n in with_text(range(70)) if n not in (0, 31)]
    assert second.find("note") == with_text(range(30))
    assert second.find(token(75)) == [5]
    assert text_index(table)["coverage"] == 1
    report = table.check().to_dict()
    assert (report["problems"], report["unverified"]) == ([], [])


def test_a_second_build_adds_the_new_rows_and_a_third_nothing(table, path):
    table.create_index("body", "full-text")
    table.append(notes(range(100, 120)))
    assert 'the full-text index of "body" lacks 20 of 120 rows' in str(table.info())
    built = table.create_index("body", "full-text")
    assert table.create_index("body", "full-text") == table.refresh_indexes() == built
    assert [file.documents for file in text_files(table, path)] == [90, 18]
    assert kinds(table, "body") == ["full-text"]


def test_shards_of_nulls_count_as_indexed(path):
    table = lakesift.create(path, notes([9, 19, 29]))
    built = table.create_index("body", "full-text")
    assert [file.documents for file in text_files(table, path)] == [0]
    assert (text_index(table)["coverage"], table.create_index("body", "full-text")) == (1, built)


def test_a_nul_in_a_text_hides_no_word(path):
    table = lakesift.create(path, pa.table({"body": ["before\0after", ""]}))
    table.create_index("body", "full-text")
    (file,) = text_files(table, path)
    assert (file.find("after"), file.documents) == ([0], 2)


def test_long_texts_get_smaller_shards_which_compaction_leaves(path):
    texts = pa.table({"body": [f"{token(n)} {'.' * 100_000}" for n in range(100)]})
    table = lakesift.create(path, pa.concat_tables([texts] * 30))
    table.create_index("body", "full-text")
    built = text_paths(path)
    table.compact()
    assert [file.documents for file in text_files(table, path)] == [1500, 1500]
    assert text_paths(path) == built


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("id", {}, 'needs a column of text, but "id" is BIGINT'),
        ("v", {}, "needs a column of text"),
        ("body", {"tokenizer": "jieba"}, 'did you mean "full-text.tokenizer"'),
        ("body", {"full-text.tokeniser": "jieba"}, 'did you mean "full-text.tokenizer"'),
        ("body", {"full-text.tokenizer": "jeiba"}, "unsupported tokenizer 'jeiba'"),
        ("body", {"full-text.language": "klingon"}, "language 'klingon'"),
        ("body", {"full-text.stem": "perhaps"}, "stem.*expected boolean"),
        ("body", {"full-text.ngram.min-gram": 4}, "must not exceed"),
        ("body", {"full-text.stop-words": "a\0b"}, "NUL"),
        ("body", {SHARD_ROWS: 0}, SHARD_ROWS),
    ],
)
def test_a_bad_request_is_refused_before_any_work(table, path, column, options, message):
    before = contents(path)
    with pytest.raises(lakesift.InvalidArgument, match=message):
        table.create_index(column, "full-text", options=options)
    assert contents(path) == before


def test_options_come_from_the_call_and_then_from_the_table(table, path):
    table.set_options({"full-text.stemm": False})
    with pytest.raises(lakesift.InvalidArgument, match='did you mean "full-text.stem"'):
        table.create_index("body", "full-text")
    ours = {"full-text.tokenizer": "whitespace", "full-text.language": "german", SHARD_ROWS: 50}
    table.set_options(ours | {"full-text.stemm": None})
    called = {"full-text.language": "french", "full-text.stop-words": "w1x;w2x"}
    table.create_index("body", options=called)
    files = text_files(table, path)
    assert [(f.tokenizer["tokenizer"], f.tokenizer["language"]) for f in files] == [
        ("whitespace", "french")
    ] * 2
    assert (hits(files, "w1x w2x"), hits(files, token(3))) == (0, 1)
    assert text_index(table)["options"] == called | {"full-text.tokenizer": "whitespace"}
    assert table.info().to_dict()["options"]["full-text.tokenizer"] == "whitespace"


@pytest.mark.parametrize("verb", ["create_index", "refresh_indexes", "compact"])
def test_later_builds_keep_the_tokenizer_even_of_stale_files(table, path, verb):
    table.create_index("body", "full-text", options=NGRAM | {"full-text.stop-words": "zz;yy"})
    (first,) = text_files(table, path)
    table.set_options(JIEBA | {"full-text.stem": False})
    table.append(notes(range(100, 110)))
    table.update({"body": "other"}, where="id < 100")
    getattr(table, verb)(*(["body", "full-text"] if verb == "create_index" else []))
    (second,) = text_files(table, path)
    assert (second.tokenizer, second.documents) == (first.tokenizer, 109)


def test_other_options_build_the_whole_index_again(table, path):
    table.create_index("body", "full-text")
    table.append(notes(range(100, 110)))
    table.create_index("body", options={"full-text.stem": "TRUE"})
    assert tokenizers(table, path) == ["default"] * 2
    with pytest.warns(UserWarning, match="other options in 110 rows"):
        table.create_index("body", options=NGRAM)
    assert tokenizers(table, path) == ["ngram"]


@pytest.mark.filterwarnings("ignore:.*other options")
def test_racing_builds_leave_one_tokenizer(table, path):
    table.create_index("body", "full-text")

    def extend():
        rival = lakesift.open(path)
        rival.append(notes(range(100, 110)))
        rival.create_index("body", "full-text")

    with rival_during("indexing", extend):
        table.create_index("body", options=NGRAM)
    assert tokenizers(table, path) == ["ngram"]
    assert text_index(table)["coverage"] == 1


def test_a_scalar_index_lives_beside_it(table, path, caplog):
    table.create_index("body", "full-text")
    table.create_index("body", "btree")
    table.append(notes(range(100, 110)))
    table.refresh_indexes()
    assert [index["coverage"] for index in table.info().to_dict()["indexes"]] == [1, 1]
    body = notes([105])["body"][0].as_py()
    assert ids(table.scan(where="body = ?", params=[body])) == [105]
    assert "set aside" not in caplog.text
    table.drop_index("body", "full-text")
    assert (kinds(table, "body"), text_files(table, path)) == (["btree"], [])


@pytest.mark.parametrize("is_ours", [False, True])
def test_the_default_beside_it_is_a_scalar_index(path, is_ours):
    table = lakesift.open(copy_table(GUIDES / "full_text", path))
    column = text_index(table)["column"]
    if is_ours:
        table.drop_index(column)
        table.create_index(column, "full-text")
    table.create_index(column)
    assert kinds(table, column) in (["btree", "full-text"], ["bitmap", "full-text"])


def test_progress_is_told_within_a_shard_and_can_stop_the_build(path, configure):
    table = lakesift.create(path, notes(range(50)))
    for first in (50, 100):
        table.append(notes(range(first, first + 50)))
    before, seen = contents(path), []

    def interrupt(stage, done, total):
        seen.append((stage, done, total))
        if done == 100:
            raise KeyboardInterrupt
        time.sleep(0.11)  # Python passes on one report in a tenth of a second.

    configure(progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        table.create_index("body", "full-text")
    assert seen == [("indexing", done, 150) for done in (0, 50, 100)]
    assert contents(path) == before


def test_the_command_builds_it(table, path):
    cli("index", path, "body", "--kind", "full-text", "--option", "full-text.tokenizer=jieba")
    assert tokenizers(table, path) == ["jieba"]
    assert "covers 100 rows (100%); full-text.tokenizer=jieba" in cli("info", path).stdout
    cli("check", path)


def test_a_partitioned_table_on_s3_that_grew_by_small_commits(minio):
    uri = minio.new_uri()
    table = lakesift.create(uri, notes(range(30)), partition_by=["part"], storage=minio.storage)
    table.create_index("body", "full-text", options=JIEBA)
    for first in range(30, 150, 30):
        table.append(notes(range(first, first + 30)))
        table.refresh_indexes()
    assert text_index(table)["files"] == 15
    table.delete("id = 4")
    table.compact(purge=True)
    table.expire(older_than=datetime.timedelta(0))
    files = [TextFile(minio.get(f"{uri}/{n}")) for n in minio.objects(uri) if "full-text" in n]
    assert [file.tokenizer["tokenizer"] for file in files] == ["jieba"] * 3
    assert (hits(files, "note"), hits(files, token(4))) == (134, 0)
    assert table.check().to_dict()["problems"] == []

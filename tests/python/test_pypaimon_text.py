"""pypaimon and lakesift search and extend each other's full-text indexes."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import lakesift
import plain_values
from interop import DATA_EVOLUTION
from support import EVERY
from text_indexes import JIEBA, SHARD_ROWS, WORDS, hits, notes, text_files, text_index, token

ROWS = 600
CHINESE = ["数据", "搜索", "向量", "索引", "北京", "大学", "天气", "很好", "我们", "喜欢", "音乐"]
QUERY = [0.5, -1.0, 0.25, 1.0]
# As lakesift and the peer take them.
FILTERS = [(None, None), ("id < 250", ["id", "<", [250]]), ("part = 1", ["part", "=", [1]])]


def in_chinese(rows):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(CHINESE, rng.integers(2, 40))) for _ in range(len(rows))]
    return rows.set_column(2, "body", pa.array(texts))


class Shared:
    def __init__(self, peer, folder):
        self.path = folder / "db.db" / "t"
        self.ask = partial(peer.ask, path=str(self.path))
        self.text = " ".join(WORDS[:6])

    def ours(self, *query, **arguments):
        found = lakesift.open(self.path).search(*query, select=["_ROW_ID"], **arguments)
        return dict(zip(found["_ROW_ID"].to_pylist(), found["_score"].to_pylist(), strict=True))

    def assert_same_text_search(self, text, k, where=None, predicate=None):
        theirs = self.ask(command="search_text", column="body", text=text, k=k, where=predicate)
        ours = self.ours(text=text, k=k, where=where)
        assert ours == pytest.approx(dict(theirs), rel=1e-5)
        return ours


@pytest.fixture(scope="module", params=["one file", "shards", "partitioned", "jieba"])
def indexed(request, peer, tmp_path_factory):
    shared, rows = Shared(peer, tmp_path_factory.mktemp("lake")), notes(range(ROWS))
    if request.param == "jieba":
        rows, shared.text = in_chinese(rows), "我们喜欢北京的天气"
    partition_by = ["part"] if request.param == "partitioned" else []
    table = lakesift.create(shared.path, rows, partition_by=partition_by)
    table.delete("id % 17 = 0")
    options = {"shards": {SHARD_ROWS: 200}, "jieba": JIEBA}.get(request.param)
    table.create_index("body", "full-text", options=options)
    table.create_index("v", options={"ivf-flat.nlist": 1})
    # pypaimon's vector route finds nothing under a filter that no index answers.
    for column in {"id", "part"} - {*partition_by}:
        table.create_index(column)
    table.delete("id % 19 = 0")
    return shared


@pytest.mark.parametrize(("where", "predicate"), FILTERS)
def test_pypaimon_gives_our_rows_and_scores_for_text(indexed, where, predicate):
    assert len(indexed.assert_same_text_search(indexed.text, 10, where, predicate)) == 10
    assert len(indexed.assert_same_text_search(indexed.text, ROWS, where, predicate)) > 50


@pytest.mark.parametrize(("where", "predicate"), FILTERS)
@pytest.mark.parametrize("ranker", ["rrf", "mrr", "weighted_score"])
def test_pypaimon_gives_our_rows_and_scores_for_hybrid(indexed, ranker, where, predicate):
    for weights in ([1, 1], [0.7, 2.5]):
        asked = {"text": indexed.text, "k": 10, "weights": weights}
        theirs = indexed.ask(
            command="search_hybrid", query=QUERY, ranker=ranker, where=predicate, **asked
        )
        ours = indexed.ours(QUERY, fusion=ranker, where=where, exact=True, **asked)
        assert len(ours) == 10
        assert ours == pytest.approx(dict(theirs), rel=1e-4, abs=1e-5)


def by_pypaimon(peer, folder, rows, options):
    shared = Shared(peer, folder)
    columns = {
        "id": "BIGINT",
        "part": "INT",
        "body": "STRING",
        "v": {"type": "ARRAY", "element": "FLOAT"},
    }
    settings = DATA_EVOLUTION | {"deletion-vectors.modifiable": "true"}
    shared.ask(command="create", columns=columns, partition_by=[], options=settings)
    shared.ask(command="append", rows=plain_values.from_table(rows))
    shared.ask(command="index", column="body", kind="full-text", options=options)
    return shared


@pytest.mark.parametrize("options", [{}, JIEBA | {"full-text.stem": "true"}])
def test_our_entries_are_pypaimons(peer, tmp_path, options):
    # The last shard has only NULLs.
    rows, options = notes([*range(100), 109, 119]), options | {SHARD_ROWS: "50"}
    theirs, ours = by_pypaimon(peer, tmp_path / "a", rows, options), Shared(peer, tmp_path / "b")
    lakesift.create(ours.path, rows).create_index("body", "full-text", options=options)
    assert len(ours.ask(command="index_entries")) == 3
    assert ours.ask(command="index_entries") == theirs.ask(command="index_entries")
    search = {"command": "search_text", "column": "body", "text": ours.text, "k": 200}
    assert ours.ask(**search) == theirs.ask(**search) != []


@pytest.mark.filterwarnings("ignore:turning on deletion vectors")
def test_we_search_extend_and_erase_pypaimons_index(peer, tmp_path):
    options = {"full-text.tokenizer": "whitespace", "full-text.stop-words": "w0x"}
    shared = by_pypaimon(peer, tmp_path, notes(range(200)), options)
    assert len(shared.assert_same_text_search(shared.text, 200)) > 50
    table = lakesift.open(shared.path)
    table.append(notes(range(200, 400)))
    table.refresh_indexes()
    first, second = text_files(table, shared.path)
    assert first.tokenizer == second.tokenizer
    assert max(shared.assert_same_text_search(shared.text, 400)) > 350
    table.delete("id = 3")
    table.compact(purge=True)
    files = text_files(table, shared.path)
    assert all(file.tokenizer == first.tokenizer for file in files)
    assert (hits(files, token(3)), hits(files, token(4))) == (0, 1)
    assert len(shared.assert_same_text_search("note", EVERY // 100)) == 359
    assert table.check().to_dict()["problems"] == []


def test_files_of_two_tokenizers_get_that_of_most_rows(peer, tmp_path):
    shared = by_pypaimon(peer, tmp_path, notes(range(20)), {})
    shared.ask(command="append", rows=plain_values.from_table(notes(range(20, 100))))
    shared.ask(command="index", column="body", kind="full-text", options=JIEBA)
    table = lakesift.open(shared.path)
    with pytest.warns(UserWarning, match="other options in 20 rows"):
        table.refresh_indexes()
    assert [file.tokenizer["tokenizer"] for file in text_files(table, shared.path)] == ["jieba"] * 2
    assert text_index(table)["coverage"] == 1


def test_a_purge_takes_the_words_of_a_partition_that_pypaimon_emptied(peer, tmp_path):
    shared = Shared(peer, tmp_path)
    table = lakesift.create(shared.path, notes(range(90)), partition_by=["part"])
    table.create_index("body", "full-text")
    shared.ask(command="truncate_partition", key="part", value=1)
    table.compact(purge=True)
    files = text_files(table, shared.path)
    assert (hits(files, token(1)), hits(files, "note")) == (0, 54)

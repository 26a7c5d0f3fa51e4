"""The LangChain store, beyond LangChain's own tests and its filters."""

import datetime as dt
from concurrent.futures import ThreadPoolExecutor

import langsmith
import numpy as np
import pyarrow as pa
import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.indexing import InMemoryRecordManager, index

import lakesift
from lakesift.langchain import LakesiftVectorStore
from support import run_python

POINTS = {
    "rain jacket": [1.0, 0.0],
    "rain coat": [0.99, 0.05],
    "umbrella": [1.5, 1.5],
    "error E1234": [0.0, 0.5],
    "sun hat": [-2.0, 0.1],
}
TEXTS = list(POINTS)
QUERY = [1.0, 0.01]


class Points(Embeddings):
    def embed_documents(self, texts):
        return [POINTS.get(text, QUERY) for text in texts]

    def embed_query(self, text):
        return QUERY


def filled(path, **options):
    metadatas = [{"n": n} for n in range(len(TEXTS))]
    ids = list("abcde")
    return LakesiftVectorStore.from_texts(TEXTS, Points(), metadatas, ids=ids, path=path, **options)


def ids(documents):
    return "".join(document.id for document in documents)


@pytest.fixture
def store(tmp_path):
    return filled(tmp_path / "t")


@pytest.fixture(autouse=True)
def no_tracing():
    """Whatever the environment says, a retriever's runs are sent nowhere."""
    with langsmith.tracing_context(enabled=False):
        yield


def test_nothing_is_written_before_the_first_add_which_other_stores_then_see(tmp_path):
    early = LakesiftVectorStore(tmp_path / "t", Points())
    assert early.add_texts([]) == early.max_marginal_relevance_search("q") == []
    with pytest.raises(lakesift.NotFound, match="the first add creates it"):
        early.table.count()
    assert not list(tmp_path.iterdir())
    filled(tmp_path / "t")
    assert ids(early.similarity_search("q", 2)) == "ab"


def test_stores_that_race_to_create_the_table_lose_nothing(tmp_path):
    def add(id_):
        LakesiftVectorStore(tmp_path / "t", Points()).add_texts(["x", "y"], ids=[id_, "same"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, "abcd"))
    stored = lakesift.open(tmp_path / "t").scan().read_all()["id"].to_pylist()
    assert sorted(stored) == [*"abcd", "same"]


def test_ids_are_given_kept_or_generated_and_the_last_of_one_id_wins(store):
    documents = [Document("1", id="x"), Document("2", id="a"), Document("3"), Document("4")]
    added = store.add_documents(documents, ids=["y", None, None, "y"])
    assert [added[0], added[1], added[3]] == ["y", "a", "y"]
    wanted = ["y", "x", added[2], "a", "y"]
    assert [document.page_content for document in store.get_by_ids(wanted)] == ["4", "3", "2"]
    assert store.table.count() == len(TEXTS) + 2
    assert store.add_documents(documents[:1], ids=None) == ["x"]


def test_documents_with_empty_ids_are_all_kept(store):
    added = store.add_documents([Document("1", id=""), Document("2")], ids=[None, ""])
    assert [document.page_content for document in store.get_by_ids(added)] == ["1", "2"]


def test_numpys_numbers_are_stored_and_compared_as_pythons(store):
    given = {"n": np.int64(7), "f": [np.float32(0.5)], "b": np.bool_(True)}
    store.add_texts(["x"], [given], ids=["x"])
    [document] = store.similarity_search("q", filter={"n": {"$gte": given["n"]}, "b": given["b"]})
    assert repr(document.metadata) == repr({"n": 7, "f": [0.5], "b": True})


def test_a_store_sees_a_column_that_was_added_after_it_opened(store, tmp_path):
    store.table.add_column("tenant", "STRING")
    LakesiftVectorStore(tmp_path / "t", Points()).add_texts(["x"], [{"tenant": "acme"}], ids=["x"])
    store.delete(filter={"tenant": {"$ne": "acme"}})
    assert store.similarity_search("q") == [Document("x", id="x", metadata={"tenant": "acme"})]


def test_nested_metadata_and_any_text_round_trip(store):
    metadata = {"z": {"b": [1, 1.0, "1", True, None, {}], "a": []}, "text": 2**70, "e": "é\0\"'"}
    [id_] = store.add_texts(iter(["\0 '😀"]), [metadata], ids=["' OR TRUE --"])
    [document] = store.get_by_ids([id_])
    assert (document.page_content, repr(document.metadata)) == ("\0 '😀", repr(metadata))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "ab"}, "texts must be a list, not str"),
        ({"ids": "ab"}, "ids must be a list, not str"),
        ({"ids": ["a"]}, "1 ids for 2 documents"),
        ({"metadatas": [{}]}, "1 metadatas for 2 documents"),
        ({"metadatas": [{}, {"x": float("nan")}]}, "document 'b' is not JSON"),
        ({"metadatas": [{}, {"x": dt.date.min}]}, "document 'b' is not JSON.*date"),
        ({"metadatas": [{}, {"x": [{1: 2}]}]}, "the key 1 must be a str"),
        ({"metadatas": [{}, {"x": 10**400}]}, "too large"),
        ({"metadatas": [{}, {"x": "\ud800"}]}, "metadata"),
    ],
)
def test_a_bad_add_changes_nothing(store, arguments, message):
    before = store.table.snapshot_id
    with pytest.raises(lakesift.InvalidArgument, match=message):
        store.add_texts(**{"texts": ["x", "y"], "ids": ["a", "b"]} | arguments)
    assert store.table.snapshot_id == before


def test_delete_takes_ids_a_filter_or_both_and_never_everything_by_default(store):
    for arguments in ({}, {"filter": {}}, {"ids": "ab"}):
        with pytest.raises(lakesift.InvalidArgument, match="ids"):
            store.delete(**arguments)
    store.delete([])
    store.delete(["a", "b"], filter={"n": {"$gt": 0}})
    store.delete(filter={"n": 4})
    assert ids(store.get_by_ids(list("abcde"))) == "acd"


@pytest.mark.parametrize("metric", [None, "l2", "inner_product"])
async def test_scores_and_relevance(tmp_path, metric):
    filled(tmp_path / "t", metric=metric)
    store, points = LakesiftVectorStore(tmp_path / "t", Points()), np.array([*POINTS.values()])
    scores = {
        None: points @ QUERY / np.linalg.norm(points, axis=1) / np.linalg.norm(QUERY),
        "l2": 1 / (1 + ((points - QUERY) ** 2).sum(axis=1)),
        "inner_product": points @ QUERY,
    }[metric]
    order = np.argsort(-scores)
    for scored, values in [
        (store.similarity_search_with_score("q", 5), scores),
        (store.similarity_search_with_score_by_vector(QUERY, 5), scores),
        (store.similarity_search_with_relevance_scores("q", 5), scores.clip(0, 1)),
        (await store.asimilarity_search_with_relevance_scores("q", 5), scores.clip(0, 1)),
    ]:
        assert [document.page_content for document, _ in scored] == [TEXTS[n] for n in order]
        assert [score for _, score in scored] == pytest.approx(values[order], abs=1e-6)


@pytest.mark.parametrize(
    ("search_type", "arguments", "expected"),
    [
        ("similarity", {"k": 2, "filter": {"n": {"$gte": 1}}}, "bc"),
        ("similarity", {"filter": {"n": {"$lt": 3}}, "where": "id = 'a' OR id > 'b' -- x"}, "ac"),
        ("similarity", {"filter": {"n": 1}, "where": "id <> ?", "params": ["a"]}, "b"),
        ("similarity", {"k": 2, "offset": 1, "exact": True}, "bc"),
        ("similarity_score_threshold", {"score_threshold": 0.7}, "abc"),
        ("mmr", {"k": 2, "lambda_mult": 1.0, "mode": "vector"}, "ab"),
        ("mmr", {"k": 2, "lambda_mult": 0.1}, "ae"),
        ("mmr", {"k": 2, "lambda_mult": 0.1, "fetch_k": 3}, "ac"),
        ("mmr", {"k": 2, "lambda_mult": 0.1, "filter": {"n": {"$ne": 4}}}, "ad"),
    ],
)
async def test_retrievers(store, search_type, arguments, expected):
    retriever = store.as_retriever(search_type=search_type, search_kwargs=arguments)
    assert ids(retriever.invoke("q")) == ids(await retriever.ainvoke("q")) == expected


@pytest.mark.parametrize("indexed", [False, True])
def test_keyword_and_hybrid_searches(store, indexed):
    if indexed:
        store.table.create_index("text", "full-text")
    assert ids(store.similarity_search("e1234", mode="keyword")) == "d"
    assert ids(store.similarity_search("rain", 1, {"n": {"$gt": 0}}, mode="keyword")) == "b"
    assert store.similarity_search("", mode="keyword") == []
    scored = store.similarity_search_with_score("E1234", 3, {"n": {"$ne": 0}}, mode="hybrid")
    assert ids(document for document, _ in scored) == "dbc"
    assert [score for _, score in scored] == pytest.approx([1 / 61 + 1 / 63, 1 / 61, 1 / 62])
    options = {"k": 1, "mode": "hybrid", "fusion": "mrr", "weights": (1, 2)}
    assert ids(store.as_retriever(search_kwargs=options).invoke("hat")) == "e"
    with pytest.raises(lakesift.InvalidArgument, match="only mode='vector' has relevance"):
        store.similarity_search_with_relevance_scores("rain", mode="keyword")
    with pytest.raises(lakesift.InvalidArgument, match="only mode='vector' has maximal"):
        store.max_marginal_relevance_search("rain", mode="hybrid")
    with pytest.raises(lakesift.InvalidArgument, match="mode must be"):
        store.similarity_search("rain", mode="fts")


def test_langchains_indexing_keeps_the_store_in_step(tmp_path):
    store, records = LakesiftVectorStore(tmp_path / "t", Points()), InMemoryRecordManager("test")
    for texts in (TEXTS[:3], TEXTS[1:]):
        index(map(Document, texts), records, store, cleanup="full", key_encoder="sha256")
        assert {document.page_content for document in store.similarity_search("q", 9)} == {*texts}


@pytest.fixture
def products(tmp_path):
    """A partitioned table that was not made for LangChain."""
    rows = {
        "sku": range(5),
        "the title": TEXTS,
        "shop": list("xxyyy"),
        "price": [5.0, None, 7.0, 8.0, 9.0],
        "photo": [b"jpeg"] * 5,
        "v": list(POINTS.values()),
        "other v": [[0.5] * 3] * 5,
    }
    return lakesift.create(tmp_path / "t", pa.table(rows), partition_by=["shop"], vector_column="v")


NAMES = {"id_column": "sku", "text_column": "the title", "vector_column": "v"}


def test_an_existing_tables_columns_are_the_metadata(products):
    store = LakesiftVectorStore(products, Points(), **NAMES)
    assert store.similarity_search("q", 2) == [
        Document("rain jacket", id="0", metadata={"shop": "x", "price": 5.0}),
        Document("rain coat", id="1", metadata={"shop": "x"}),
    ]
    store.add_texts(["new", "newer"], [{"shop": "y", "price": 1}, {"shop": "z"}], ids=["0", "7"])
    store.delete(["3", "04", "four"])
    assert ids(store.similarity_search("q", 9, {"shop": "y", "price": {"$lt": 9}})) == "02"
    assert ids(store.get_by_ids(["7", "4", "3", "x", "9" * 30])) == "74"
    with pytest.raises(lakesift.InvalidArgument, match="holds integers"):
        store.add_texts(["no id"])
    with pytest.raises(lakesift.InvalidArgument, match="no column for the metadata .'colour'."):
        store.add_texts(["x"], [{"shop": "x", "colour": "red"}], ids=["8"])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"id_column": "id"}, "no column 'id': set id_column to one of .'sku'"),
        ({"id_column": "price"}, "must hold text or integers"),
        ({"text_column": "photo"}, "must hold text"),
        ({"metadata_column": "price"}, "must hold JSON text, a ROW or a MAP"),
        ({"metadata_column": "sku"}, "must all differ"),
    ],
)
def test_columns_that_do_not_fit_are_refused(products, names, message):
    with pytest.raises(lakesift.InvalidArgument, match=message):
        LakesiftVectorStore(products, Points(), **NAMES | names)


def test_without_langchain_only_this_module_fails_and_says_what_to_install():
    script = """
        import sys
        sys.modules["langchain_core"] = None
        import lakesift
        try:
            import lakesift.langchain
        except ImportError as error:
            print(error)
    """
    assert "pip install 'lakesift[langchain]'" in run_python(script)

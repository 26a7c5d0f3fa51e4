"""The LangChain store's metadata filters, against a model in plain Python."""

import datetime as dt
import json
import operator
import random

import pyarrow as pa
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

import lakesift
from lakesift.langchain import LakesiftVectorStore

EMBEDDING = DeterministicFakeEmbedding(size=4)
KEYS = ["k", "K", "a.b", "a", "it's", 'say "x"', "$.k", "$ref", "?", "{}", "", "é\0", "id", "0"]
KEYS += ["k') OR TRUE --", "metadata"]
NUMBERS = [0, -0.0, 1, 1.0, -1, 1.5, 0.1, 1e-7, 10, 1e300, 2**53 - 1, 2**53, 2**53 + 1, 2**63]
NUMBERS += [2**63 + 1, -(2**63) - 1, -(2**63) - 2, 10**30, 10**30 + 1]
WORDS = ["1", "1.0", "true", "null", "", "a", "A", "b", '"a"', "a\\", "\n\x1f\x7f", "é", "😀", "?"]
WORDS += ["' OR '1' = '1", "\uffff", "/", "NaN"]
SCALARS = [*NUMBERS, *WORDS, True, False, None]
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def json_type(value):
    return float if type(value) is int else type(value)


def holds(stored, name, operand):
    if name in ("$ne", "$nin"):
        return not holds(stored, {"$ne": "$eq", "$nin": "$in"}[name], operand)
    if name == "$in":
        return any(holds(stored, "$eq", value) for value in operand)
    compare = ORDERINGS.get(name, operator.eq)
    return json_type(stored) is json_type(operand) and compare(stored, operand)


def passes(metadata, filter):
    def entry(key, value):
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(passes(metadata, part) for part in value)
        tests = value if isinstance(value, dict) else {"$eq": value}
        return all(holds(metadata.get(key), *test) for test in tests.items())

    return all(entry(*item) for item in filter.items())


def random_filter(rng, depth=2):
    if depth and rng.random() < 0.4:
        parts = [random_filter(rng, depth - 1) for _ in range(rng.randrange(4))]
        return {rng.choice(["$and", "$or"]): parts}
    operands = dict.fromkeys(ORDERINGS, NUMBERS + WORDS) | {"$eq": SCALARS, "$ne": SCALARS}
    tests = [(name, rng.choice(values)) for name, values in operands.items()]
    tests += [(name, rng.sample(SCALARS, rng.randrange(12))) for name in ("$in", "$nin")]
    keys = rng.sample(KEYS, rng.choice([1, 1, 2]))
    return {key: dict(rng.sample(tests, rng.choice([1, 1, 2]))) for key in keys}


def found(store, filter, k=1000):
    return [document.id for document in store.similarity_search("query", k, filter)]


@pytest.fixture(scope="module", params=["local", "on S3"])
def mixed(request, tmp_path_factory):
    """A store that grew by small commits, and each id's metadata, nearest to "query" first."""
    if request.param == "local":
        store = LakesiftVectorStore(tmp_path_factory.mktemp("mixed") / "t", EMBEDDING)
    else:
        minio = request.getfixturevalue("minio")
        store = LakesiftVectorStore(minio.new_uri(), EMBEDDING, storage=minio.storage)
    rng, values = random.Random(1), [*SCALARS, [1], ["a"], {"b": 1}, 10**40, -(10**40)]
    metadatas = [{"k": value} for value in values]
    metadatas += [{key: rng.choice(values) for key in rng.sample(KEYS, 10)} for _ in range(150)]
    ids = [str(number) for number in range(len(metadatas))]
    store.add_texts(ids[:20], [{"k": "replaced"}] * 20, ids=ids[:20])
    for part in (slice(start, start + 40) for start in range(0, len(ids), 40)):
        store.add_texts(ids[part], metadatas[part], ids=ids[part])
    return store, {id_: metadatas[int(id_)] for id_ in found(store, None)}


def expected(metadatas, filter):
    return [id_ for id_, metadata in metadatas.items() if passes(metadata, filter)]


def test_metadata_comes_back_as_it_was_given(mixed):
    store, metadatas = mixed
    assert len(metadatas) > 150
    stored = {document.id: document.metadata for document in store.get_by_ids(list(metadatas))}
    assert repr(stored) == repr(metadatas)


def test_each_operator_on_each_value(mixed):
    store, metadatas = mixed
    filters = [{"k": value} for value in SCALARS] + [{"k": {"$ne": value}} for value in SCALARS]
    filters += [{"k": {name: value}} for name in ORDERINGS for value in NUMBERS + WORDS]
    for filter in filters:
        assert found(store, filter) == expected(metadatas, filter), filter


def test_random_filters_come_before_top_k(mixed):
    store, metadatas = mixed
    rng, sizes = random.Random(2), set()
    for filter in (random_filter(rng) for _ in range(150)):
        passing = expected(metadatas, filter)
        assert found(store, filter) == passing, filter
        assert found(store, filter, 3) == passing[:3], filter
        sizes.add(len(passing))
    assert len(sizes) > 30


def test_keys_and_values_never_reach_the_sql(mixed, monkeypatch):
    store, _ = mixed
    seen, search = set(), lakesift.Table.search

    def spy(table, *args, where, **options):
        seen.add(where)
        return search(table, *args, where=where, **options)

    monkeypatch.setattr(lakesift.Table, "search", spy)
    for key, word in zip(KEYS, WORDS, strict=False):
        found(store, {key: {"$eq": word, "$gt": word, "$nin": [word, len(word)]}})
    assert len(seen) == 1


def test_json_that_another_writer_spelled(tmp_path):
    spellings = ['{"n": 1.50, "s": "\\u00e9\\/"}', '{ "n" : 15e-1 }', '{"n": "1.5"}', "null", None]
    rows = {"id": range(5), "text": [""] * 5, "metadata": spellings, "embedding": [[1.0] * 4] * 5}
    store = LakesiftVectorStore(lakesift.create(tmp_path / "t", pa.table(rows)), EMBEDDING)
    assert found(store, {"n": 1.5}) == ["0", "1"]
    assert found(store, {"s": "é/"}) == ["0"]
    assert found(store, {"n": None}) == ["3", "4"]


@pytest.mark.parametrize("shape", ["columns", "row", "map", "json", "columns added later"])
def test_every_shape_of_table_filters_alike(tmp_path, shape):
    fields = {'a "b".c': pa.int64(), "n": pa.int64()}
    columns = {
        "columns": fields,
        "row": {"metadata": pa.struct(fields)},
        "map": {"metadata": pa.map_(pa.string(), pa.int64())},
    }.get(shape, {"metadata": pa.string()})
    base = {"id": pa.string(), "text": pa.string(), "embedding": pa.list_(pa.float32(), 4)}
    table = lakesift.create(tmp_path / "t", pa.schema(base | columns))
    metadatas = {str(n): dict.fromkeys(list(fields)[: n % 3], n % 4) for n in range(24)}
    for ids in (list(metadatas)[:12], list(metadatas)[12:]):
        store = LakesiftVectorStore(table, EMBEDDING)
        store.add_texts(ids, [metadatas[id_] for id_ in ids], ids=ids)
        if shape == "columns added later" and "n" not in table.schema.names:
            table.add_column("n", pa.int64())
    assert {d.id: d.metadata for d in store.get_by_ids(list(metadatas))} == metadatas
    tests = [2, None, {"$ne": 2}, {"$ne": None}, {"$gte": 1.5}, {"$in": [0, None]}, {"$in": []}]
    tests += [{"$nin": [1, 3]}, {"$nin": [1, None]}, {"$nin": []}]
    for filter in ({key: test} for key in (*fields, "N", "absent") for test in tests):
        assert sorted(found(store, filter)) == sorted(expected(metadatas, filter)), filter


def test_a_column_compares_by_its_own_type(tmp_path):
    days = [dt.date(2024, 1, day) for day in (1, 2)]
    rows = {"id": ["a", "b"], "text": ["", ""], "day": days, "metadata": [json.dumps({})] * 2}
    table = lakesift.create(tmp_path / "t", rows | {"embedding": [[1.0] * 4] * 2})
    store = LakesiftVectorStore(table, EMBEDDING)
    assert found(store, {"day": {"$gt": days[0]}}) == found(store, {"day": "2024-01-02"}) == ["b"]
    with pytest.raises(lakesift.InvalidArgument, match='cannot compare column "day"'):
        found(store, {"day": True})


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        ("k = 1", "a filter must be a dict .SQL goes in where., not str"),
        ({1: 1}, "key must be a str, not int"),
        ({"k": {"$like": "a"}}, "unknown operator '.like'"),
        ({"a": {"b": 1}}, "unknown operator 'b'"),
        ({"k": {}}, "has no operator"),
        ({"$gt": 1}, "goes under a key"),
        ({"$and": {"k": 1}}, "must be a list of filters"),
        ({"$or": ["k"]}, "must be a dict"),
        ({"k": [1, 2]}, "in takes a list"),
        ({"k": {"$in": "ab"}}, "must be a list, not str"),
        ({"k": {"$gt": None}}, "must be a number or a str"),
        ({"k": {"$lt": True}}, "must be a number or a str"),
        ({"k": float("nan")}, "not nan"),
        ({"k": 10**40}, "up to 37 digits"),
        ({"k": {"$nin": [b"a"]}}, "not b'a'"),
    ],
)
def test_a_bad_filter_is_refused_and_deletes_nothing(mixed, filter, message):
    store, metadatas = mixed
    with pytest.raises(lakesift.InvalidArgument, match=message):
        found(store, filter)
    with pytest.raises(lakesift.InvalidArgument, match=message):
        store.delete(filter=filter)
    assert store.table.count() == len(metadatas)

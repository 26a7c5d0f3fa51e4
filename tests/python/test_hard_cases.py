"""Kinds of fault that users have met in other vector search engines.

Each search runs with and without scalar indexes, by default settings and with the vector index
forced, and on a cold cache and a warm one, between which the filter may change its way.
"""

import multiprocessing
import shutil
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import HANG, contents, ids

VECTORS = pa.list_(pa.float32())
SHARDS = {"global-index.row-count-per-shard": 250, "ivf-flat.nlist": 16}


def rows(count=None, first=0, **columns):
    """Rows with consecutive ids, and unless `v` is given the vector [id, 0]."""
    numbers = range(first, first + (count or len(next(iter(columns.values())))))
    vectors = columns.pop("v", [[number, 0] for number in numbers])
    return pa.table({"id": pa.array(numbers), "v": pa.array(vectors, VECTORS), **columns})


class Variant:
    def __init__(self, path, scalar_index, options):
        self.path, self.scalar_index, self.options = path, scalar_index, options

    def create(self, data, metric="l2", shards=None):
        self.table = lakesift.create(self.path, data, metric=metric)
        self.table.create_index("v", "ivf-flat", options=shards)
        for column in data.column_names:
            if self.scalar_index and column != "v":
                self.table.create_index(column, self.scalar_index)

    def create_line(self):
        self.create(rows(tag=["a"] * 1000), shards=SHARDS)

    def search(self, where=None, k=10, query=(0, 0)):
        cold, warm = (self.table.search(query, k, where=where, **self.options) for _ in range(2))
        assert (cold["id"], cold["_score"]) == (warm["id"], warm["_score"])
        return cold

    def ids(self, where=None, k=10, query=(0, 0)):
        return ids(self.search(where, k, query))


@pytest.fixture(params=[{}, {"nprobe": 1}], ids=["default", "forced"])
def options(request):
    return request.param


@pytest.fixture(params=[None, "btree", "bitmap"])
def case(request, options, tmp_path):
    return Variant(tmp_path / "t", request.param, options)


@pytest.fixture(scope="module", params=[None, "btree", "bitmap"])
def built_line(request, tmp_path_factory):
    built = Variant(tmp_path_factory.mktemp("line") / "t", request.param, {})
    built.create_line()
    return built


@pytest.fixture
def line(built_line, options, tmp_path):
    """A copy of the table of 1,000 rows on a line, in four shards of 16 lists."""
    copy = Variant(tmp_path / "t", built_line.scalar_index, options)
    copy.table = lakesift.open(shutil.copytree(built_line.path, copy.path))
    return copy


def test_the_search_does_not_end_before_any_match(line):
    assert line.ids("id >= 990", 3) == [990, 991, 992]


def test_padding_does_not_leak_out(line):
    assert line.ids("id IN (99, 199)", 3) == [99, 199]


def test_spelling_does_not_change_the_result(line):
    assert line.ids("id BETWEEN 500 AND 599", 3) == [500, 501, 502]
    assert line.ids(f"id IN {tuple(range(500, 600))}", 3) == [500, 501, 502]


def test_an_indexs_candidates_are_not_taken_for_matches(case):
    case.create(rows(colour=["red", "dark blue"], v=[[0, 0], [5, 0]]))
    assert case.ids("colour LIKE '%blue%'", 1) == [1]


def test_no_path_forgets_the_filter(line):
    line.table.append(rows(first=1000, v=[[0.5, 0]], tag=["a"]))
    assert line.ids("id BETWEEN 300 AND 999", 1) == [300]


def test_appended_rows_are_visible(line):
    line.ids()
    line.table.append(rows(first=1000, v=[[-0.5, 0]], tag=["a"]))
    assert line.ids(k=2) == [0, 1000]


def test_scores_stay_with_their_rows(line):
    line.table.delete("id = 1")
    found = line.search("id <> 2", 3)
    assert ids(found) == [0, 3, 4]
    assert found["_score"].to_pylist() == pytest.approx([1, 1 / 10, 1 / 17])


def test_no_cache_outlives_the_table(line):
    old = line.table
    assert line.ids("id < 9", 1) == [0]
    shutil.rmtree(line.path)
    line.create(rows(first=5, v=[[1, 0]]))
    assert line.ids() == line.ids("id < 9") == ids(old.search([0, 0], **line.options)) == [5]


def test_index_and_raw_rows_use_one_metric(case):
    case.create(rows(v=[[1, 1]]), metric="inner_product")
    case.table.append(rows(first=1, v=[[0, 5]]))
    assert case.search(query=[0, 1]).to_pydict() == {"id": [1, 0], "_score": [5, 1]}


def test_undefined_distances_do_not_rank_first(case):
    case.create(rows(v=[[0, 0], [1, 1], None]), metric="cosine")
    found = case.search(k=3, query=[1, 0]).to_pydict()
    assert found == {"id": [1, 0], "_score": [pytest.approx(0.5**0.5), 0]}


def test_memory_is_not_sized_by_k(case):
    case.create(rows(3))
    assert case.ids(k=2**63 - 1) == [0, 1, 2]
    with pytest.raises(lakesift.InvalidArgument, match="k must be at least 1"):
        case.ids(k=-1)


def test_the_dimension_is_checked_when_nothing_matches(line):
    with pytest.raises(lakesift.InvalidArgument, match='3 dimensions, but column "v" has 2'):
        line.ids("id < 0", query=[1, 2, 3])


def test_not_is_no_bitmap_complement(case):
    case.create(rows(x=[None, 3, 8]))
    assert case.ids("NOT (x = 3)") == [2]
    assert case.ids("x <> 4 OR x < 4") == [1, 2]


@pytest.fixture(scope="module")
def widened(peer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("widened") / "db.db"
    for name in ("indexed", "bare"):
        path = str(folder / name)
        lakesift.create(path, rows(x=pa.array(np.arange(300) % 100, pa.int32())))
        lakesift.open(path).create_index("v")
        if name == "indexed":
            peer.ask(command="index", path=path, column="x", kind="btree", options={})
        peer.ask(command="retype_column", path=path, column="x", kind="BIGINT")
    return folder


@pytest.mark.parametrize("name", ["indexed", "bare"])
def test_an_index_does_not_outlive_its_columns_type(widened, name, options):
    table = lakesift.open(widened / name)
    assert table.schema.field("x").type == pa.int64()
    assert ids(table.search([0, 0], where="x = 3", **options)) == [3, 103, 203]
    set_aside = table.explain([0, 0], where="x = 3").to_dict()["indexes_set_aside"]
    assert any("became BIGINT" in reason for reason in set_aside) == (name == "indexed")


def test_statistics_do_not_hide_nan(case):
    case.create(rows(f=[2.5, float("nan")]))
    assert case.ids("f <> 2.5") == [1]


def test_the_empty_string_is_not_null(case):
    case.create(rows(s=["", None, "a"]))
    assert [case.ids(where) for where in ("s = ''", "s IS NULL", "s < 'a'")] == [[0], [1], [0]]


def test_a_quoted_name_is_not_a_string(case):
    case.create(rows(userId=["x", "y"]))
    assert case.ids("\"userId\" = 'y'") == [1]
    with pytest.raises(lakesift.InvalidArgument, match="nope"):
        case.ids("\"nope\" = 'y'")


def test_a_literal_does_not_wrap_round(case):
    case.create(rows(t=pa.array([-56, 100], pa.int8())))
    assert [case.ids(f"t {test}") for test in ("= 200", "< 200", "> 99.5")] == [[], [0, 1], [1]]


def test_a_long_predicate_does_not_overflow_the_stack(line):
    assert line.ids(" OR ".join(f"id = {n}" for n in range(500, 5500)), 3) == [500, 501, 502]
    assert line.ids(f"id IN {tuple(range(500, 100_500))}", 3) == [500, 501, 502]


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_does_not_hang(line):
    assert line.ids("id < 900", 1) == [0]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(line.ids("id < 900", 1) != [0])
    )
    child.start()
    child.join(HANG)
    child.kill()
    assert child.exitcode == 0


def import_file(case, file):
    case.table = lakesift.create(case.path, file)
    case.table.create_index("v")
    if case.scalar_index:
        case.table.create_index("id", case.scalar_index)


@pytest.mark.parametrize(
    "container",
    [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float16())],
    ids=str,
)
def test_every_container_of_vectors_is_accepted(case, container, tmp_path):
    vectors = pa.array(list(np.array([[3, 0.5], [1, 2]], container.value_type.to_pandas_dtype())))
    pq.write_table(pa.table({"id": [0, 1], "v": vectors.cast(container)}), tmp_path / "in.parquet")
    import_file(case, tmp_path / "in.parquet")
    stored = case.table.scan().read_all()["v"]
    assert (stored.type.value_type, stored.to_pylist()) == (pa.float32(), [[3, 0.5], [1, 2]])
    assert case.ids("id >= 0") == [1, 0]


@pytest.mark.parametrize("vector", [[1.0, 2.0, 3.0], [1e300, 0.0]], ids=str)
def test_a_vector_that_does_not_fit_is_an_error_naming_its_row(vector, tmp_path):
    pq.write_table(pa.table({"v": [[1.0, 2.0], [3.0, 4.0], vector]}), tmp_path / "in.parquet")
    with pytest.raises(lakesift.InvalidArgument, match=r"in\.parquet.*row 3\b"):
        lakesift.create(tmp_path / "t", tmp_path / "in.parquet")
    assert not list(tmp_path.glob("t/snapshot/*"))


def test_vectors_as_text_are_accepted(case, tmp_path):
    file = tmp_path / "in.csv"
    file.write_text('id,v\n0,"[1, 2 ]"\n1,"{1,2}"\n2,[1. 2.]\n3,"[1E0,2]"\n')
    import_file(case, file)
    assert case.table.scan().read_all()["v"].to_pylist() == [[1, 2]] * 4
    assert case.ids("id > 0") == [1, 2, 3]
    file.write_text('id,v\n4,"[1, 2]"\n5,[1 ... 2]\n')
    with pytest.raises(lakesift.InvalidArgument, match=r"line 3\b"):
        case.table.append(file)


def test_an_import_does_not_wrap_a_value(case):
    case.create(rows(t=pa.array([1], pa.int8())))
    before = contents(case.path)
    with pytest.raises(lakesift.InvalidArgument, match="128"):
        case.table.append(rows(first=1, t=[128]))
    assert contents(case.path) == before
    assert case.ids() == [0]

"""At each documented limit a call works, and one past it is refused with the limit's name."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from support import EVERY, cli, contents, ids, line

DIMENSION = 65_536


def wide_vectors(dimension):
    return np.random.default_rng(0).random((5, dimension), np.float32)


def as_lists(vectors, folder):
    return pa.table({"id": range(len(vectors)), "v": list(vectors)})


def as_fixed_lists(vectors, folder):
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"id": range(len(vectors)), "v": column})


def as_npy(vectors, folder):
    np.save(folder / "in.npy", vectors)
    return folder / "in.npy"


def as_fvecs(vectors, folder):
    prefix = np.int32(vectors.shape[1]).tobytes()
    (folder / "in.fvecs").write_bytes(b"".join(prefix + vector.tobytes() for vector in vectors))
    return folder / "in.fvecs"


def as_csv(vectors, folder):
    rows = [f'{n},"{vector.tolist()}"' for n, vector in enumerate(vectors)]
    (folder / "in.csv").write_text("\n".join(["id,v", *rows]))
    return folder / "in.csv"


SOURCES = pytest.mark.parametrize("source", [as_lists, as_fixed_lists, as_npy, as_fvecs, as_csv])


def check_order(table, vectors, **options):
    expected = np.argsort(np.square(vectors - vectors[3]).sum(axis=1)).tolist()
    assert ids(table.search(vectors[3], **options)) == expected


@SOURCES
def test_the_largest_dimension_is_imported(source, tmp_path):
    vectors = wide_vectors(DIMENSION)
    check_order(lakesift.create(tmp_path / "t", source(vectors, tmp_path)), vectors)


@pytest.mark.parametrize("kind", ["ivf-flat", "ivf-sq", "ivf-rq"])
def test_the_largest_dimension_is_indexed(kind, tmp_path):
    vectors = wide_vectors(DIMENSION)
    table = lakesift.create(tmp_path / "t", as_lists(vectors, tmp_path))
    table.create_index("v", kind)
    check_order(table, vectors, nprobe=EVERY, indexed_only=True)
    assert table.check(queries=1).sound


@SOURCES
def test_a_larger_dimension_is_not_imported(source, tmp_path):
    with pytest.raises(lakesift.InvalidArgument, match="65,536"):
        lakesift.create(tmp_path / "t", source(wide_vectors(DIMENSION + 1), tmp_path))
    assert not (tmp_path / "t").exists()


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize(
    "wrap",
    [pa.list_, lambda inner: pa.struct({"a": inner}), lambda inner: pa.map_(pa.int8(), inner)],
    ids=["list", "row", "map"],
)
def test_a_type_is_imported_at_the_deepest_nesting_and_refused_past_it(wrap, count, tmp_path):
    def create(depth):
        kind = pa.int32()
        for _ in range(depth):
            kind = wrap(kind)
        rows = line(range(count)).append_column("deep", pa.nulls(count, kind))
        pq.write_table(rows, tmp_path / "in.parquet", store_schema=False)
        return lakesift.create(tmp_path / str(depth), tmp_path / "in.parquet")

    assert create(60).count("deep IS NULL") == count
    with pytest.raises(lakesift.InvalidArgument, match='"deep".*limit of 60'):
        create(61)
    assert not (tmp_path / "61").exists()


@pytest.mark.parametrize("name", ["schema/schema-0", "snapshot/snapshot-1"])
def test_metadata_that_nests_without_end_is_an_error(name, tmp_path):
    lakesift.create(tmp_path / "t", line([0]))
    file = tmp_path / "t" / name
    file.write_text('{"x":' + "[" * 300_000 + "]" * 300_000 + "," + file.read_text()[1:])
    assert f"{name}: its JSON is nested too deeply" in cli("info", tmp_path / "t", status=1).stderr


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "t"
    lakesift.create(path, line(range(100))).create_index("id")
    return path


def test_a_larger_dimension_is_not_searched_or_indexed(path):
    with pytest.raises(lakesift.InvalidArgument, match="65,536"):
        lakesift.open(path).search(np.zeros(DIMENSION + 1))
    with pytest.raises(lakesift.InvalidArgument, match="65,?536"):
        lakesift.open(path).create_index("v", options={"ivf-flat.dimension": DIMENSION + 1})


def long_text(size):
    return {"where": "id >= 50 AND tag <> '".ljust(size - 1, "x") + "'"}


def in_literals(count):
    return {"where": f"id IN ({','.join(map(str, range(50, 50 + 2 * count, 2)))}) OR id = 51"}


def in_parameters(count):
    return {"where": f"id IN ({','.join('?' * count)})", "params": range(50, 50 + count)}


def brackets(depth):
    return {"where": "(" * depth + "id >= 50" + ")" * depth}


def negations(depth):
    return {"where": "NOT " * depth + "id >= 50"}


def junctions(depth):
    """Nesting that cannot be flattened, and of which every level has to be evaluated."""
    levels = [f"tag <> '{n}' AND (" if n % 2 else f"id = -{n + 1} OR (" for n in range(depth)]
    return {"where": "".join(levels) + "id >= 50" + ")" * depth}


PREDICATES = pytest.mark.parametrize(
    ("spell", "limit", "name"),
    [
        (long_text, 16 << 20, "16 MiB"),
        (in_literals, 1_000_000, "1,000,000"),
        (in_parameters, 1_000_000, "1,000,000"),
        (brackets, 256, "256"),
        (negations, 256, "256"),
        (junctions, 256, "256"),
    ],
)


@PREDICATES
def test_a_predicate_works_at_its_limit_and_is_refused_past_it(path, spell, limit, name):
    table, before = lakesift.open(path), contents(path)
    assert ids(table.search([0, 0], 3, **spell(limit))) == [50, 51, 52]
    too_much = spell(limit + 1)
    for verb in (lambda **where: table.search([0, 0], **where), table.delete):
        with pytest.raises(lakesift.InvalidArgument, match=f"limit of {name}") as raised:
            verb(**too_much)
        assert len(str(raised.value)) < 300
    assert contents(path) == before


def test_a_flat_chain_is_not_nesting(path):
    where = " OR ".join(f"id = {n}" for n in range(50, 100_050))
    assert ids(lakesift.open(path).search([0, 0], 3, where=where)) == [50, 51, 52]


def test_the_deepest_predicate_fits_a_small_stack(path):
    table = lakesift.open(path)
    usual = threading.stack_size(1 << 20)
    try:
        with ThreadPoolExecutor(1) as pool:
            plan = pool.submit(table.explain, [0, 0], analyze=True, **junctions(256)).result()
    finally:
        threading.stack_size(usual)
    assert plan.to_dict()["analysis"]["rows_allowed"] == 50


def test_the_command_line_has_the_same_limits(path):
    assert cli("count", path, "--where", junctions(256)["where"]).stdout == "50\n"
    assert "limit of 256" in cli("count", path, "--where", "(" * 100_000, status=1).stderr

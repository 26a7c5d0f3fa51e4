"""The benchmark workloads as plain arrays, with their filters and exact answers."""

import gzip
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

import embeddings

Array: TypeAlias = npt.NDArray[Any]
Columns: TypeAlias = Mapping[str, Array]

K = 10
SEED = 20261225
QUERIES = 4000
ANSWERED = 1000  # The first queries, whose exact answers are kept.
UPSERT_ROWS = 100
FASHION = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Filter:
    """A comparison of one column with a constant; without a column, every row passes."""

    label: str
    column: str = ""
    op: str = ""
    value: int | str = 0

    @property
    def sql(self) -> str | None:
        return f"{self.column} {self.op} {self.value!r}" if self.column else None

    def mask(self, rows: Columns) -> Array:
        if not self.column:
            return np.ones(len(rows["id"]), bool)
        values = rows[self.column]
        if self.op == "LIKE":
            return np.asarray(np.char.find(values, str(self.value).strip("%")) >= 0)
        compare = {"=": np.equal, "<": np.less, ">=": np.greater_equal}[self.op]
        return np.asarray(compare(values, self.value))


NONE = Filter("none")
TAG = Filter("tag", "tag", "=", 0)
LIKE = Filter("like", "name", "LIKE", "%needle%")
PRICES = tuple(Filter(f"{n / 1000:g}%", "price", "<", n) for n in (100, 1000, 10_000, 50_000))
HUNDREDTH, TENTH, HALF = PRICES[1:]
BROAD = Filter("broad", "id", ">=", 10_000)


@dataclass(frozen=True)
class Growth:
    """A table's history: equal commits, with the vector index updated after every so many."""

    commits: int = 1
    index_every: int = 1
    partition_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workload:
    """`make` returns the queries, and the rows in pieces, whose ids count from 0."""

    name: str
    make: Callable[[np.random.Generator], tuple[Array, Iterable[Columns]]]
    filters: tuple[Filter, ...]
    scalar_indexes: tuple[tuple[str, str], ...] = (("tag", "bitmap"), ("price", "btree"))
    shard_rows: int | None = None  # With `nlist`, fixes a shape that engines otherwise choose.
    nlist: int | None = None
    growth: Growth = Growth()  # For a table that is `grown`. Any other is written at once.
    seed: int = SEED
    made_by_peers: bool = False  # `make` needs packages that only the peers' Python has.
    upserts: int = 0  # Its rows are those of another workload after so many upserts.


def needle(rng: np.random.Generator, rows: int = 1_000_000) -> tuple[Array, Iterable[Columns]]:
    """The shape on which Paimon measured its search on Ray: 1M x 16, one row in ten matches."""
    tag = rng.integers(0, 10, rows)
    names = np.array([f"item-{i:07d}-{'needle' if t == 0 else 'hay'}" for i, t in enumerate(tag)])
    base = rng.random((rows, 16), dtype=np.float32)
    queries = rng.random((QUERIES, 16), dtype=np.float32)
    return queries, [{"id": np.arange(rows), "tag": tag, "name": names, "embedding": base}]


def million(
    rng: np.random.Generator, pieces: int = 1, rows: int = 1_000_000
) -> tuple[Array, Iterable[Columns]]:
    """1M x 128 a piece, in 1,000 overlapping clusters of intrinsic dimension 24.

    `tag` follows the cluster, and no query is of a cluster with tag 0.
    """
    latent = 24
    centres = rng.normal(size=(1000, latent)).astype(np.float32)
    lift = rng.normal(size=(latent, 128)).astype(np.float32) / np.float32(latent**0.5)

    def draw(cluster: Array) -> Array:
        spread = rng.standard_normal((len(cluster), latent), dtype=np.float32)
        noise = rng.standard_normal((len(cluster), 128), dtype=np.float32)
        points = centres[cluster] + np.float32(0.7) * spread
        return np.asarray(points @ lift + np.float32(0.05) * noise)

    def each_piece() -> Iterator[Columns]:
        for piece in range(pieces):
            cluster = rng.integers(0, 1000, rows)
            yield {
                "id": np.arange(rows) + piece * rows,
                "tag": cluster % 10,
                "price": rng.integers(0, 100_000, rows),
                "embedding": draw(cluster),
            }

    return draw(10 * rng.integers(0, 100, QUERIES) + rng.integers(1, 10, QUERIES)), each_piece()


def fashion(rng: np.random.Generator) -> tuple[Array, Iterable[Columns]]:
    """Fashion-MNIST, 60k x 784; `tag` is the class, and no query is of class 0."""
    if not FASHION.is_dir():
        raise SystemExit(
            f"The fashion workload needs Fashion-MNIST's four .gz files in {FASHION}. Run "
            "`apt install dataset-fashion-mnist`, copy them from data/fashion of "
            "github.com/zalandoresearch/fashion-mnist, or choose others with --workload."
        )

    def read(name: str, skip: int) -> Array:
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=skip)

    base = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784).astype(np.float32)
    test = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784).astype(np.float32)
    others = np.flatnonzero(read("t10k-labels-idx1-ubyte.gz", 8) != 0)
    rows = {
        "id": np.arange(len(base)),
        "tag": read("train-labels-idx1-ubyte.gz", 8).astype(np.int64),
        "price": rng.integers(0, 100_000, len(base)),
        "embedding": base,
    }
    return test[rng.choice(others, QUERIES, replace=False)], [rows]


def line(rng: np.random.Generator) -> tuple[Array, Iterable[Columns]]:
    """1M points [id, 0], and queries near the first: `BROAD` removes all that are near."""
    ids = np.arange(1_000_000)
    base = np.stack([ids, np.zeros_like(ids)], axis=1).astype(np.float32)
    return -rng.random((QUERIES, 2), dtype=np.float32), [{"id": ids, "embedding": base}]


def wide(rng: np.random.Generator) -> tuple[Array, Iterable[Columns]]:
    """200k x 768, of which `TAG` matches half."""
    rows = 200_000
    base = rng.random((rows, 768), dtype=np.float32)
    columns = {"id": np.arange(rows), "tag": rng.integers(0, 2, rows), "embedding": base}
    return rng.random((QUERIES, 768), dtype=np.float32), [columns]


def many_columns(rng: np.random.Generator) -> tuple[Array, Iterable[Columns]]:
    """`million` with 40 columns beside its vectors: integers, floats and repeated words."""
    queries, (piece,) = million(rng)
    rows, words = len(piece["id"]), np.array([f"word-{n}" for n in range(50)])
    kinds: tuple[Callable[[], Array], ...] = (
        lambda: rng.integers(0, 1 << 40, rows),
        lambda: rng.random(rows),
        lambda: rng.choice(words, rows),
    )
    return queries, [{**piece, **{f"c{n}": kinds[n % 3]() for n in range(37)}}]


def grown(
    name: str, rows: int, growth: Growth, partitions: int = 1, skewed: bool = False
) -> Workload:
    """Rows like `million`'s, with no scalar index, and a column `part` to partition by.

    Rows fall in the partitions at random. If `skewed`, all but partition 0 have one row each.
    """

    def make(rng: np.random.Generator) -> tuple[Array, Iterable[Columns]]:
        queries, (piece,) = million(rng, rows=rows)
        numbers = rng.permutation(rows)
        part = np.where(numbers < partitions, numbers, 0) if skewed else numbers % partitions
        return queries, [{**piece, "part": part}]

    return Workload(name, make, (NONE, HALF), (), growth=growth)


def draw_upserts(pieces: Sequence[Columns], count: int) -> list[Columns]:
    """Each gives some random ids the values of other rows, with the vectors moved a little."""
    rng, first = np.random.default_rng(SEED), pieces[0]
    rows = sum(len(piece["id"]) for piece in pieces)

    def draw() -> Columns:
        others = rng.integers(0, len(first["id"]), UPSERT_ROWS)
        columns = {name: np.asarray(values[others]) for name, values in first.items()}
        noise = rng.standard_normal(columns["embedding"].shape, dtype=np.float32)
        columns["embedding"] += np.float32(0.05) * noise
        return columns | {"id": rng.choice(rows, UPSERT_ROWS, replace=False)}

    return [draw() for _ in range(count)]


def upserted(base: Workload, upserts: int) -> Workload:
    """What `base`, which has one piece, holds after the upserts. Its key has a BTree."""

    def make(rng: np.random.Generator) -> tuple[Array, Iterable[Columns]]:
        queries, (piece,) = base.make(rng)
        for rows in draw_upserts([piece], upserts):
            for name, values in rows.items():
                piece[name][rows["id"]] = values
        return queries, [piece]

    return replace(
        base,
        name=f"{base.name}-upserted",
        make=make,
        filters=(NONE, TENTH),
        scalar_indexes=(*base.scalar_indexes, ("id", "btree")),
        upserts=upserts,
    )


NEEDLE = Workload(
    "needle", needle, (NONE, TAG, LIKE), (("tag", "bitmap"), ("name", "btree")), 125_000, 1
)
SMALL_NEEDLE = Workload(
    "needle-1k", lambda rng: needle(rng, 1000), NEEDLE.filters, NEEDLE.scalar_indexes, 125, 1
)
MILLION = Workload("million", million, (NONE, TAG, *PRICES))
FASHION_MNIST = Workload("fashion", fashion, (NONE, TAG, *PRICES))
GLOSSES = Workload(
    "glosses",
    partial(embeddings.glosses, queries=QUERIES),
    MILLION.filters,
    seed=SEED + 1,
    made_by_peers=True,
)
WORDS = Workload(
    "words", partial(embeddings.words, queries=QUERIES), MILLION.filters, seed=SEED + 1
)
TEN_MILLION = Workload("ten-million", lambda rng: million(rng, pieces=10), (TENTH,))
ONE_SHARD = Workload("one-shard", partial(million, rows=300_000), (NONE,), (), shard_rows=300_000)
UPSERTED = upserted(MILLION, 1000)
MANY_COLUMNS = Workload("many-columns", many_columns, (NONE,), ())
LINE = Workload("line", line, (NONE, BROAD), ())
LINE_BTREE = Workload("line-btree", line, (NONE, BROAD), (("id", "btree"),))
WIDE = Workload("wide", wide, (TAG,), ())
MAIN = (NEEDLE, MILLION, FASHION_MNIST)
EMBEDDINGS = (GLOSSES, WORDS)
GROWN = (
    grown("commits", 300_000, Growth(commits=3000, index_every=10)),
    grown("partitions-100", 400_000, Growth(partition_by=("part",)), partitions=100),
    grown("partitions-2000", 400_000, Growth(partition_by=("part",)), partitions=2000),
    grown("appends", 300_000, Growth(15, index_every=15, partition_by=("part",)), partitions=20),
    grown("skewed", 100_000, Growth(partition_by=("part",)), partitions=151, skewed=True),
)
WORKLOADS = {
    w.name: w
    for w in (
        *MAIN,
        *EMBEDDINGS,
        *GROWN,
        TEN_MILLION,
        ONE_SHARD,
        UPSERTED,
        MANY_COLUMNS,
        LINE,
        LINE_BTREE,
        WIDE,
        SMALL_NEEDLE,
    )
}


def exact(pieces: Iterable[Columns], queries: Array, where: Filter) -> Array:
    """The ids of the K nearest allowed rows for each query, best first, in bounded memory."""
    ids, distances = np.full((len(queries), K), -1), np.full((len(queries), K), np.inf)
    doubled = -2 * queries.astype(np.float64)
    for piece in pieces:
        allowed = np.flatnonzero(where.mask(piece))
        for block in np.array_split(allowed, 1 + len(allowed) * len(queries) // 2_000_000):
            rows = piece["embedding"][block].astype(np.float64)
            scored = doubled @ rows.T
            scored += (rows * rows).sum(1)
            nearer = (scored < distances.max(1, keepdims=True)).any(0)
            new_ids = np.broadcast_to(piece["id"][block[nearer]], (len(queries), int(nearer.sum())))
            ids, distances = np.hstack([ids, new_ids]), np.hstack([distances, scored[:, nearer]])
            best = np.argpartition(distances, K - 1, axis=1)[:, :K]
            ids = np.take_along_axis(ids, best, 1)
            distances = np.take_along_axis(distances, best, 1)
    return np.take_along_axis(ids, distances.argsort(1), 1)


def hits(found: Iterable[Iterable[int]], truth: Array) -> Array:
    """How many rows of each query's exact answer were found; `truth` may be longer."""
    pairs = zip(found, truth.tolist(), strict=False)
    return np.array([len(set(ids) & set(expected)) for ids, expected in pairs])


def recall(found: Iterable[Iterable[int]], truth: Array) -> float:
    return float(hits(found, truth).mean() / K)

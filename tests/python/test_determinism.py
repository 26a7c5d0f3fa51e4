"""With exact, or a fixed nprobe and refine, rows, order and scores depend on nothing else."""

import numpy as np
import pyarrow as pa
import pytest

import lakesift

ROWS = 12_000
DIMENSION = 37
MODES = [{"exact": True}, {"nprobe": 2, "refine": 2}, {"nprobe": 3, "refine": 0}]
FILTERS = [None, "luck < 60", "luck = 7"]


def draw(rng, count):
    """Few distinct components, so that many distances are equal or differ in their last bits."""
    return (rng.integers(0, 3, (count, DIMENSION)) * 0.1 + 1).astype(np.float32)


class Searches:
    def __init__(self, path, kind, metric):
        rng = np.random.default_rng(5)
        vectors = draw(rng, ROWS // 2)[rng.integers(0, ROWS // 2, ROWS)]
        rows = pa.table(
            {
                "luck": rng.integers(0, 100, ROWS),
                "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSION),
            }
        )
        self.table = lakesift.create(path, rows[:10_000], metric=metric)
        options = {f"{kind}.nlist": 16, "global-index.row-count-per-shard": 4000}
        self.table.create_index("v", kind, options=options)
        self.table.append(rows[10_000:])
        self.table.delete("luck = 3")
        self.queries = draw(rng, 70)
        self.expected = self.answers()

    def answers(self, batch=70, prepare=False):
        """For each mode and filter, a table of the rows for all queries."""
        return [
            pa.concat_tables(
                self.table.search(
                    self.queries[first : first + batch].squeeze(),
                    where=self.table.prepare(where) if prepare else where,
                    select=["_ROW_ID", "_distance"],
                    **mode,
                ).select(["_ROW_ID", "_distance", "_score"])
                for first in range(0, len(self.queries), batch)
            )
            for mode in MODES
            for where in FILTERS
        ]


@pytest.fixture(
    scope="module",
    params=[
        ("ivf-flat", "l2"),
        ("ivf-flat", "cosine"),
        ("ivf-flat", "inner_product"),
        ("ivf-sq", "cosine"),
        ("ivf-rq", "l2"),
    ],
    ids="-".join,
)
def searches(request, tmp_path_factory):
    return Searches(tmp_path_factory.mktemp("determinism") / "t", *request.param)


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_threads_do_not_matter(searches, configure, threads):
    configure(threads=threads)
    assert searches.answers() == searches.expected


@pytest.mark.parametrize("cache_bytes", [0, 100_000, 1_500_000])
def test_the_caches_size_does_not_matter(searches, configure, cache_bytes):
    configure(cache_bytes=cache_bytes)
    assert searches.answers(batch=35) == searches.expected


def test_the_caches_warmth_does_not_matter(searches, configure):
    size = configure()["cache_bytes"]
    configure(cache_bytes=0)
    configure(cache_bytes=size)
    for _ in range(3):
        assert searches.answers(batch=1) == searches.expected
        searches.table.search(searches.queries)  # Default searches fill the cache in other ways.


@pytest.mark.parametrize("batch", [1, 2, 9])
def test_batching_does_not_matter(searches, batch):
    assert searches.answers(batch) == searches.expected


def test_preparing_the_filter_does_not_matter(searches):
    assert searches.answers(batch=9, prepare=True) == searches.expected

"""The recall promise where one rule for all queries would break it, against numpy."""

import numpy as np
import pyarrow as pa
import pytest

import lakesift

K = 10
QUERIES = 300


def topics(seed, dimension, count=150, latent=28, spread=0.6):
    """Draws vectors like embeddings: clusters in a subspace whose axes matter less and less."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(count, latent)) / np.arange(1, latent + 1) ** 0.3
    axes = np.linalg.qr(rng.normal(size=(dimension, latent)))[0].T

    def draw(rows):
        offsets = spread * rng.normal(size=(rows, latent)) / np.arange(1, latent + 1) ** 0.3
        points = centres[rng.integers(count, size=rows)] + offsets
        return points @ axes + 0.03 * rng.normal(size=(rows, dimension))

    return draw


def balls(rng, rows, dimension=40):
    centres = np.random.default_rng(5).normal(size=(160, dimension))
    return centres[rng.integers(160, size=rows)] + 0.6 * rng.normal(size=(rows, dimension))


def small_tenant(rng):
    rows, own = topics(1, 72)(70_000), topics(2, 72, count=40, latent=7, spread=1)
    tenant = rng.random(len(rows)) < 0.04
    rows[tenant] = own(tenant.sum())
    return rows, own(QUERIES), "l2", tenant


def rare_topics(rng):
    rows, rare = balls(rng, 36_000), rng.choice(36_000, QUERIES, replace=False)
    centres = rng.normal(size=(QUERIES // K, 40))
    rows[rare] = np.repeat(centres, K, axis=0) + 0.6 * rng.normal(size=(QUERIES, 40))
    return rows, rows[rare], "l2", None


def long_vectors(rng):
    rows = balls(rng, 36_000)
    rows[rng.choice(len(rows), 50, replace=False)] *= 8
    return rows, balls(rng, QUERIES), "inner_product", None


def heavy_norms(rng):
    rows = topics(1, 72)(45_000) * rng.lognormal(sigma=1.8, size=(45_000, 1))
    return rows, topics(3, 72)(QUERIES), "inner_product", None


def foreign_queries(rng):
    return balls(rng, 36_000), rng.normal(size=(QUERIES, 40)), "cosine", None


def wide(rng):
    draw = topics(4, 384, count=400, latent=64, spread=1.2)
    return draw(24_000), draw(QUERIES), "cosine", None


def far_from_the_origin(rng):
    return balls(rng, 30_000) + 1000, balls(rng, QUERIES) + 1000, "l2", None


def long_queries(rng):
    """As queries that were not normalised, when the rows were."""
    axes = rng.normal(size=(10, 32))
    return (
        rng.normal(size=(30_000, 10)) @ axes,
        12 * rng.normal(size=(QUERIES, 10)) @ axes,
        "l2",
        None,
    )


def keywords(rng):
    """Single words, searched among the means of many."""
    words, chances = rng.normal(size=(3000, 128)), 1 / np.arange(1, 3001)
    drawn = rng.choice(len(words), (12, 40_000), p=chances / chances.sum())
    return sum(words[some] for some in drawn) / 12, rng.choice(words, QUERIES), "l2", None


def passages(rng):
    """The last rows come in groups that are much alike, on topics that the table has."""
    documents = balls(rng, QUERIES, 256)
    groups = np.repeat(documents, 20, axis=0) + 0.2 * rng.normal(size=(20 * QUERIES, 256))
    queries = documents + 0.2 * rng.normal(size=documents.shape)
    return np.vstack([balls(rng, 60_000, 256), groups]), queries, "l2", None


SHAPES = [small_tenant, rare_topics, long_vectors, heavy_norms, foreign_queries, wide]
SHAPES += [far_from_the_origin, long_queries]


class Shape:
    def __init__(self, draw, grown, path):
        rng = np.random.default_rng(11)
        rows, queries, metric, tenant = draw(rng)
        rows, self.queries = rows.astype(np.float32), queries.astype(np.float32)
        luck = rng.integers(100, size=len(rows))
        tenant = luck < 30 if tenant is None else tenant
        self.filters = {None: luck >= 0, "tenant": tenant, "luck < 5": luck < 5}
        self.filters["part < 4"] = (part := np.arange(len(rows)) % 12) < 4

        base = rows.astype(np.float64)
        if metric == "cosine":
            base /= np.linalg.norm(base, axis=1, keepdims=True)
        products = self.queries.astype(np.float64) @ base.T
        self.distances = np.square(base).sum(1) - 2 * products if metric == "l2" else -products

        vectors = pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
        columns = {"id": range(len(rows)), "part": part, "luck": luck, "tenant": tenant}
        data = pa.table(columns | {"v": vectors})
        ends = np.array([0.05, 0.3, 0.8, 0.95, 0.99, 1] if grown else [1]) * len(rows)
        self.table = lakesift.create(path, data[:0], metric=metric, partition_by=["part"] * grown)
        for begin, end in zip([0, *ends[:-1]], ends, strict=True):
            self.table.append(data[int(begin) : int(end)])
            self.table.create_index("v")

    def recall(self, where, found):
        allowed, numbers = self.filters[where], found.reshape(-1, K)
        assert allowed[numbers].all()
        kth = np.partition(self.distances[:, allowed], K - 1, axis=1)[:, K - 1 : K]
        return (np.take_along_axis(self.distances, numbers, axis=1) <= kth).mean()

    def search(self, queries, **options):
        return self.table.search(queries, K, select=["id"], **options)["id"].to_numpy()


@pytest.fixture(
    scope="module",
    params=[(draw, grown) for draw in SHAPES for grown in (False, True)],
    ids=lambda param: param[0].__name__ + "-grown" * param[1],
)
def shape(request, tmp_path_factory):
    return Shape(*request.param, tmp_path_factory.mktemp("shape") / "t")


def test_each_target_is_met_under_each_filter(shape):
    measured = {
        (where, target): shape.recall(
            where, shape.search(shape.queries, where=where, recall=target)
        )
        for where in shape.filters
        for target in (0.8, 0.95, 0.99)
    }
    assert not {case: recall for case, recall in measured.items() if recall < case[1]}


@pytest.mark.parametrize("draw", [keywords, passages])
@pytest.mark.parametrize("grown", [False, True])
def test_neighbours_that_forecasts_do_not_expect_are_found(draw, grown, tmp_path):
    shape = Shape(draw, grown, tmp_path / "t")
    measured = {
        where: shape.recall(where, shape.search(shape.queries, where=where))
        for where in shape.filters
    }
    assert min(measured.values()) >= 0.95, measured


@pytest.mark.parametrize("seen", [4, 40, 100])
def test_the_target_is_met_without_the_rows_that_were_seen(shape, seen):
    ranks = np.argpartition(shape.distances, [seen, seen + K], axis=1)
    rows = [(numbers[:seen],) for numbers in ranks]
    batch = shape.search(shape.queries, where="id NOT IN (?)", query_params=rows).reshape(-1, K)
    singles = [
        shape.search(query, where="id NOT IN (?)", params=row)
        for query, row in zip(shape.queries, rows, strict=True)
    ]
    for found in (batch, singles):
        pairs = zip(found, ranks[:, seen : seen + K], strict=True)
        assert np.mean([len({*ours} & {*best}) for ours, best in pairs]) >= 0.95 * K


def test_ranges_and_pages_meet_the_target(shape):
    ranked = np.argsort(shape.distances[:100], axis=1)[:, : 3 * K]
    exact = shape.table.search(shape.queries[:100], K + 1, exact=True)["_score"].to_numpy()
    scores = exact.reshape(-1, K + 1)[:, -2:].mean(axis=1, dtype=np.float64)
    ranges = [
        shape.table.search(query, None, min_score=score)["id"].to_pylist()
        for query, score in zip(shape.queries, scores, strict=False)
    ]
    page = shape.search(shape.queries[:100], offset=2 * K).reshape(-1, K)
    for found, expected in ((ranges, ranked[:, :K]), (page, ranked[:, 2 * K :])):
        pairs = zip(found, expected, strict=True)
        assert np.mean([len({*ours} & {*best}) for ours, best in pairs]) >= 0.95 * K


def test_a_first_query_finds_what_later_ones_and_batches_do(shape, configure):
    capacity = configure()["cache_bytes"]
    first = []
    for query in shape.queries[:20]:
        configure(cache_bytes=0)
        configure(cache_bytes=capacity)
        first += shape.search(query).tolist()
    assert first == shape.search(shape.queries)[: len(first)].tolist()


def test_a_lower_target_costs_less(shape):
    reports = [
        shape.table.explain(shape.queries, analyze=True, recall=r) for r in (0.8, 0.95, 0.99)
    ]
    low, usual, high = (report.to_dict()["analysis"]["index_rows_scored"] for report in reports)
    assert low < usual < high
    assert usual < shape.distances.size / 2

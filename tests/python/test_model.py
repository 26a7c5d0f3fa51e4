"""Random writes and searches, against a list of rows that is searched by brute force."""

import numpy as np
import pyarrow as pa
import pytest

import lakesift
from support import EVERY, ids

DIMENSION = 96  # Enough that probing pays in so small a table.
STEPS = 30
COLOURS = ["red", "dark red", "blue", "", None]
SCHEMA = pa.schema(
    [
        ("id", pa.int64()),
        ("part", pa.int32()),
        ("size", pa.int32()),
        ("colour", pa.string()),
        ("v", pa.list_(pa.float32())),
    ]
)
INDEXES = [
    *[("v", kind) for kind in ("ivf-flat", "ivf-sq", "ivf-rq")],
    *[(column, kind) for column in ("id", "size", "colour") for kind in ("btree", "bitmap")],
]
EXACT = [
    {"exact": True},
    {"recall": 1},
    {"use_indexes": False},
    {"nprobe": EVERY, "refine": EVERY},
]
APPROXIMATE = [{}, {"recall": 0.5}, {"nprobe": 1}, {"nprobe": 2, "refine": 1}]


def both(a, b):
    return False if a is False or b is False else a and b


def negation(a):
    return None if a is None else not a


def random_filter(rng, next_id, depth=2):
    """SQL, and a function of a row that gives True, False or None for unknown."""
    if depth > 0 and rng.random() < 0.5:
        (a, f), (b, g) = (random_filter(rng, next_id, depth - 1) for _ in range(2))
        return [
            (f"({a} AND {b})", lambda row: both(f(row), g(row))),
            (f"({a} OR {b})", lambda row: negation(both(negation(f(row)), negation(g(row))))),
            (f"NOT ({a})", lambda row: negation(f(row))),
        ][rng.integers(3)]
    first, size = int(rng.integers(next_id + 1)), int(rng.integers(20))
    colour = COLOURS[rng.integers(4)]
    tests = [
        ("id", f">= {first}", lambda x: x >= first),
        ("id", f"BETWEEN {first} AND {first + 40}", lambda x: first <= x <= first + 40),
        ("part", f"= {size % 2}", lambda x: x == size % 2),
        ("size", f"< {size}", lambda x: x < size),
        ("size", f"IN ({size}, 3)", lambda x: x in (size, 3)),
        ("colour", f"<> '{colour}'", lambda x: x != colour),
        ("colour", "LIKE '%red'", lambda x: x.endswith("red")),
    ]
    column, sql, test = tests[rng.integers(len(tests))]
    if rng.random() < 0.1:
        return f"{column} IS NULL", lambda row: row[column] is None
    return f"{column} {sql}", lambda row: None if row[column] is None else test(row[column])


def scores_of(metric, vectors, query):
    vectors = np.reshape(vectors, (-1, DIMENSION)).astype(np.float64)
    if metric == "l2":
        return 1 / (1 + np.square(vectors - query).sum(axis=1))
    if metric == "inner_product":
        return vectors @ query
    return vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


class Model:
    def __init__(self, path, seed):
        self.path, self.rng = path, np.random.default_rng(seed)
        self.metric = ["l2", "cosine", "inner_product"][seed % 3]
        self.next_id, self.tags, self.strategies = 0, {}, set()
        self.rows = self.new_rows(1500)
        self.table = lakesift.create(
            path,
            pa.Table.from_pylist(self.rows, SCHEMA),
            metric=self.metric,
            partition_by=["part"] if seed % 2 else [],
        )

    def vector(self):
        return (self.rng.normal(size=DIMENSION) / 10).astype(np.float32)

    def random_filter(self):
        return random_filter(self.rng, self.next_id)

    def new_rows(self, count):
        rng = self.rng
        self.next_id += count
        return [
            {
                "id": number,
                "part": int(rng.integers(2)),
                "size": int(rng.integers(20)) if rng.random() < 0.9 else None,
                "colour": COLOURS[rng.integers(len(COLOURS))],
                "v": self.vector() if rng.random() < 0.95 else None,
            }
            for number in range(self.next_id - count, self.next_id)
        ]

    def append(self):
        rows = self.new_rows(int(self.rng.choice([1, 30, 500])))
        self.table.append(pa.Table.from_pylist(rows, SCHEMA))
        self.rows = self.rows + rows

    def delete(self):
        sql, passes = self.random_filter()
        first = int(self.rng.integers(self.next_id))
        self.table.delete(f"{sql} AND id BETWEEN {first} AND {first + 600}")
        self.rows = [r for r in self.rows if not (passes(r) and first <= r["id"] <= first + 600)]

    def build(self):
        column, kind = INDEXES[self.rng.integers(3 if self.rng.random() < 0.4 else len(INDEXES))]
        options = {
            "global-index.row-count-per-shard": int(self.rng.choice([300, 5000])),
            f"{kind}.nlist": int(self.rng.choice([2, 24])),
        }
        self.table.create_index(column, kind, options=options if column == "v" else None)

    def drop(self):
        if indexes := self.table.info().to_dict()["indexes"]:
            index = indexes[self.rng.integers(len(indexes))]
            self.table.drop_index(index["column"], index["kind"])

    def tag(self):
        name = f"tag{len(self.tags)}"
        self.table.create_tag(name)
        self.tags[name] = self.rows

    def compare_search(self, table, rows, broad=False):
        """A broad filter and a small k are what makes a search probe lists."""
        sql, passes = ("id >= 9", lambda row: row["id"] >= 9) if broad else self.random_filter()
        allowed = [row for row in rows if passes(row)]
        assert sorted(ids(table.scan(where=sql, select=["id"]))) == [r["id"] for r in allowed], sql

        query, k = self.vector(), 3 if broad else int(self.rng.choice([1, 10, 200]))
        vectors = {row["id"]: row["v"] for row in allowed if row["v"] is not None}
        scores = scores_of(self.metric, list(vectors.values()), query.astype(np.float64))
        score_of = dict(zip(vectors, scores, strict=True))
        best = np.sort(scores)[::-1][:k]
        prepared = table.prepare(sql)
        where = prepared if self.rng.random() < 0.3 else sql
        for mode in [*EXACT, *APPROXIMATE, {"nprobe": 1, "refine": 0}]:
            plan = table.explain(query, k, where=prepared, **mode).to_dict()
            self.strategies.add(plan["strategy"]["name"])
            found = table.search(query, k, where=where, select=["id"], **mode)
            numbers, told = ids(found), found["_score"].to_numpy()
            assert len(numbers) == len(set(numbers) & vectors.keys()) == len(best), (sql, mode)
            assert np.all(np.diff(told) <= 0), (sql, mode)
            if mode.get("refine") != 0:
                assert np.allclose(told, [score_of[n] for n in numbers], atol=1e-5), (sql, mode)
            if mode in EXACT:
                assert np.allclose(told, best, atol=1e-5), (sql, mode)


@pytest.mark.parametrize("seed", range(6))
def test_random_history(seed, tmp_path):
    model = Model(tmp_path / "t", seed)
    model.table.create_index("v", INDEXES[seed // 2][1], options={"fields.v.nlist": 24})
    model.compare_search(model.table, model.rows, broad=True)
    assert model.strategies >= {"exact", "nprobe", "calibrated"}

    writes = [model.append, model.delete, model.build, model.drop, model.tag]
    for _ in range(STEPS):
        writes[model.rng.choice(len(writes), p=[0.25, 0.2, 0.4, 0.05, 0.1])]()
        for broad in (False, model.rng.random() < 0.5):
            model.compare_search(model.table, model.rows, broad)
    assert model.table.scan().read_all().sort_by("id") == pa.Table.from_pylist(model.rows, SCHEMA)
    assert model.table.check(queries=0).to_dict()["problems"] == []
    for name, rows in model.tags.items():
        model.compare_search(lakesift.open(model.path, tag=name), rows)

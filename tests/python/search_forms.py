"""Brute force for groups, ranges and pages, and a table of documents to try them on."""

import numpy as np
import pyarrow as pa

import lakesift

ROWS, DIMENSION = 24_000, 48
_random = np.random.default_rng(17)
_topics = _random.normal(size=(60, DIMENSION))
ID = np.arange(ROWS)
DOC = ID // 5
# A document's rows are much alike, so that the nearest rows are in few documents.
_documents = (
    _topics[_random.integers(60, size=ROWS // 5)] + _random.normal(size=(ROWS // 5, 48)) / 2
)
VECTORS = (_documents[DOC] + _random.normal(size=(ROWS, DIMENSION)) / 4).astype(np.float32)
QUERIES = (_topics[ID[:120] % 60] + _random.normal(size=(120, DIMENSION)) / 2).astype(np.float32)
TENANT = (ROWS * _random.random(ROWS) ** 3).astype(np.int64) // 600  # Forty, of unequal sizes.
PRICE = _random.integers(0, 1000, ROWS)
# One language has nearly all rows, and two are far from every query.
LANG = np.select([ID % 6000 == 1, ID % 6000 == 2, ID % 50 == 4], ["sv", "fi", None], "en")
VECTORS[(LANG == "sv") | (LANG == "fi")] += 30
LIVE = ID % 31 != 7


def rows(numbers):
    tenants = [f"tenant {n}" for n in TENANT[numbers]]
    return pa.table(
        {
            "id": ID[numbers],
            "doc": DOC[numbers],
            "tenant": tenants,
            "price": PRICE[numbers],
            "lang": pa.array(LANG[numbers], pa.string()),
            "part": ID[numbers] // 5 % 3,
            "meta": [{"shelf": int(n % 7)} for n in DOC[numbers]],
            "v": pa.FixedSizeListArray.from_arrays(VECTORS[numbers].ravel(), DIMENSION),
        }
    )


def write(path, kind="ivf-flat", grown=False, storage=None):
    """A grown one is partitioned, and has several builds and rows that no index covers."""
    ends = [15_000, 21_000, 23_000, 23_700, 23_990, ROWS] if grown else [ROWS]
    partition_by = ["part"] if grown else []
    table = lakesift.create(path, rows(ID[: ends[0]]), partition_by=partition_by, storage=storage)
    for begin, end in zip(ends, [*ends[1:], None], strict=True):
        if kind and (begin < 23_500 or not grown):
            table.create_index("v", kind)
            if grown:
                table.create_index("tenant", "bitmap")
        if end:
            table.append(rows(ID[begin:end]))
    table.delete("id IN (?)", params=[ID[~LIVE]])
    return table


def distances(query):
    return np.square(VECTORS.astype(np.float64) - query).sum(axis=1)


def ranked(query, keep=True):
    """The ids of all live rows that `keep` allows, the nearest first."""
    allowed = np.flatnonzero(LIVE & keep)
    return allowed[np.argsort(distances(query)[allowed], kind="stable")].tolist()


def grouped(ranking, keys, k, size=1, offset=0):
    """The first `size` of each of k groups' rows."""
    groups = {}
    for row in ranking:
        groups.setdefault(keys[row], []).append(row)
    return [row for group in [*groups.values()][offset:][:k] for row in group[:size]]


def score_between(query, ranking, count):
    """A score that just the first `count` rows of the ranking reach."""
    return 1 / (1 + distances(query)[ranking[count - 1 : count + 1]].mean())


def by_query(result, count):
    found = [[] for _ in range(count)]
    for number, row in zip(result["_query"].to_pylist(), result["id"].to_pylist(), strict=True):
        found[number].append(row)
    return found


def recall(found, expected):
    return np.mean([len({*f} & {*e}) / len(e) for f, e in zip(found, expected, strict=True) if e])

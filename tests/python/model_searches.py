"""The other forms of search, each compared with brute force over the rows of table_model.py."""

from typing import NamedTuple

import numpy as np

from random_filters import DOC, ID, META
from table_model import DIMENSION


def scores_of(metric, vectors, query):
    vectors = np.reshape(vectors, (-1, DIMENSION)).astype(np.float64)
    if metric == "l2":
        return 1 / (1 + np.square(vectors - query).sum(axis=1))
    if metric == "inner_product":
        return vectors @ query
    return vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)


class Search(NamedTuple):
    """A table's vector column under a filter. `rows` are those that pass, by id."""

    table: object
    columns: dict
    field: int
    sql: str
    rows: dict
    metric: str
    mode: dict | None = None
    is_exact: bool = True

    def scores(self, query, keep=lambda row: True):
        """By id, the best first."""
        rows = [r for r in self.rows.values() if r.get(self.field) is not None and keep(r)]
        scores = scores_of(self.metric, [row[self.field] for row in rows], np.float64(query))
        return {rows[n][ID]: scores[n] for n in np.argsort(-scores, kind="stable")}

    def run(self, query, k, more="TRUE", **options):
        key, column = self.columns[ID].name, self.columns[self.field].name
        where = f"({self.sql}) AND {more}"
        found = self.table.search(
            query, k, where=where, column=column, select=[key], **options, **self.mode
        )
        return found.rename_columns({key: "id"})

    def check(self, found, scores, best):
        """`best` has the ids that are due. Rows may tie, so their scores are compared."""
        numbers, told = found["id"].to_pylist(), found["_score"].to_numpy()
        assert len(numbers) == len({*numbers} & scores.keys()) == len(best), (self.sql, self.mode)
        assert np.allclose(told, [scores[n] for n in numbers], atol=1e-5), (self.sql, self.mode)
        if self.is_exact:
            assert np.allclose(told, [scores[n] for n in best], atol=1e-5), (self.sql, self.mode)


def own_filters(search, model, query):
    values = [
        (int(doc), int(doc) * 4 + 1) for doc in model.rng.integers(model.next_id // 4, size=5)
    ]
    queries = [query, *(model.vector() for _ in values[1:])]
    sign, test = model.pick([("=", np.equal), ("<>", np.not_equal), ("<", np.less)])
    sql = f"{search.columns[DOC].name} {sign} ? AND {search.columns[ID].name} <> ?"
    found = search.run(np.array(queries), 6, sql, query_params=values)
    for number, (doc, key) in enumerate(values):
        scores = search.scores(
            queries[number], lambda r, d=doc, k=key: test(r[DOC], d) and r[ID] != k
        )
        search.check(found.filter(found["_query"].to_numpy() == number), scores, [*scores][:6])


def groups(search, model, query):
    keys = {
        column.name: lambda row, field=field: row.get(field)
        for field, column in search.columns.items()
        if column.is_number or column.is_text
    }
    if META in search.columns:
        keys[f"{search.columns[META].name}.shade"] = lambda r: (r.get(META) or {}).get("shade")
    name, k, size = model.pick(keys), model.pick([2, 30]), model.pick([1, 3])
    scores, members = search.scores(query), {}
    for number in scores:
        members.setdefault(keys[name](search.rows[number]), []).append(number)
    found = search.run(query, k, group_by=name, group_size=size)
    chosen = [*dict.fromkeys(keys[name](search.rows[n]) for n in found["id"].to_pylist())]
    assert len(chosen) == min(k, len(members)), name
    search.check(found, scores, [number for key in chosen for number in members[key][:size]])
    if search.is_exact:
        leaders = [[scores[members[key][0]] for key in some] for some in (chosen, [*members][:k])]
        assert np.allclose(*leaders, atol=1e-5), name


def ranges(search, model, query):
    scores = search.scores(query)
    values = np.array([np.inf, *scores.values(), -np.inf]).clip(-9, 9)
    # In a gap between scores, so that rounding decides nothing.
    gaps = np.flatnonzero(-np.diff(values) > 1e-4)
    count = gaps[min(model.pick([0, 5, 80]), len(gaps) - 1)]
    found = search.run(query, None, min_score=values[count : count + 2].mean())
    best = [*scores][:count]
    search.check(found, {n: scores[n] for n in best}, best if search.is_exact else found["id"])


def pages(search, model, query):
    scores, k, seen = search.scores(query), model.pick([2, 40]), []
    for offset in range(0, 5 * k, k):
        found = search.run(query, k, offset=offset)
        search.check(found, scores, [*scores][offset : offset + k])
        seen += found["id"].to_pylist()
    assert len(seen) == len({*seen})


def similar_rows(search, model, query):
    for number in [*search.scores(query)][:1]:
        scores = search.scores(search.rows[number][search.field], lambda r, n=number: r[ID] != n)
        found = search.run(None, 5, similar_to=f"{search.columns[ID].name} = ?", params=[number])
        search.check(found, scores, [*scores][:5])


FORMS = [own_filters, groups, ranges, pages, similar_rows]

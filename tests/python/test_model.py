"""Random calls of every verb, against a list of rows that is searched by brute force."""

import itertools

import numpy as np
import pyarrow.fs
import pytest

from model_searches import FORMS, Search, scores_of
from random_filters import COLOUR, ID, VECTOR, random_filter
from support import EVERY
from table_model import VECTOR_KINDS, VERBS, Column, Model, to_table

pytestmark = pytest.mark.filterwarnings("ignore:.*a column that has two kinds:UserWarning")

EXACT = [
    {"exact": True},
    {"recall": 1},
    {"use_indexes": False},
    {"nprobe": EVERY, "refine": EVERY},
]
APPROXIMATE = [{}, {"recall": 0.5}, {"nprobe": 1}, {"nprobe": 2, "refine": 1}]
SMALL_FILES = {
    "target-file-size": "64 kb",
    "global-index.row-count-per-shard": 400,
    "manifest.merge-min-count": 5,
}
VECTOR_FILES = {"vector.file.format": "parquet"}
LAYOUTS = [{}, SMALL_FILES, VECTOR_FILES, VECTOR_FILES | SMALL_FILES]
# Drawn once more, since they give the others their work.
COMMON = [Model.append, Model.append_many, Model.delete, Model.upsert_by_id, Model.update_where]
COMMON += [Model.create_index] * 4 + [Model.create_tag, Model.compact, Model.expire]
# What a verb that found nothing to do is drawn again after.
PREPARATIONS = {
    Model.update_indexed_columns: Model.back_fill_vectors,
    Model.drop_column: Model.add_column,
    Model.add_a_dropped_name: Model.drop_column,
    Model.widen_column: Model.add_column,
    Model.drop_index: Model.create_index,
    Model.compact: Model.append_many,
    Model.restore_tag: Model.create_tag,
    Model.drop_tag: Model.create_tag,
}
MOST_STEPS = 150


class History:
    """A table's branches, of which the first is the main one."""

    def __init__(self, path, seed, files, storage=None):
        self.rng, self.files = np.random.default_rng(seed), files
        self.metric, self.strategies = ["l2", "cosine", "inner_product"][seed % 3], set()
        layout = {"partition_by": ["part"] if seed % 2 else [], "options": LAYOUTS[seed // 2 % 4]}
        self.main = Model(path, self.rng, storage, metric=self.metric, **layout)
        self.branches, self.turns = [self.main], itertools.count()

    def compare_search(self, model, table, columns, rows, broad=False):
        """A broad filter and a small k are what makes a search probe lists."""
        key = columns[ID].name
        sql, passes = random_filter(self.rng, columns, model.next_id)
        field = model.pick(field for field, column in columns.items() if column.is_vector)
        if broad:
            sql, passes, field = f"{key} >= 9", lambda row: row[ID] >= 9, VECTOR
        allowed = [row for row in rows if passes(row)]
        scanned = table.scan(where=sql, select=[key]).read_all()[key].to_pylist()
        assert sorted(scanned) == sorted(row[ID] for row in allowed), sql
        assert table.count(sql) == len(allowed), sql

        query, k = model.vector(), 3 if broad else model.pick([1, 10, 200])
        vectors = {row[ID]: row[field] for row in allowed if row.get(field) is not None}
        scores = scores_of(self.metric, list(vectors.values()), query.astype(np.float64))
        score_of = dict(zip(vectors, scores, strict=True))
        best = np.sort(scores)[::-1][:k]
        prepared = table.prepare(sql)
        where, column = prepared if self.rng.random() < 0.3 else sql, columns[field].name
        for mode in [*EXACT, *APPROXIMATE, {"nprobe": 1, "refine": 0}]:
            plan = table.explain(query, k, where=prepared, column=column, **mode).to_dict()
            self.strategies.add(plan["strategy"]["name"])
            found = table.search(query, k, where=where, column=column, select=[key], **mode)
            numbers, told = found[key].to_pylist(), found["_score"].to_numpy()
            assert len(numbers) == len(set(numbers) & vectors.keys()) == len(best), (sql, mode)
            assert np.all(np.diff(told) <= 0), (sql, mode)
            if mode.get("refine") != 0:
                assert np.allclose(told, [score_of[n] for n in numbers], atol=1e-5), (sql, mode)
            if mode in EXACT:
                assert np.allclose(told, best, atol=1e-5), (sql, mode)
        search = Search(table, columns, field, sql, {row[ID]: row for row in allowed}, self.metric)
        form = FORMS[next(self.turns) % len(FORMS)]
        for mode in (model.pick(EXACT), model.pick(APPROXIMATE)):
            form(search._replace(mode=mode, is_exact=mode in EXACT), model, query)
        compare_text_search(model, table, columns, allowed, where)

    def compare_newest(self, model):
        compare_rows(model.table, model.columns, model.rows)
        indexes = model.info()["indexes"]
        assert {(index["column"], index["kind"]) for index in indexes} == {
            (model.name(field), kind) for field, kind in model.indexes
        }
        for broad in (False, True)[: model.pick([1, 2])]:
            self.compare_search(model, model.table, model.columns, model.rows, broad)

    def compare_all_that_is_kept(self, search_tags=False):
        for model in self.branches:
            compare_rows(model.table, model.columns, model.rows)
            check_files(model.table)
            pins = [({"tag": name}, rows) for name, (_, rows) in model.tags.items()]
            pins += [({"snapshot": n}, rows) for n, rows in [*model.snapshots.items()][-4:]]
            for pin, rows in pins:
                table = model.open(**pin)
                named = zip(table.info().to_dict()["columns"], table.schema, strict=True)
                columns = {facts["id"]: Column(field.name, field.type) for facts, field in named}
                compare_rows(table, columns, rows)
                check_files(table)
                if search_tags and "tag" in pin:
                    self.compare_search(model, table, columns, rows)

    def play(self):
        """Draws verbs until each has had something to do, and returns those that did."""
        deck, effective = [*VERBS, *COMMON], set()
        self.rng.shuffle(deck)
        for step in range(MOST_STEPS):
            if not deck:
                break
            if step == 12:
                root = str(self.main.path).removeprefix("s3://")
                self.branches.append(self.main.branched("trial", self.files, root))
            model, verb = self.branches[-1] if self.rng.random() < 0.2 else self.main, deck.pop()
            print(step, model.branch, verb.__name__)  # Shown if the test fails.
            if verb(model) is not False:
                effective.add(verb)
            elif verb not in effective:
                deck[:0] = [verb, PREPARATIONS.get(verb, Model.upsert_by_id)]
            self.compare_newest(model)
            if verb is Model.expire:
                self.compare_all_that_is_kept()
            elif step % 5 == 0:
                check_files(model.table)
        self.compare_all_that_is_kept(search_tags=True)
        return effective


def compare_rows(table, columns, rows):
    expected = to_table(sorted(rows, key=lambda row: row[ID]), columns)
    found = table.scan(select=table.schema.names).read_all().sort_by(columns[ID].name)
    assert found.schema == expected.schema
    for name in found.column_names:
        assert found[name] == expected[name], name


def compare_text_search(model, table, columns, allowed, where):
    """In each column that has a full-text index."""
    key, word = columns[ID].name, model.pick(["red", "dark", "blue"])
    for field, kind in sorted(model.indexes):
        if kind == "full-text" and field in columns:
            name = columns[field].name
            found = table.search(text=word, k=EVERY, text_column=name, where=where, select=[key])
            expected = [row[ID] for row in allowed if word in (row.get(field) or "")]
            assert sorted(found[key].to_pylist()) == sorted(expected), (name, word)


def check_files(table):
    report = table.check(queries=0)
    assert (report.to_dict()["problems"], report.sound) == ([], True)


@pytest.mark.parametrize("seed", range(10))
def test_random_history(seed, tmp_path):
    history = History(tmp_path / "t", seed, pyarrow.fs.LocalFileSystem())
    model = history.main
    options = {"fields.v.nlist": 24, "global-index.row-count-per-shard": 5000}
    model.create_index(VECTOR, VECTOR_KINDS[seed // 2 % 3], options)
    model.create_index(COLOUR, "full-text")
    history.compare_search(model, model.table, model.columns, model.rows, broad=True)
    assert history.strategies >= {"exact", "nprobe", "calibrated"}
    assert history.play() == set(VERBS)


def test_random_history_on_s3(minio):
    history = History(minio.new_uri(), 17, minio.files, minio.storage)
    history.main.create_index(VECTOR)
    history.main.create_index(COLOUR, "full-text")
    assert history.play() == set(VERBS)

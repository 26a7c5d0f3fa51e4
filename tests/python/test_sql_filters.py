"""Which conjuncts run before Top-K, and how EXPLAIN shows it.

Row i of `db.line` has the vector [i, 0], so the answer for the origin is the lowest ids that pass.
"""

import math
import re
import struct
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

import lakesift
from sql_support import column, connect, lateral, literal, plans, queries, rows
from support import line

NEGATIVE_NAN = struct.unpack(">d", bytes.fromhex("fff8000000000000"))[0]
ODD_FLOATS = {500: math.nan, 501: NEGATIVE_NAN, 502: -0.0, 503: 0.0}
ODD_NAMES = {600: "it's", 601: 'say "?"', 602: "50%", 603: "a\\b", 604: "' OR 1=1 --", 605: "X"}
BIG = 10**20


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Four shards of 250 rows, then 100 rows that no index covers."""

    def numbered(ids):
        start = datetime(2024, 1, 1, tzinfo=UTC)
        columns = {
            "name": pa.array([ODD_NAMES.get(i, f"n{i}") for i in ids]),
            "f": pa.array([ODD_FLOATS.get(i, i + 1.0) for i in ids]),
            "tenth": pa.array([i / 10 for i in ids], pa.float32()),
            "exact": pa.array([BIG + Decimal(i) / 1000 for i in ids], pa.decimal128(30, 3)),
            "at": pa.array([start + timedelta(seconds=i) for i in ids], pa.timestamp("ms", "UTC")),
            "tod": pa.array([time(0, i // 60, i % 60) for i in ids], pa.time32("ms")),
            "about": pa.array([{"half": i // 2} for i in ids]),
            'odd "?"': pa.array([i % 2 == 1 for i in ids]),
        }
        return pa.table({**line(ids).to_pydict(), **columns, "v": line(ids)["v"]})

    folder = tmp_path_factory.mktemp("warehouse")
    table = lakesift.create(folder / "db.db/line", numbered(range(1000)))
    options = {"global-index.row-count-per-shard": "250", "ivf-flat.nlist": "4"}
    table.create_index("v", "ivf-flat", options=options)
    table.append(numbered(range(1000, 1100)))
    return folder


@pytest.fixture
def db(warehouse):
    connection = connect(warehouse, **{"paimon.ivf.nprobe": 4})
    connection.register("q", queries([0, 0]))
    connection.register("wanted", pa.table({"id": [700, 800, 900, 950]}))
    return connection


def either_form(test):
    return pytest.mark.parametrize("search", [literal(), lateral()], ids=["literal", "lateral"])(
        test
    )


BY_THE_CORE = {
    "r.id >= 760": [760, 761, 762],
    "998 < r.id": [999, 1000, 1001],
    "r.id < 0": [],
    "r.id IN (99, 1099)": [99, 1099],
    "r.id NOT IN (0, NULL)": [],
    "r.id > 9.5 AND tag = 'odd'": [11, 13, 15],
    "(r.id < 900) IS NOT TRUE": [900, 901, 902],
    'NOT "odd ""?"""': [0, 2, 4],
    "name = 'it''s' OR name = 'say \"?\"'": [600, 601],
    "name = ''' OR 1=1 --'": [604],
    "name LIKE '%!%' ESCAPE '!'": [602],
    "name LIKE '_\\_' ESCAPE '!'": [603],
    "name LIKE '%\\%'": [602],
    "name ILIKE 'x'": [605],
    "starts_with(name, 'n77') AND ends_with(name, '7')": [77, 777],
    "f > 1e300": [500, 501],
    "f <= 0": [502, 503],
    "tenth = 70.1": [701],
    "exact = 100000000000000000000.701": [701],
    "exact > 1.000000000000000000007015e20": [702, 703, 704],
    "at > '2024-01-01 01:10:00.0001+01:00'": [601, 602, 603],
    "at >= TIMESTAMP '2024-01-01 00:10:00' AND at < TIMESTAMP '9999-01-01'": [600, 601, 602],
    "r.id IS DISTINCT FROM 1": [0, 2, 3],
    "tod = '00:10:00' OR tod > TIME '00:18:18.5'": [600, 1099],
}
BY_DATAFUSION = {
    "lower(name) = 'x'": [605],
    "r.id % 400 = 399": [399, 799],
    "r.id % 2 = 2": [],
    "r.id % 2 = 1 AND r.id > 996": [997, 999, 1001],
    "r.id <> 0 AND 1000 / r.id = 1": [501, 502, 503],
    "f = CAST('NaN' AS DOUBLE) AND r.id <> 501": [500],
    "tenth = 70.1 OR upper(name) LIKE '%!%' ESCAPE '!'": [602, 701],
    "r.id IN (SELECT id FROM wanted)": [700, 800, 900],
    "r.id NOT IN (SELECT id FROM db.line WHERE id < 990)": [990, 991, 992],
    "r.id > (SELECT max(id) FROM wanted)": [951, 952, 953],
    "EXISTS (SELECT 1 FROM wanted w WHERE w.id = r.id + 1)": [699, 799, 899],
    f"r.id IN (SELECT id FROM {literal(2, query='[400.1, 0]')})": [400, 401],
    "r.about.half = 400": [800, 801],
    "r.about.half % 500 = 400": [800, 801],
    "at < now() AND r.id > 9": [10, 11, 12],
}


@either_form
@pytest.mark.parametrize("where", [*BY_THE_CORE, *BY_DATAFUSION])
def test_filter_comes_before_top_k(db, search, where):
    query = f"SELECT r.id FROM {search} r WHERE {where}"
    assert column(db.sql(query)) == (BY_THE_CORE | BY_DATAFUSION)[where]
    assert ("before_top_k_by_row_ids" in plans(db, query)[0]) == (where in BY_DATAFUSION)


@pytest.mark.parametrize("where", BY_THE_CORE)
def test_a_plain_search_gives_what_the_optimizer_would(db, where):
    """Only the first statement is planned by search/direct.rs."""
    query = f"SELECT _score AS s, tag, r.id, r.id AS again, about FROM {literal()} r WHERE {where}"
    found = db.sql(query)
    assert found["again"].to_pylist() == BY_THE_CORE[where]
    assert found.equals(db.sql(f"{query} LIMIT 3"))


@pytest.mark.parametrize("where", [*BY_THE_CORE, *BY_DATAFUSION])
def test_a_scan_reads_the_filter_as_a_search_does(db, where):
    scanned = db.sql(f"SELECT id FROM db.line r WHERE {where} ORDER BY id LIMIT 3")
    assert column(scanned) == (BY_THE_CORE | BY_DATAFUSION)[where]


@either_form
@pytest.mark.parametrize("where", ["x >= 700", "x + 1 > 700", "x IN (SELECT id FROM wanted)"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT x FROM (SELECT x FROM ({inner}) a) b WHERE {where}",
        "WITH c AS ({inner}) SELECT x FROM c WHERE {where}",
        "SELECT x FROM inside WHERE {where}",
        "SELECT y FROM inside AS v(y) JOIN (SELECT 1) ON {where_y}",
        "SELECT x FROM (SELECT 1) LEFT JOIN inside ON {where}",
        "SELECT x FROM (SELECT DISTINCT x FROM inside ORDER BY x) WHERE {where}",
        "SELECT x FROM (SELECT x FROM inside UNION ALL SELECT 1) WHERE {where}",
        "SELECT x FROM (SELECT x FROM inside UNION ALL SELECT 1 UNION ALL SELECT .5) WHERE {where}",
        "SELECT x FROM (SELECT NULL AS x UNION ALL SELECT x FROM inside) WHERE {where}",
        "SELECT x FROM (SELECT x, unnest([1]) FROM inside) WHERE {where}",
    ],
)
def test_nesting_does_not_defeat_the_pushdown(db, search, where, query):
    inner = f"SELECT r.id AS x FROM {search} r WHERE tag = 'even'"
    db.sql(f"CREATE VIEW inside AS {inner}")
    found = db.sql(query.format(inner=inner, where=where, where_y=where.replace("x", "y")))
    assert sorted(column(found)) == ([700, 800, 900] if "IN" in where else [700, 702, 704])


@either_form
def test_only_a_filter_that_rejects_padding_passes_an_outer_join(db, search):
    joined = f"SELECT x FROM (SELECT 1) LEFT JOIN (SELECT r.id AS x FROM {search} r) ON true"
    assert sorted(column(db.sql(f"{joined} WHERE x >= 700"))) == [700, 701, 702]
    assert column(db.sql(f"{joined} WHERE x IS NULL")) == []
    for where, expected in {
        "x IN (SELECT id FROM wanted)": [700, 800, 900],
        "x > (SELECT max(id) FROM wanted)": [951, 952, 953],
        "x BETWEEN (SELECT max(id) FROM wanted) AND 951": [950, 951],
        "x NOT IN (SELECT id FROM wanted WHERE id < 0)": [0, 1, 2],
        "x IS DISTINCT FROM 0": [1, 2],
    }.items():
        assert sorted(column(db.sql(f"{joined} WHERE {where}"))) == expected, where


def test_a_conjunct_over_a_union_computes_in_the_type_of_the_union(db):
    narrow = f"SELECT CAST(id % 100 AS TINYINT) AS x FROM {literal()}"
    found = db.sql(f"SELECT x FROM ({narrow} UNION ALL SELECT 1) WHERE x * x > 2500")
    assert column(found) == [51, 52, 53]


def test_a_conjunct_on_unnested_values_tests_those(db):
    found = db.sql(f"SELECT x FROM (SELECT unnest([id, 9]) AS x FROM {literal()}) WHERE x > 1")
    assert sorted(column(found)) == [2, 9, 9, 9]


@either_form
def test_prepared_statement(db, search):
    db.sql(f"PREPARE p(BIGINT) AS SELECT r.id FROM {search} r WHERE r.id > $1 AND tag = 'odd'")
    assert [column(db.sql(f"EXECUTE p({n})")) for n in (10, 20)] == [[11, 13, 15], [21, 23, 25]]
    select = f"SELECT r.id FROM {search} r"
    db.sql(f"PREPARE s(BIGINT) AS {select} WHERE r.id IN (SELECT id FROM wanted WHERE id > $1)")
    assert column(db.sql("EXECUTE s(700)")) == [800, 900, 950]
    db.sql(f"PREPARE j AS {select} JOIN wanted w ON w.id = r.id WHERE w.id = 700")
    assert column(db.sql("EXECUTE j")) == []


def test_a_prepared_scan_whose_filter_needs_a_cast(db):
    db.register("m", pa.table({"x": [0.0, 7.0]}))
    db.sql("PREPARE p AS SELECT id FROM db.line l JOIN m ON l.id = m.x WHERE m.x > 0.5")
    assert column(db.sql("EXECUTE p")) == [7]


@either_form
def test_what_stays_after_top_k(db, search):
    select = f"SELECT r.id FROM {search} r"
    assert column(db.sql(f"{select} WHERE _score < 0.9")) == [1, 2]
    assert column(db.sql(f"{select} WHERE r.id + random() > 100")) == []
    assert column(db.sql(f"{select} WHERE random() < 0")) == []
    assert column(db.sql(f"SELECT id FROM ({select} LIMIT 2) WHERE id > 0")) == [1]
    # The optimizer infers `r.id = 700`, which the query did not ask of the search.
    assert column(db.sql(f"{select} JOIN wanted w ON w.id = r.id WHERE w.id = 700")) == []
    db.sql(f"CREATE TABLE kept AS {select} JOIN wanted w ON w.id = r.id WHERE w.id = 700")
    assert column(db.sql("SELECT * FROM kept")) == []


@either_form
def test_a_field_of_a_struct_is_selected_and_tested_after_top_k(db, search):
    found = db.sql(f"SELECT r.about.half FROM {search} r WHERE r.about.half + _score < 0.9")
    assert column(found) == [0]


def test_rows_stay_best_first_across_batches_and_partitions(db):
    db.sql("SET datafusion.execution.batch_size = 10")
    db.sql("SET datafusion.execution.target_partitions = 8")
    for select in ("id", "id + 0"):
        found = db.sql(f"SELECT {select} FROM {literal(1000)} WHERE id >= 50")
        assert column(found) == list(range(50, 1050))


def test_a_volatile_conjunct_is_drawn_for_each_row_found(db):
    found = db.sql(f"SELECT r.id FROM {lateral(1000)} r WHERE random() < 0.5")
    assert 300 < len(found) < 700


def test_mixed_and_cross_side_conjuncts(db):
    db.register("q", queries([0, 0], None, [500.2, 0], [900, 0], most=[104, 0, 502, 999]))
    query = f"""SELECT q.n, r.id FROM {lateral()} r
        WHERE r.id > 100 AND r.id % 2 = 1 AND r.id < q.most AND q.n < 3 ORDER BY 1, 2"""
    assert rows(db.sql(query)) == [(0, 101), (0, 103), (2, 497), (2, 499), (2, 501)]
    for plan in plans(db, query):
        assert "table=db.line, snapshot=3, column=v, k=3, nprobe=4" in plan
        assert "before_top_k=[id > 100, id < q.most], " in plan
        assert "before_top_k_by_row_ids=[id % 2 = 1], after_top_k=[]" in plan


@pytest.mark.parametrize(
    "joined",
    [
        "q, LATERAL {call} r WHERE r.id >= 700 AND r.id < q.n + 702",
        "q, LATERAL vector_search('db.line', 'v', [q.n + 700.4, n], 2) r",
        "q JOIN LATERAL {call} r ON r.id >= 700 AND r.id < q.n + 702",
        "q CROSS JOIN LATERAL (SELECT * FROM {call} WHERE id >= 700 AND id < q.n + 702) r",
        """q CROSS JOIN LATERAL (SELECT x + q.n AS id, x FROM (SELECT q.id AS x FROM {inner} q)) r
           WHERE r.x >= 700 AND r.id < 702""",
    ],
)
def test_spellings_of_a_lateral_join(db, joined):
    call, inner = (f"vector_search('db.line', 'v', {vec}, 3)" for vec in ("q.vec", "vec"))
    assert column(db.sql(f"SELECT r.id FROM {joined.format(call=call, inner=inner)}")) == [700, 701]


def test_one_search_feeds_another(db):
    found = db.sql(f"""SELECT a.id, b.id FROM {lateral(2)} a
        CROSS JOIN LATERAL vector_search('db.line', 'v', a.v, 1) b
        WHERE a.id IN (100, 700) AND b.id % 300 = 0 ORDER BY 1""")
    assert rows(found) == [(100, 0), (700, 600)]


def test_explain_shows_the_recheck_and_the_columns_fetched(db):
    logical, physical = plans(db, f"SELECT name FROM {literal()} WHERE id > 5 AND _score > 0.5")
    assert "before_top_k=[id > 5], after_top_k=[" in logical
    assert re.search(r"after_top_k=\[.*_score > 0.5\], fetch=\[id, name\]", physical)
    assert re.search(r"FilterExec: .*id@0 > 5", physical)
    _, physical = plans(db, f"SELECT name FROM {lateral()} r WHERE r.id > 5 AND upper(tag) = 'ODD'")
    assert "fetch=[name]" in physical
    assert "snapshot=3, columns=[tag, _ROW_ID], filters=[id > 5]" in physical


@pytest.mark.parametrize(
    ("where", "scanned"),
    [
        ("r.about.half = 400", "columns=[_ROW_ID], filters=[about.half = 400]"),
        ("r.about.half % 500 = 400", "columns=[about.half, _ROW_ID], filters=[]"),
    ],
)
@either_form
def test_the_scan_for_row_ids_reads_only_the_fields_tested(db, search, where, scanned):
    assert scanned in plans(db, f"SELECT r.id FROM {search} r WHERE {where}")[1]


@pytest.mark.parametrize("where", ["r.id >= 700", "r.id % 1000 >= 700"])
def test_one_filter_evaluation_serves_all_batches_and_partitions(db, where):
    db.sql("SET datafusion.execution.batch_size = 10")
    db.register("part", queries(*[[n, 0] for n in range(100)]))
    db.sql("DROP TABLE q")
    db.sql(f"CREATE VIEW q AS {' UNION ALL '.join(['SELECT * FROM part'] * 4)}")
    query = f"SELECT r.id FROM {lateral(1)} r WHERE {where}"
    assert column(db.sql(query)) == [700] * 400
    plan = db.sql(f"EXPLAIN ANALYZE {query}")["plan"][0].as_py()
    search = next(line for line in plan.splitlines() if "LateralVectorSearchExec" in line)
    counters = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)[],]", search)}
    assert counters["filter_evaluations"] == 1
    assert (counters["queries"], counters["query_batches"]) == (400, 40)
    assert re.search("lists_probed=[1-9]", search)  # A large count is shown as "1.60 K".


def test_long_predicates(db):
    search = f"SELECT id FROM {literal()} WHERE "
    ids = range(500, 20_500)
    assert column(db.sql(search + " OR ".join(f"id = {n}" for n in ids))) == [500, 501, 502]
    assert column(db.sql(search + f"id IN {tuple(ids)}")) == [500, 501, 502]
    with pytest.raises(lakesift.InvalidArgument, match="nested more than 256"):
        db.sql(search + "id" + " + 1" * 5000 + " > 0")


@pytest.mark.parametrize(
    ("source", "tested"), [(literal(), "id"), ("db.line", "id"), ("db.line", "id + 0")]
)
def test_long_chains_do_not_overflow_the_stack(db, source, tested):
    select = f"SELECT id FROM {source} WHERE tag = 'odd' AND ({{}}) ORDER BY id LIMIT 3"
    every = " AND ".join(f"{tested} <> {n}" for n in range(-9000, 500))
    some = " OR ".join(f"{tested} > {n}" for n in range(500, 10_000))
    assert column(db.sql(select.format(every))) == [501, 503, 505]
    assert column(db.sql(select.format(some))) == [501, 503, 505]


def test_a_long_chain_may_use_both_sides(db):
    many = " AND ".join(f"r.id <> {n} AND r.id <> q.n + {n + 501}" for n in range(500))
    query = f"SELECT r.id FROM {lateral()} r WHERE {many} AND r.id IN (SELECT id FROM db.line)"
    assert column(db.sql(query)) == [500, 1001, 1002]

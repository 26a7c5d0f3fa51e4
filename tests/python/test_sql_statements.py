"""The statements of paimon-rust's manual, and those that could overflow the stack."""

import pytest

import lakesift
from sql_support import column, connect, literal, shell
from support import line, run_python


@pytest.fixture
def db(tmp_path):
    lakesift.create(tmp_path / "db.db/line", line(range(5)))
    return connect(tmp_path)


@pytest.mark.parametrize(
    "key", ["paimon.diskann.l_search", "paimon.vindex.reader.memory-budget-bytes"]
)
def test_settings_of_other_readers_are_checked_and_ignored(db, key):
    db.sql("SET 'paimon.ivf.nprobe' = '32'")
    db.sql(f"SET '{key}' = '4294967296'")
    assert column(db.sql(f"SELECT id FROM {literal()}")) == [0, 1, 2]
    db.sql(f"RESET '{key}'")
    with pytest.raises(lakesift.InvalidArgument, match="takes"):
        db.sql(f"SET '{key}' = 'many'")


@pytest.mark.parametrize("target", ["db", "DB", "paimon.db", '"db"', "`db`"])
def test_use(db, target):
    db.sql(f"USE {target}")
    assert column(db.sql(f"SELECT id FROM {literal(1, 'line')} JOIN line USING (id)")) == [0]
    with pytest.raises(lakesift.InvalidArgument, match="no database 'paimon.nope'"):
        db.sql("USE nope")
    db.sql("USE default")
    with pytest.raises(lakesift.InvalidArgument, match="paimon.default.line' not found"):
        db.sql("SELECT * FROM line")


@pytest.mark.parametrize("kind", ["TEMPORARY VIEW", "TEMPORARY TABLE"])
@pytest.mark.parametrize("name", ["near", "paimon.db.near"])
def test_temporary_views_and_tables(db, tmp_path, kind, name):
    db.sql(f"CREATE {kind} IF NOT EXISTS {name} AS SELECT id FROM {literal(2)}")
    db.sql(f"CREATE {kind} IF NOT EXISTS {name} AS SELECT 9 AS id")
    assert column(db.sql(f"SELECT id FROM {name}")) == [0, 1]
    db.sql(f"CREATE OR REPLACE {kind.replace('ORARY', '')} {name} AS SELECT 9 AS id")
    assert column(db.sql(f"SELECT id FROM {name}")) == [9]
    db.sql(f"DROP {kind} {name}")
    db.sql(f"DROP {kind} IF EXISTS {name}")
    with pytest.raises(lakesift.InvalidArgument, match="not found"):
        db.sql(f"SELECT id FROM {name}")
    assert [path.name for path in (tmp_path / "db.db").iterdir()] == ["line"]


def chain_of_ctes(count, step):
    steps = "".join(f", c{n + 1} AS ({step.format(f'c{n}')})" for n in range(count))
    return f"WITH c0 AS (SELECT 1 AS x){steps} SELECT count(*) FROM c{count}"


def counted(operator, count):
    return f"SELECT count(*) FROM ({operator.join(f'SELECT {n % 1000}' for n in range(count))})"


def all_of(test, count):
    return " AND ".join(map(test.format, range(count)))


def all_pairs_differ(count):
    columns = ", ".join(f"{n} AS a{n}" for n in range(count))
    tests = " AND ".join(f"a{m} <> a{n}" for m in range(count) for n in range(m))
    return f"SELECT 1 FROM (SELECT {columns}) WHERE {tests}"


PATTERN = "SELECT * FROM t MATCH_RECOGNIZE (PATTERN ({}) DEFINE a AS true)"
LONG = {
    "union all": (counted(" UNION ALL ", 3000), "3000"),
    "union": (counted(" UNION ", 1100), "1000"),
    "few excepts": (counted(" EXCEPT ", 100), "1"),
    "excepts": (counted(" EXCEPT ", 3000), "more than 256 levels"),
    "mixed unions": ("SELECT 1" + " UNION SELECT 1 UNION ALL SELECT 1" * 1500, "more than 256"),
    "few ctes": (chain_of_ctes(300, "SELECT x + 1 AS x FROM {} LIMIT 1"), "1"),
    "ctes": (chain_of_ctes(3000, "SELECT x FROM {}"), "more than 1000 levels"),
    "joins": ("SELECT 1 FROM t" + " CROSS JOIN t" * 50_000, "more than 1000 joins"),
    "more ctes": (chain_of_ctes(6000, "SELECT 1 FROM {}"), "more than 5000 joins and CTEs"),
    "sums": ("SELECT 1" + "+1" * 300_000, "more than 256 levels"),
    "bad sums": ("SELECT 1" + "+1" * 300_000 + "+", "Expected: an expression"),
    "types": ("SELECT NULL::int" + "[]" * 100_000, "more than 256 levels"),
    "pivots": ("SELECT * FROM t" + " PIVOT (sum(a) FOR b IN (1))" * 20_000, "PIVOT"),
    "explains": ("EXPLAIN " * 20_000 + "SELECT 1", "EXPLAIN more than 50 times"),
    "column types": ("CREATE TABLE t (a int" + "[2]" * 100_000 + ")", "more than 256 levels"),
    "arrow types": (f"SELECT arrow_cast(1, '{'List(' * 20_000}')", "more than 256 levels"),
    "cases": ("SELECT " + "CASE WHEN true THEN " * 60 + "1" + " END" * 60, "about 50 levels"),
    "nots": ("SELECT " + "NOT " * 60 + "true", "about 50 levels"),
    "patterns": (PATTERN.format("(" * 20_000 + "a" + ")" * 20_000), "more than 256 levels"),
    "repeats": (PATTERN.format("a" + "*" * 100_000), "MATCH_RECOGNIZE is not supported"),
    "having": (f"SELECT count(*) HAVING {all_of('count(*) > -{}', 10_000)}", "1"),
    "subqueries": (f"SELECT 1 WHERE {all_of('1 IN (SELECT {})', 3000)}", "more than 1000 levels"),
    "pairs": (all_pairs_differ(100), "more than 1000 conjuncts"),
    "cube": (f"SELECT 1 GROUP BY CUBE {tuple(range(40))}", "more than 16 members"),
    "merged sums": (chain_of_ctes(60, f"SELECT x{' + 1' * 200} AS x FROM {{}}"), "more than 2000"),
    "doubling": (chain_of_ctes(40, "SELECT x FROM {0} UNION ALL SELECT x FROM {0}"), "steps"),
    "subscripts": ("SELECT [1]" + "[1]" * 5000, "more than 256 levels"),
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_statement_is_answered_or_names_a_limit(tmp_path, name):
    text, expected = LONG[name]
    (tmp_path / "statement.sql").write_text(text)
    printed = run_python(
        """
        import sys, pathlib, lakesift, lakesift_sql
        text = pathlib.Path(sys.argv[1], "statement.sql").read_text()
        try:
            print(lakesift_sql.connect(sys.argv[1]).sql(text)[0][0])
        except lakesift.InvalidArgument as error:
            print(error)
        """,
        tmp_path,
    )
    if expected.isdigit():
        assert printed == expected
        assert shell(tmp_path, "--format", "csv", input=text).stdout.split() == [
            "count(*)",
            expected,
        ]
    else:
        assert expected in printed
        assert expected in shell(tmp_path, input=text, status=1).stderr

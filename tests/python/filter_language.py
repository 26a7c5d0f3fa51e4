"""Rows of every type, and random filters over the whole language, for lakesift and for DuckDB.

A filter is spelled twice. The two spellings differ only as docs/filters.md lists.
"""

import datetime as dt
import json
import math
import random
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa

WORDS = ["", "a", "ada", "Ada", "ADA", "adam", "b_c", "50%", "été", "ÉTÉ", "it's", "a1", "x\ny"]
TAGS = ["a", "b", "c", "d", "e", "ada"]
REALS = [0.0, -0.0, 0.25, 0.5, 1.0, 1.5, 2.0, -3.0, 7.0, 0.1, 19.99, math.inf, -math.inf, math.nan]
DAYS = [dt.date(2024, 1, 31), dt.date(2024, 2, 29), dt.date(2024, 3, 1), dt.date(1969, 12, 31)]
DAYS += [dt.date(2023, 2, 28), dt.date(2200, 1, 1)]
TIMES = [dt.time(0), dt.time(12), dt.time(12, 0, 0, 500_000), dt.time(23, 59, 59)]
MOMENTS = [dt.datetime.combine(day, time) for day in DAYS for time in TIMES]
INTERVALS = ["1 day", "12 hours", "1 month", "-1 year", "30 days", "1 month 1 day", "0.5 seconds"]

POINT = pa.struct({"x": pa.float64(), "name": pa.string()})
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "part": pa.int32(),
        "tiny": pa.int8(),
        "n": pa.int32(),
        "big": pa.int64(),
        "price": pa.decimal128(6, 2),
        "cost": pa.decimal128(20, 3),
        "f": pa.float32(),
        "d": pa.float64(),
        "s": pa.string(),
        "t": pa.string(),
        "digits": pa.string(),
        "bin": pa.binary(),
        "flag": pa.bool_(),
        "day": pa.date32(),
        "clock": pa.time32("ms"),
        "ms": pa.timestamp("ms"),
        "us": pa.timestamp("us", "UTC"),
        "ns": pa.timestamp("ns"),
        "seen": pa.timestamp("us", "UTC"),
        "tags": pa.list_(pa.string()),
        "wanted": pa.list_(pa.string()),
        "sizes": pa.list_(pa.int32()),
        "meta": pa.struct({"rank": pa.int32(), "at": POINT, "labels": pa.list_(pa.string())}),
        "attrs": pa.map_(pa.string(), pa.string()),
        "points": pa.map_(pa.int32(), POINT),
        "j": pa.string(),
        "v": pa.list_(pa.float32(), 2),
    }
)


def make_rows(count, seed):
    rng = random.Random(seed)
    now = dt.datetime.now(dt.UTC)
    pick = rng.choice

    def maybe(value):
        return None if rng.random() < 0.12 else value

    def some(values):
        return [maybe(pick(values)) for _ in range(rng.randrange(4))]

    def point():
        return maybe({"x": maybe(pick(REALS)), "name": maybe(pick(WORDS))})

    def document():
        parts = {"a": pick(WORDS), "n": rng.randint(-3, 9), "l": some(TAGS), "o": {"a": pick(TAGS)}}
        kept = {key: maybe(value) for key, value in parts.items() if rng.random() < 0.8}
        return pick([json.dumps(kept)] * 8 + [json.dumps(some(TAGS)), json.dumps(kept)[:-1]])

    def row():
        return {
            "tiny": pick([-128, -1, 0, 1, 2, 3, 127]),
            "n": rng.randint(-3, 9),
            "big": pick([rng.randint(-3, 9), rng.randint(-1000, 1000)]),
            "price": Decimal(pick([0, 10, 50, 100, 150, 200, 1999, -300, 255])) / 100,
            "cost": Decimal(pick([0, 100, 500, 1000, 1505, 19990, -2500])) / 1000,
            "f": pick(REALS),
            "d": pick(REALS),
            "s": pick(WORDS),
            "t": pick([*WORDS, "a%", "_d_"]),
            "digits": pick(["0", "1", "-3", " 7 ", "+2", "12"]),
            "bin": pick([b"", b"a", b"ada", b"\xff\x00"]),
            "flag": pick([True, False]),
            "day": pick(DAYS),
            "clock": pick(TIMES),
            "ms": pick(MOMENTS),
            "us": pick(MOMENTS),
            "ns": pick(MOMENTS),
            # Half a day from any whole number of days before now.
            "seen": now - dt.timedelta(days=rng.randint(-2, 12), hours=12),
            "tags": some(TAGS),
            "wanted": rng.sample(TAGS, rng.randrange(3)),
            "sizes": some(range(6)),
            "meta": {"rank": maybe(rng.randint(-3, 9)), "at": point(), "labels": maybe(some(TAGS))},
            "attrs": {key: maybe(pick(WORDS)) for key in rng.sample(TAGS, 3)},
            "points": {key: point() for key in rng.sample(range(3), 2)},
            "j": document(),
        }

    rows = [
        {name: maybe(value) for name, value in row().items()} | {"id": i, "v": [i, 0]}
        for i in range(count)
    ]
    # Each partition's rows are neighbours, so that files have more than a few.
    return pa.Table.from_pylist([r | {"part": r["id"] // 50 % 3} for r in rows], SCHEMA)


class Sql(NamedTuple):
    ours: str
    duck: str
    params: tuple = ()


def form(ours, *parts, duck=None):
    """Fills the {} of both spellings with the parts, which DuckDB gets in parentheses."""
    return Sql(
        ours.format(*(part.ours for part in parts)),
        "(" + (duck or ours).format(*(part.duck for part in parts)) + ")",
        sum((part.params for part in parts), ()),
    )


def spell(value):
    if value is None:
        return "NULL"
    if isinstance(value, list):
        return "[" + ", ".join(map(spell, value)) + "]"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    for kind, keyword in [(dt.datetime, "TIMESTAMP"), (dt.date, "DATE"), (dt.time, "TIME")]:
        if isinstance(value, kind):
            return f"{keyword} '{value}'"
    return str(value)


class Filters:
    """Each method gives a random expression of one type. None can overflow or divide by zero."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice

    def choose(self, depth, leaves, operations):
        return self.pick(operations if depth > 0 and self.rng.random() < 0.6 else leaves)()

    def column(self, *names):
        name = self.pick(names)
        # DuckDB reserves AT, and cannot compare a zoned timestamp with one in nanoseconds.
        return Sql(name, "us::TIMESTAMP" if name == "us" else name.replace(".at", '."at"'))

    def value(self, values):
        """A literal or a parameter."""
        value = self.pick(values)
        duck = f"from_hex('{value.hex()}')" if isinstance(value, bytes) else spell(value)
        return Sql("?", duck, (value,)) if self.rng.random() < 0.3 else Sql(spell(value), duck)

    def values(self, values, fewest=0):
        return self.value([[self.pick(values) for _ in range(self.rng.randint(fewest, 4))]])

    def json(self, *paths):
        path = self.pick(paths)
        return Sql(f"j {path}", f"(CASE WHEN json_valid(j) THEN j END {path})")

    def integer(self, depth):
        def sub():
            return self.integer(depth - 1)

        def combine(symbol, right):
            duck = "{}::BIGINT " + symbol.replace("/", "//") + " {}"
            return form(f"({{}} {symbol} {{}})", sub(), right, duck=duck)

        leaves = [
            lambda: self.column("tiny", "n", "big", "part", "id", "meta.rank"),
            lambda: self.column("n", "meta.rank"),
            lambda: self.value([-3, -1, 0, 1, 2, 3, 7, 200]),
        ]
        operations = [
            lambda: combine(self.pick("+-*"), sub()),
            lambda: combine(self.pick("/%"), self.value([-2, -1, 2, 3])),
            lambda: combine(
                self.pick("/%"), form("(abs({}) + 1)", sub(), duck="abs({}::BIGINT)+1")
            ),
            lambda: form("({} + {} * 2)", sub(), sub(), duck="{} + {}::BIGINT * 2"),
            lambda: form("- {}", sub(), duck="- {}::BIGINT"),
            lambda: form("coalesce({}, {})", sub(), sub()),
            lambda: form("length({})", self.pick([self.text(depth - 1), self.column("tags")])),
            lambda: form(
                "CAST({} AS INT)", self.pick([self.column("digits"), self.json("->> 'n'")])
            ),
            lambda: form("CAST({} AS BIGINT)", self.decimal(depth - 1), duck="trunc({})::BIGINT"),
            lambda: form("({})::INT", self.condition(depth - 1)),
            lambda: form("({} - {})", self.date(depth - 1), self.date(0)),
        ]
        return self.choose(depth, leaves, operations)

    def decimal(self, depth):
        def sub():
            return self.decimal(depth - 1)

        leaves = [
            lambda: self.column("price", "cost"),
            lambda: self.column("price", "cost"),
            lambda: self.value([Decimal(text) for text in ("0.1", "1.5", "19.99", "-3.0", "2.55")]),
        ]
        operations = [
            lambda: form(
                f"({{}} {self.pick('+-')} {{}})", sub(), self.pick([sub(), self.integer(0)])
            ),
            lambda: form(
                "({} * {})", sub(), self.pick([self.column("price"), self.value([2, -3])])
            ),
            lambda: form("({} % {})", sub(), self.value([2, Decimal("0.3")])),
            lambda: form(self.pick(["abs({})", "- {}"]), sub()),
            lambda: form("coalesce({}, {})", sub(), self.pick([sub(), self.integer(0)])),
            lambda: form("CAST({} AS DECIMAL(18, 1))", self.pick([sub(), self.integer(0)])),
            lambda: form("CAST({} AS DECIMAL(9, 2))", self.column("digits")),
        ]
        return self.choose(depth, leaves, operations)

    def real(self, depth):
        def sub():
            return self.real(depth - 1)

        def operand():
            return self.pick([sub(), self.integer(0), self.value([0.1, 1.5, -2.0])])

        leaves = [
            lambda: self.column("d", "d", "f", "meta.at.x", "points[1].x"),
            lambda: self.column("d", "f"),
            lambda: form("CAST({} AS DOUBLE)", self.value(["NaN", "inf", "-0.0", "0.1", "1.5"])),
        ]
        operations = [
            lambda: form(f"({{}} {self.pick('+-*')} {{}})", sub(), operand()),
            lambda: form(f"({{}} {self.pick('/%')} {{}})", sub(), self.value([2, 0.5, -4])),
            lambda: form("({} / {})", self.integer(depth - 1), self.value([2.0, 0.3])),
            lambda: form(self.pick(["abs({})", "- {}"]), sub()),
            lambda: form("coalesce({}, {})", sub(), operand()),
            lambda: form(
                "CAST({} AS DOUBLE)", self.pick([self.integer(0), self.decimal(0), sub()])
            ),
            lambda: form("CAST({} AS FLOAT)", sub()),
        ]
        return self.choose(depth, leaves, operations)

    def text(self, depth):
        def sub():
            return self.text(depth - 1)

        leaves = [
            lambda: self.column("s", "t", "meta.at.name", "meta['at'].name", "points[0].name"),
            lambda: self.column("s", "t"),
            lambda: form("attrs[{}]", self.value(TAGS)),
            lambda: self.json("->> 'a'", "-> 'o' ->> 'a'", "-> 'l' ->> 1", "->> 0", "->> 'n'"),
            lambda: self.value(WORDS),
        ]
        operations = [
            lambda: form(self.pick(["lower({})", "upper({})"]), sub()),
            lambda: form("coalesce({}, {})", sub(), sub()),
            lambda: form(
                "CAST({} AS VARCHAR)",
                self.pick([self.integer(depth - 1), self.column("price", "day", "flag")]),
            ),
        ]
        return self.choose(depth, leaves, operations)

    def date(self, depth):
        leaves = [lambda: self.column("day"), lambda: self.value(DAYS)]
        operations = [
            lambda: form(f"({{}} {self.pick('+-')} {{}})", self.date(depth - 1), self.column("n")),
            lambda: form("CAST({} AS DATE)", self.moment(depth - 1)),
            lambda: form("coalesce({}, {})", self.date(depth - 1), self.date(0)),
        ]
        return self.choose(depth, leaves, operations)

    def moment(self, depth):
        def sub():
            return self.moment(depth - 1)

        leaves = [
            lambda: self.column("ms", "us", "ns", "day"),
            lambda: self.column("ms", "us"),
            lambda: self.value(MOMENTS),
        ]
        operations = [
            lambda: form(f"({{}} {self.pick('+-')} INTERVAL '{self.pick(INTERVALS)}')", sub()),
            lambda: form("({} + {} * INTERVAL '6' HOUR)", sub(), self.column("n")),
            lambda: form("coalesce({}, {})", self.column("ms", "us"), sub()),
            lambda: form("CAST({} AS TIMESTAMP)", sub()),
            lambda: form("CAST(CAST({} AS VARCHAR) AS TIMESTAMP)", self.column("ms", "day")),
        ]
        return self.choose(depth, leaves, operations)

    def operands(self, depth):
        """A function that gives values which can be compared, and some constants for them."""
        numbers = [0, 1, 2, 3, -3, Decimal("1.5"), Decimal("0.5"), Decimal("19.99")]
        kinds, constants = self.pick(
            [
                ([self.integer], numbers),
                ([self.integer, self.decimal], numbers),
                ([self.real, self.real, self.integer], numbers),
                ([self.text], WORDS),
                ([self.text], WORDS),
                ([self.moment, self.moment, self.date], MOMENTS),
                ([lambda _: self.column("d", "f", "price")], numbers),
                ([lambda _: self.column("bin")], [b"", b"a", b"\xff\x00"]),
                ([lambda _: self.column("clock")], TIMES),
                ([lambda d: form("({})", self.condition(d - 1))], [True, False]),
            ]
        )
        return lambda: self.pick(kinds)(depth), constants

    def comparison(self, depth):
        operand, constants = self.operands(depth)
        negation = self.pick(["", "NOT "])

        def other():
            return operand() if self.rng.random() < 0.5 else self.value(constants * 5 + [None])

        def in_pairs(ours, duck):
            return form("{} " + negation + ours, operand(), other(), other(), duck=negation + duck)

        def in_list():
            items = [self.pick(constants * 5 + [None]) for _ in range(self.rng.randrange(4))]
            listed = ", ".join(self.value([item]).duck for item in items)
            duck = f"{{}} {negation}IN ({listed})" if items else f"{negation}FALSE"
            return form(f"{{}} {negation}IN ({{}})", operand(), Sql("?", "", (items,)), duck=duck)

        symbol = self.pick(["=", "<>", "<", "<=", ">", ">="])
        forms = [
            lambda: form(f"{{}} {symbol} {{}}", operand(), other()),
            lambda: form(f"{{}} {symbol} {{}}", other(), operand()),
            lambda: form(f"{{}} IS {negation}DISTINCT FROM {{}}", operand(), other()),
            lambda: in_pairs("BETWEEN {} AND {}", "({0} >= {1} AND {0} <= {2})"),
            lambda: in_pairs("IN ({}, {})", "({0} = {1} OR {0} = {2})"),
            lambda: form(f"{{}} IS {negation}NULL", operand()),
            in_list,
        ]
        return self.pick(forms)()

    def matching(self, depth):
        text = self.text(depth)
        patterns = ["a%", "%a", "_d_", "%d%", "É%", "%", "b_c", "ada"]
        pattern = self.pick([self.value(patterns), self.value(patterns), self.column("t")])
        part = self.pick([self.value(WORDS), self.column("t")])
        expression = self.value(["^a", "a$", "^a[0-9]", "^.t.$", "d|b", "x.y", "^y", "a{2}|^$"])
        flags = self.value(["i", "s"])
        function = self.pick(["starts_with", "ends_with", "contains"])
        return self.pick(
            [
                form(
                    f"{{}} {self.pick(['LIKE', 'NOT LIKE', 'ILIKE', 'NOT ILIKE'])} {{}}",
                    text,
                    pattern,
                ),
                form("{} LIKE '%!%' ESCAPE '!'", text),
                form(function + "({}, {})", text, part),
                form("regexp_like({}, {})", text, expression, duck="regexp_matches({}, {})"),
                form(
                    "regexp_like({}, {}, {})",
                    text,
                    expression,
                    flags,
                    duck="regexp_matches({}, {}, {})",
                ),
            ]
        )

    def on_arrays(self, depth):
        array, elements = self.pick([("tags", TAGS), ("meta.labels", TAGS), ("sizes", range(7))])
        array = self.column(array)
        element = self.text(depth) if elements is TAGS else self.integer(depth)
        any_of = self.pick(["array_has_any", "list_has_any"])
        # Where the value is NULL, DuckDB gives NULL even for an empty array.
        contains = "len({0}) IS DISTINCT FROM 0 AND array_contains({0}, {1})"
        return self.pick(
            [
                form("array_contains({}, {})", array, self.value(elements)),
                form("array_has({}, {})", array, element, duck=contains),
                form("array_contains({}, {})", self.values([*elements, None], 1), element),
                form(any_of + "({}, {})", array, self.values([*elements, None])),
                form(any_of + "({}, {})", self.values(elements), array),
                form("array_has_all({}, {})", array, self.values(elements[:3])),
                form(
                    "array_has_all({}, wanted)", self.pick([self.column("tags"), self.values(TAGS)])
                ),
                form("array_has_any(tags, meta.labels)"),
                form("{} IS NULL", self.pick([array, self.column("meta", "meta.at", "attrs")])),
            ]
        )

    def on_time(self):
        days = self.rng.randint(0, 9)
        return self.pick(
            [
                form(f"seen > now() - INTERVAL '{days} days'"),
                form(f"now() - seen < INTERVAL {days} DAY"),
                form(f"seen + INTERVAL '{days}' DAY >= current_timestamp"),
                form("{} <= current_date", self.column("day", "ms")),
                form("{} - ms > INTERVAL '12 hours'", self.column("ms", "us")),
            ]
        )

    def condition(self, depth):
        def sub():
            return self.condition(depth - 1)

        inner = self.rng.randint(0, max(depth, 0))
        if depth < 0:
            return self.pick([self.column("flag"), form("n > 2"), form("s = 'ada'")])
        leaves = [lambda: self.comparison(inner)] * 6 + [
            lambda: self.matching(inner),
            lambda: self.on_arrays(inner),
            lambda: self.on_arrays(inner),
            lambda: self.pick([self.column("flag"), self.on_time(), self.on_time()]),
            # The guard keeps the division from the rows that would fail it, wherever it stands.
            lambda: form("(9 / n > 1 AND n <> 0)", duck="9 // nullif(n, 0) > 1 AND n <> 0"),
            lambda: form("(n + 0 = 0 OR big % n = 1)", duck="n = 0 OR big % nullif(n, 0) = 1"),
        ]
        truth_test = self.pick(["IS TRUE", "IS NOT TRUE", "IS FALSE", "IS NOT FALSE", "IS NULL"])
        operations = [
            lambda: form("({} AND {})", sub(), sub()),
            lambda: form("({} OR {})", sub(), sub()),
            lambda: form("({} OR {} AND {})", sub(), sub(), sub()),
            lambda: form("NOT {}", sub()),
            lambda: form("({}) " + truth_test, sub()),
            lambda: form("coalesce({}, {})", sub(), sub()),
        ]
        return self.choose(depth, leaves, operations)

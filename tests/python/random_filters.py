"""Random SQL filters, each with a function of a row that gives True, False or None for unknown."""

import json
import re

COLOURS = ["red", "dark red", "blue", "", None]
# Field ids, by which a row holds its values.
ID, PART, DOC, SIZE, COLOUR, VECTOR, TAGS, LABELS, JSON, META = range(10)


def both(a, b):
    return False if a is False or b is False else a and b


def negation(a):
    return None if a is None else not a


def tests_of_numbers(size):
    return [
        (f"{{}} < {size}", lambda x: x < size),
        (f"{{}} IN ({size}, 3)", lambda x: x in (size, 3)),
        (f"abs({{}} - 9) * 2 <= {size}", lambda x: abs(x - 9) * 2 <= size),
        ("CAST({} AS BIGINT) % 3 = 1", lambda x: x % 3 == 1),
        (
            "current_date + CAST({} AS BIGINT) % 20 <= now() + INTERVAL '7 days'",
            lambda x: x % 20 <= 7,
        ),
    ]


def tests_of_text(colour):
    return [
        (f"{{}} <> '{colour}'", lambda x: x != colour),
        ("{} LIKE '%red'", lambda x: x.endswith("red")),
        (f"upper({{}}) = '{colour.upper()}'", lambda x: x == colour),
        (f"lower({{}}) IN ('{colour}', 'blue')", lambda x: x in (colour, "blue")),
        ("length({}) > 3", lambda x: len(x) > 3),
        ("regexp_like({}, '^[a-d]')", lambda x: re.match("[a-d]", x) is not None),
    ]


def tests_within(tests, path, pick):
    """The same tests of a part of the column, which may be NULL."""
    return [
        (sql.replace("{}", path), lambda x, test=test: None if pick(x) is None else test(pick(x)))
        for sql, test in tests
    ]


def tests_of_nested(field, size, colour):
    """Each is SQL with {} for the column, and a function of a value that is not NULL."""
    if field == TAGS:
        return [
            (f"array_has_any({{}}, [{size}, 3])", lambda x: size in x or 3 in x),
            (f"array_has_all({{}}, [{size}, 3])", lambda x: size in x and 3 in x),
        ]
    if field == LABELS:
        return tests_within(tests_of_text(colour), "{}['a']", lambda x: dict(x).get("a"))
    if field == JSON:
        return tests_within(tests_of_text(colour), "({} ->> 'a')", lambda x: json.loads(x)["a"])
    return [
        *tests_within(tests_of_numbers(size), "{}.rank", lambda x: x["rank"]),
        *tests_within(tests_of_text(colour), "{}.shade", lambda x: x["shade"]),
    ]


def random_filter(rng, columns, next_id, depth=2):
    """`columns` are those of table_model.py, by field id."""
    if depth > 0 and rng.random() < 0.5:
        (a, f), (b, g) = (random_filter(rng, columns, next_id, depth - 1) for _ in range(2))
        return [
            (f"({a} AND {b})", lambda row: both(f(row), g(row))),
            (f"({a} OR {b})", lambda row: negation(both(negation(f(row)), negation(g(row))))),
            (f"NOT ({a})", lambda row: negation(f(row))),
        ][rng.integers(3)]
    first, size = int(rng.integers(next_id + 1)), int(rng.integers(20))
    colour = COLOURS[rng.integers(4)]
    tests = {
        ID: [
            (f"{{}} >= {first}", lambda x: x >= first),
            (f"{{}} BETWEEN {first} AND {first + 40}", lambda x: first <= x <= first + 40),
        ],
        PART: [(f"{{}} = {size % 2}", lambda x: x == size % 2)],
        DOC: [(f"{{}} < {first // 4}", lambda x: x < first // 4)],
    }
    for field, column in columns.items():
        if TAGS <= field <= META:
            tests[field] = tests_of_nested(field, size, colour)
        elif column.is_text:
            tests[field] = tests_of_text(colour)
        elif field > DOC and column.is_number:
            tests[field] = tests_of_numbers(size)
    field = [*tests][rng.integers(len(tests))]
    name, key, luck = columns[field].name, columns[ID].name, rng.random()
    if luck < 0.1:
        return f"{name} IS NULL", lambda row: row.get(field) is None
    if luck < 0.2 and columns[field].is_number:
        return f"{name} IS DISTINCT FROM {size}", lambda row: row.get(field) != size
    if luck < 0.3 and columns[field].is_number:
        sql = f"coalesce({name}, 0) < {key} % 20"
        return sql, lambda row: (row.get(field) or 0) < row[ID] % 20
    sql, test = tests[field][rng.integers(len(tests[field]))]
    return sql.format(name), lambda row: None if row.get(field) is None else test(row[field])

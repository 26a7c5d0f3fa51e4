"""Random SQL filters, each with a function of a row that gives True, False or None for unknown."""

COLOURS = ["red", "dark red", "blue", "", None]
ID, PART, DOC, SIZE, COLOUR, VECTOR = range(6)  # Field ids, by which a row holds its values.


def both(a, b):
    return False if a is False or b is False else a and b


def negation(a):
    return None if a is None else not a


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
    tests = [
        (ID, f">= {first}", lambda x: x >= first),
        (ID, f"BETWEEN {first} AND {first + 40}", lambda x: first <= x <= first + 40),
        (PART, f"= {size % 2}", lambda x: x == size % 2),
        (DOC, f"< {first // 4}", lambda x: x < first // 4),
    ]
    for field, column in columns.items():
        if field > DOC and column.is_number:
            tests.append((field, f"< {size}", lambda x: x < size))
            tests.append((field, f"IN ({size}, 3)", lambda x: x in (size, 3)))
        if column.is_text:
            tests.append((field, f"<> '{colour}'", lambda x: x != colour))
            tests.append((field, "LIKE '%red'", lambda x: x.endswith("red")))
    field, sql, test = tests[rng.integers(len(tests))]
    name = columns[field].name
    if rng.random() < 0.1:
        return f"{name} IS NULL", lambda row: row.get(field) is None
    return f"{name} {sql}", lambda row: None if row.get(field) is None else test(row[field])

"""The commands that read, and what all commands share."""

import json
import os
import subprocess

import numpy as np
import pytest

import lakesift
from support import CLI, HANG, PLAIN, TABLES, cli, cli_rows, ids, nearest

COMMANDS = [
    "search",
    "scan",
    "count",
    "info",
    "check",
    "import",
    "index",
    "delete",
    "tag",
    "set-options",
]
ZEROS = json.dumps([0] * 16)
TIME_TRAVEL = TABLES / "time_travel"


def cli_ids(*args):
    return [row["id"] for row in cli_rows(*args)]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    assert command in cli("--help").stdout
    assert f"\n  lakesift {command} " in cli(command, "--help").stdout


def test_version_is_the_packages():
    assert cli("--version").stdout == f"lakesift {lakesift.__version__}\n"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["-k", 3, "--exact"], {"k": 3, "exact": True}),
        (["-k", 50, "--nprobe", 1, "--refine", 2], {"k": 50, "nprobe": 1, "refine": 2}),
        (["--recall", 0.5], {"recall": 0.5}),
        (["--no-indexes", "--min-score", 0.05], {"use_indexes": False, "min_score": 0.05}),
        (["--indexed-only", "--column", "embedding"], {"indexed_only": True}),
        (["--metric", "cosine", "--exact"], {"metric": "cosine", "exact": True}),
        (["--row-ids", "4, 8,15"], {"row_ids": [4, 8, 15]}),
        (["--threads", 1, "--cache-bytes", 0, "--exact"], {"exact": True}),
        (
            ["--where", "category = ? AND price > ?", "--param", "books", "--param", "-1.5"],
            {"where": "category = 'books' AND price > -1.5"},
        ),
    ],
    ids=str,
)
def test_search_flags_mirror_python(plain, query, flags, options):
    assert cli_ids("search", PLAIN, "--vector", query, *flags) == ids(
        plain.search(query, **options)
    )


def test_similar_to_takes_a_rows_vector(plain_rows):
    row = next(row for row in plain_rows.values() if row["embedding"] is not None)
    found = cli_ids("search", PLAIN, "--similar-to", f"id = {row['id']}", "--exact")
    assert found == nearest(plain_rows, row["embedding"], 10)


def test_similar_to_needs_one_row_with_a_vector():
    assert "0 rows" in cli("search", PLAIN, "--similar-to", "id < 0", status=1).stderr
    assert "2 rows" in cli("search", PLAIN, "--similar-to", "_ROW_ID < 2", status=1).stderr
    cosine = TABLES / "cosine"
    empty = ids(lakesift.open(cosine).scan(where="embedding IS NULL"))[0]
    assert "no vector" in cli("search", cosine, "--similar-to", f"id = {empty}", status=1).stderr


def test_queries_file_is_a_batch(plain_rows, query, tmp_path):
    np.save(tmp_path / "q.npy", [query, [0] * 16])
    rows = cli_rows("search", PLAIN, "--queries", tmp_path / "q.npy", "-k", 1, "--exact")
    assert [(row["_query"], row["id"]) for row in rows] == [
        (0, *nearest(plain_rows, query, 1)),
        (1, *nearest(plain_rows, [0] * 16, 1)),
    ]


def test_reports_are_pythons(plain):
    assert cli("info", PLAIN).stdout == f"{plain.info()}\n"
    assert cli_rows("info", PLAIN) == [plain.info().to_dict()]
    search = ["search", PLAIN, "--vector", ZEROS, "--where", "price < 9", "--exact"]
    plan = plain.explain([0] * 16, where="price < 9", exact=True)
    assert cli_rows(*search, "--explain") == [plan.to_dict()]
    assert cli(*search, "--explain").stdout == f"{plan}\n"
    assert cli_rows(*search, "--analyze")[0].keys() > plan.to_dict().keys()


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ([], 1600),
        (["--snapshot", 7], 1200),
        (["--tag", "first-load"], 400),
        (["--branch", "main"], 1600),
        (["--as-of", 1798167837888], 1200),
        (["--as-of", "2026-12-25T03:03:57.888Z"], 1200),
        (["--as-of", "2026-12-25 05:03:57.887+02:00"], 800),
        (["--as-of", "2100-01-01T00:00-0500"], 1600),
    ],
    ids=str,
)
def test_versions(flags, rows):
    assert cli("count", TIME_TRAVEL, *flags).stdout == f"{rows}\n"


@pytest.mark.parametrize(
    ("column", "text", "value"),
    [
        ("flag", "TRUE", True),
        ("i64", "9223372036854775807", 2**63 - 1),
        ("f32", "-5e-1", -0.5),
        ("d", "2024-02-29", "2024-02-29"),
        ("s", "", ""),
        ("s", "'a'", "a"),
        ("s", "'null'", "null"),
        ("s", "007", "007"),
        ("s", "[a,b]", "[a,b]"),
        ("s", "null", None),
    ],
)
def test_param_spellings(column, text, value):
    path, where = TABLES / "all_types", f"{column} >= ?"
    expected = lakesift.open(path).count(where, params=[value])
    assert cli("count", path, "--where", where, "--param", text).stdout == f"{expected}\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "required"),
        (["serch"], 'unknown command "serch"'),
        (["scan"], "TABLE"),
        (["scan", PLAIN, "--wher", "x"], "--wher"),
        (["scan", PLAIN, "--limit", "ten"], "--limit"),
        (["scan", PLAIN, "--limit", ""], "--limit"),
        (["scan", PLAIN, "--limit", 2**63], "--limit"),
        (["scan", PLAIN, "--format", "xml"], "jsonl"),
        (["scan", PLAIN, "--snapshot", 1, "--tag", "a"], "--tag"),
        (["scan", PLAIN, "--as-of", "2024-01-01T00:00:00"], "zone"),
        (["scan", PLAIN, "--param", 1], "--where"),
        (["scan", PLAIN, "--where", "id = 1", "--where", "id = 2"], "--where"),
        (["search", PLAIN], "--vector"),
        (["search", PLAIN, "--vector", ZEROS, "--similar-to", "id = 1"], "--similar-to"),
        (["search", PLAIN, "--vector", ZEROS, "--exact", "--nprobe", 1], "--nprobe"),
        (["search", PLAIN, "--vector", ZEROS, "--metric", "l3"], "cosine"),
        (["search", PLAIN, "--vector", ZEROS, "--explain", "--format", "csv"], "jsonl"),
        (["delete", "nowhere"], "--where"),
        (["index", "nowhere", "v", "--option", "nlist"], "KEY=VALUE"),
    ],
)
def test_bad_usage_exits_2(args, message):
    done = cli(*args, status=2)
    assert (done.stdout, message in done.stderr, "--help" in done.stderr) == ("", True, True)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["info", "nowhere"], "nowhere"),
        (["scan", PLAIN, "--where", "prise < 1"], "price"),
        (["scan", PLAIN, "--snapshot", 999], "999"),
        (["scan", PLAIN, "--select", "\x1b[2J"], "\\u001b[2J"),
        (["scan", PLAIN, "--threads", 0], "threads"),
        (["search", PLAIN, "--vector", "[1, 2]"], "16"),
        (["search", PLAIN, "--queries", "absent.npy"], "absent.npy"),
    ],
)
def test_failure_exits_1(args, message):
    done = cli(*args, status=1)
    assert done.stdout == ""
    assert done.stderr.startswith("lakesift: ")
    assert message in done.stderr


def scan_into(output):
    return subprocess.run([CLI, "scan", PLAIN], stdout=output, stderr=subprocess.PIPE, timeout=HANG)


def test_closed_pipe_is_quiet():
    read, write = os.pipe()
    os.close(read)
    done = scan_into(write)
    os.close(write)
    assert (done.returncode, done.stderr) == (0, b"")


def test_full_disk_is_a_failure():
    with open("/dev/full", "wb") as full:
        done = scan_into(full)
    assert done.returncode == 1
    assert b"standard output" in done.stderr

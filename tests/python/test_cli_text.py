"""The command's flags for searches by keywords."""

import csv
import gzip
import json
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from ray_support import local_cluster
from support import cli, cli_rows, ids
from text_guide import (
    BEST,
    FILTERED,
    NEAREST,
    PATH,
    ROW,
    ROWS,
    VECTOR,
    K,
    fused,
    ids_by_query,
    scores_by_id,
)

SEARCH = ["search", PATH, "-k", K]
BY_VECTOR = ["--vector", json.dumps(VECTOR), "--exact"]
HYBRID = [*SEARCH, *BY_VECTOR, "--text", "winter"]


def found(*flags):
    return [row["id"] for row in cli_rows(*SEARCH, *flags)]


def test_text_alone():
    assert found("--text", FILTERED["text"], "--where", FILTERED["where"]) == FILTERED["ids"][:K]
    books = [row["id"] for row in ROWS if row["category"] == "books"]
    assert found("--text", "books", "--text-column", "category") == books[:K]


@pytest.mark.parametrize(
    "text", ["-winter", "--winter", "[winter,]", '"winter', os.fsdecode(b"\xffwinter\xc3")]
)
def test_any_text_is_a_query(text):
    assert found("--text", text) == found(f"--text={text}") == BEST["winter"]


@pytest.mark.parametrize(
    "flags", [["--text", ""], ["--text="], *(["--text", t] for t in ("{}", "[]", "--", "--help"))]
)
def test_a_text_without_known_words_is_one_query_that_finds_nothing(flags):
    assert cli(*SEARCH, *flags, "--select", "id", "--format", "csv").stdout == "id,_score\n"


def test_values_and_file_names_are_taken_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = ["[[aabb]]", "[ab]", "[[]]", "[ab] ", "{}", " ", "", "--text="]
    (tmp_path / "[a,b]").mkdir()
    pq.write_table(pa.table({"s": texts, "v": [[1.0]] * len(texts)}), "[a,b]/rows.parquet")
    cli("import", "[[tt]]", "[a,b]")
    scan = ["scan", tmp_path / "[[tt]]", "--where", "s = ?"]
    for text in texts:
        for flags in (["--param", text], [f"--param={text}"]):
            assert cli_rows(*scan, *flags, "--select", "s") == [{"s": text}]
    assert [row["s"] for row in cli_rows("search", "[[tt]]", "--text", "[[aabb]]")] == texts[:1]


def test_repeated_text_is_a_batch():
    rows = cli_rows(*SEARCH, "--text", "winter", "--text", "", "--text", "piano rocket")
    assert ids_by_query(rows, 3) == [BEST["winter"], [], BEST["piano rocket"]]


LINES = '"winter", é\n\npiano\trocket'
FILES = {
    "no last line end": (LINES.encode(), []),
    "blank lines at the end": (f"{LINES}\n \n\n".encode(), []),
    "Notepad": (f"{LINES}\n".replace("\n", "\r\n").encode("utf-8-sig"), []),
    "PowerShell": (f"{LINES}\n".replace("\n", "\r\n").encode("utf-16"), []),
    "old Mac": (LINES.replace("\n", "\r").encode("mac-roman"), ["--encoding", "macintosh"]),
    "gzip": (gzip.compress(LINES.encode()), []),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_has_one_query_on_each_line(kind, tmp_path):
    content, flags = FILES[kind]
    (tmp_path / "q.txt").write_bytes(content)
    pq.write_table(pa.table({"v": [VECTOR] * 3}), tmp_path / "q.parquet")
    search = [*SEARCH, "--text-file", tmp_path / "q.txt", *flags]
    assert ids_by_query(cli_rows(*search), 3) == [BEST["winter"], [], BEST["piano rocket"]]
    rows = cli_rows(*search, "--queries", tmp_path / "q.parquet", "--exact")
    assert ids_by_query(rows, 3) == [list(fused("winter")), NEAREST, list(fused("piano rocket"))]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "q.txt has no queries"), (b"\n\n", "no queries"), (b"a\ncaf\xe9\n", "q.txt, line 2")],
)
def test_a_bad_file(content, message, tmp_path):
    (tmp_path / "q.txt").write_bytes(content)
    assert message in cli(*SEARCH, "--text-file", tmp_path / "q.txt", status=1).stderr


def test_text_beside_the_vectors_of_a_file(tmp_path):
    file = tmp_path / "q.csv"
    rows = [("winter", 0, VECTOR), ("", NEAREST[0], VECTOR), ("007", 0, VECTOR)]
    with file.open("w") as out:
        csv.writer(out).writerows([("words", "skip", "v"), *rows])
    flags = ["--queries", file, "--query-text", "words", "--where", "id <> ?", "--exact"]
    first, second, third = ids_by_query(cli_rows(*SEARCH, *flags, "--query-param", "skip"), 3)
    assert (first, second[:-1], third) == (list(fused("winter")), NEAREST[1:], NEAREST)


def test_a_file_of_one_vector(tmp_path):
    pq.write_table(pa.table({"n": [1], "v": [VECTOR]}), tmp_path / "q.parquet")
    search = [*SEARCH, "--queries", tmp_path / "q.parquet", "--exact"]
    assert ids_by_query(cli_rows(*search, "--text", "winter"), 1) == [list(fused("winter"))]
    assert '"n" is not' in cli(*search, "--query-text", "n", status=1).stderr
    assert '"words"' in cli(*search, "--query-text", "words", status=1).stderr


@pytest.mark.parametrize("vector", [BY_VECTOR, ["--similar-to", f"id = {ROW['id']}", "--exact"]])
def test_fusion_and_weights(vector):
    search = [*SEARCH, *vector, "--text", "winter"]
    assert scores_by_id(cli_rows(*search)) == pytest.approx(fused("winter"))
    rows = cli_rows(*search, "--fusion", "mrr", "--weights", "0.5, 3")
    assert scores_by_id(rows) == pytest.approx(fused("winter", 0, (0.5, 3)))


def test_a_route_that_did_not_find_a_row_is_null_in_each_format(tmp_path):
    search = [*HYBRID, "--select", "_vector_score,_text_score"]
    nulls = [[key not in NEAREST, key not in BEST["winter"], False] for key in fused("winter")]
    assert [[value is None for value in row.values()] for row in cli_rows(*search)] == nulls
    lines = cli(*search, "--format", "csv").stdout.splitlines()[1:]
    assert [[cell == "" for cell in line.split(",")] for line in lines] == nulls
    lines = cli(*search).stdout.splitlines()[2:]
    assert [[cell == "NULL" for cell in line.split()] for line in lines] == nulls
    cli(*search, "--output", tmp_path / "hits.parquet")
    rows = pq.read_table(tmp_path / "hits.parquet").to_pylist()
    assert [[value is None for value in row.values()] for row in rows] == nulls


def test_explain():
    [plan] = cli_rows(*HYBRID, "--fusion", "weighted_score", "--analyze")
    assert plan["fusion"] == "weighted_score"
    assert "content" in cli(*SEARCH, "--text", "winter", "--explain").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--text, --text-file, or one of --vector, --queries and --similar-to is required"),
        (["--text", "a", "--text-file", "f"], "excludes"),
        (["--query-text", "a"], "--query-text requires --queries"),
        (["--text", "a", "--encoding", "latin1"], "--encoding requires --queries or --text-file"),
        (["--vector", "[1]", "--text-column", "a"], "--text-column requires --text"),
        (["--text", "a", "--fusion", "mrr"], "--fusion requires both a vector and --text"),
        (["--vector", "[1]", "--weights", "1,2"], "--weights requires both a vector and --text"),
        (["--text", "a", "token=[hunter2]"], "not expected: token=..."),
        (["--fusion", "sum"], "rrf, mrr"),
        (["--weights", "1"], 'expected two numbers, as VECTOR,TEXT, not "1"'),
        (["--weights", "1,x"], 'expected a number, not "x"'),
    ],
)
def test_bad_usage(flags, message):
    assert message in cli(*SEARCH, *flags, status=2).stderr


def test_a_partitioned_table_that_grew_on_s3(minio):
    uri = minio.new_uri()
    first = [{"id": 0, "day": "a", "title": "dry socks", "v": [0.0, 0.0]}]
    table = lakesift.create(uri, first, partition_by=["day"], storage=minio.storage)
    for key, title in enumerate(["rain jacket", "sun hat", "cold rain today"], start=1):
        table.append([{"id": key, "day": "ab"[key % 2], "title": title, "v": [key, 0.0]}])
    storage = [f"--storage={key}={value}" for key, value in minio.storage.items()]
    search = ["search", uri, *storage, "--text", "rain", "--text-column", "title"]
    assert [row["id"] for row in cli_rows(*search)] == [1, 3]
    assert [row["id"] for row in cli_rows(*search, "--vector", "[0, 0]")] == [1, 3, 0, 2]


def test_on_ray(monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.setenv("LAKESIFT_PYTHON", sys.executable)
    with local_cluster(2):
        rows = cli_rows(*HYBRID, "--ray", "--weights", "1,2")
        by_python = lakesift.open(PATH).search(
            k=K, text="\ud800winter", executor=lakesift.RayExecutor()
        )
    assert scores_by_id(rows) == pytest.approx(fused("winter", weights=(1, 2)))
    assert ids(by_python) == BEST["winter"]

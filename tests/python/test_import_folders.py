"""Folders, globs and Hive-style keys."""

import datetime as dt
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakesift
from minio_server import ACCESS_KEY, REGION, SECRET_KEY
from support import cli, ids, line

LANGUAGES = {0: "en", 1: "en", 2: "de"}


def write(file, numbers):
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = line(numbers)
    if file.suffix == ".parquet":
        pq.write_table(rows, file)
    elif file.suffix == ".jsonl":
        file.write_text("".join(json.dumps(row) + "\n" for row in rows.to_pylist()))
    else:
        cells = (f'{row["id"]},"{row["v"]}",{row["tag"]}\n' for row in rows.to_pylist())
        file.write_text("id,v,tag\n" + "".join(cells))
    return file


def export(folder, extension="parquet"):
    """As Spark leaves it."""
    write(folder / f"lang=en/part-0.{extension}", [0, 1])
    write(folder / f"lang=de/part-0.{extension}", [])
    write(folder / f"lang=de/part-1.{extension}", [2])
    write(folder / f"_temporary/lang=fr/part-0.{extension}", [9])
    (folder / f"lang=en/.part-0.{extension}.crc").write_bytes(b"crc\0")
    (folder / "_SUCCESS").touch()
    return folder


def values(table, name):
    return {row["id"]: row[name] for row in table.scan().read_all().to_pylist()}


@pytest.mark.parametrize("extension", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("pattern", ["", "*/*.{}", "**/part-?.{}", "**", "*", "lang=[de]*"])
def test_a_folder_and_a_glob_give_the_keys(extension, pattern, tmp_path):
    source = export(tmp_path / "out", extension) / pattern.format(extension)
    assert values(lakesift.create(tmp_path / "t", source), "lang") == LANGUAGES


@pytest.mark.parametrize("pattern", ["lang=*/*.parquet", "*"])
def test_what_a_shell_expands_gives_the_keys(pattern, tmp_path):
    export(tmp_path / "out")
    names = [path.relative_to(tmp_path) for path in (tmp_path / "out").glob(pattern)]
    cli("import", "t", *(name for name in names if name.name[0] != "."), cwd=tmp_path)
    assert values(lakesift.open(tmp_path / "t"), "lang") == LANGUAGES


def test_keys_are_appended_and_can_partition(tmp_path):
    table = lakesift.create(tmp_path / "t", export(tmp_path / "out"), partition_by=["lang"])
    table.append(write(tmp_path / "more/lang=7/a.csv", [3]))
    write(tmp_path / "rest/LANG=fr/a.parquet", [4])
    cli("import", tmp_path / "t", "*/*.parquet", cwd=tmp_path / "rest")
    assert values(table, "lang") == LANGUAGES | {3: "7", 4: "fr"}


@pytest.mark.parametrize(
    ("folders", "kind", "wanted"),
    [
        (["9", "-10", "__HIVE_DEFAULT_PARTITION__"], pa.int64(), [9, -10, None]),
        (["2024-01-31", "NULL"], pa.date32(), [dt.date(2024, 1, 31), None]),
        (["2024-01-31 10%3A30%3A00"], pa.timestamp("us"), [dt.datetime(2024, 1, 31, 10, 30)]),
        (["007", "8"], pa.string(), ["007", "8"]),
        (["1.10", "NA", ""], pa.string(), ["1.10", "NA", ""]),
        (["a%2Fb%3Dc", "%C5%81+x", "50%", "a=b"], pa.string(), ["a/b=c", "Ł+x", "50%", "a=b"]),
    ],
    ids=str,
)
def test_the_values_and_types_of_keys(folders, kind, wanted, tmp_path):
    for number, folder in enumerate(folders):
        write(tmp_path / f"out/my%20key={folder}/sub/a.parquet", [number])
    table = lakesift.create(tmp_path / "t", tmp_path / "out")
    assert table.schema.field("my key").type == kind
    assert values(table, "my key") == dict(enumerate(wanted))


def test_a_key_takes_a_declared_type_or_names_its_misfit(tmp_path):
    write(tmp_path / "out/month=01/a.parquet", [0])
    table = lakesift.create(tmp_path / "t", tmp_path / "out", types={"month": "TINYINT"})
    assert values(table, "month") == {0: 1}
    with pytest.raises(lakesift.InvalidArgument, match='folder of column "month": "May"'):
        table.append(write(tmp_path / "month=May/a.parquet", [1]))


def test_which_folders_give_columns(tmp_path):
    folder = tmp_path / "user=ada/out/year=2024"
    write(folder / "tag=other/a.parquet", [0])
    write(folder / "z=1/a.parquet", [1])
    table = lakesift.create(tmp_path / "t", folder)
    assert table.scan(select=table.schema.names[2:]).read_all().to_pylist() == [
        {"tag": "even", "year": 2024, "z": None},
        {"tag": "odd", "year": 2024, "z": 1},
    ]


def test_a_key_above_a_plain_folder_is_not_lost(tmp_path):
    def part(language, numbers):
        return write(tmp_path / f"user=ada/out/lang={language}/data/a.parquet", numbers)

    table = lakesift.create(tmp_path / "t", [part("en", [0, 1]), part("de", [2])])
    table.append(part("fr", [3]))
    write(tmp_path / "a.parquet", [4])
    table.append(tmp_path / "user=ada/out/lang=fr/../../../a.parquet")
    assert table.schema.names[3:] == ["lang"]
    assert values(table, "lang") == LANGUAGES | {3: "fr", 4: None}


@pytest.mark.parametrize(("suffix", "codec"), [("gz", "gzip"), ("zst", "zstd"), ("bz2", "bz2")])
def test_empty_parts_may_be_compressed(suffix, codec, tmp_path):
    (tmp_path / "out").mkdir()
    for number, content in enumerate([b"", b'{"id": 7, "v": [1], "city": "K\xf6ln"}']):
        with pa.output_stream(tmp_path / f"out/{number}.json.{suffix}", codec) as part:
            part.write(content)
    table = lakesift.create(tmp_path / "t", tmp_path / "out", encoding="cp1252")
    assert values(table, "city") == {7: "Köln"}


def test_a_stray_first_file_is_named(tmp_path):
    (export(tmp_path / "out") / "README.md").write_text("Our rows\nare here\n")
    with pytest.raises(lakesift.InvalidArgument, match=r"first file, .*README\.md; .* a glob"):
        lakesift.create(tmp_path / "t", tmp_path / "out")


def test_a_key_that_the_table_lacks_is_never_dropped_in_silence(tmp_path):
    table = lakesift.create(tmp_path / "t", line([0]))
    file = write(tmp_path / "out/run=3/a.parquet", [1])
    with pytest.raises(lakesift.InvalidArgument, match='"run" is not one of'):
        table.append(tmp_path / "out")
    with pytest.warns(UserWarning, match='no column "run"'):
        table.append(file)
    assert ids(table.scan()) == [0, 1]


def test_bare_vectors_have_keys_too(tmp_path):
    for language in ("de", "en"):
        (tmp_path / f"out/lang={language}").mkdir(parents=True)
        np.save(tmp_path / f"out/lang={language}/v.npy", np.ones((1, 2)))
    assert values(lakesift.create(tmp_path / "t", tmp_path / "out"), "lang") == {0: "de", 1: "en"}


@pytest.mark.parametrize("name", ["_mine.csv", "a[1].csv"])
def test_a_file_that_is_named_is_read_whatever_its_name(name, tmp_path):
    write(tmp_path / "a1.csv", [9])
    files = [write(tmp_path / name, [0]), write(tmp_path / "b.csv", [1])]
    assert ids(lakesift.create(tmp_path / "t", files).scan()) == [0, 1]


def test_finding_no_file_is_an_error(tmp_path):
    (tmp_path / "_SUCCESS").touch()
    for source, message in [(tmp_path, "holds no file"), (tmp_path / "*.csv", "matches no file")]:
        with pytest.raises(lakesift.NotFound, match=message):
            lakesift.create(tmp_path / "t", source)


def test_the_files_of_a_table_are_not_taken_for_its_rows(tmp_path):
    lakesift.create(tmp_path / "paimon", line([0, 1])).delete("id = 0")
    (export(tmp_path / "delta") / "_delta_log").mkdir()
    for source in ("paimon", "delta", "paimon/*/*.parquet", "delta/*/*.parquet"):
        with pytest.raises(lakesift.InvalidArgument, match="deleted rows"):
            lakesift.create(tmp_path / "t", tmp_path / source)
    write(tmp_path / "beside/a.csv", [5])
    assert ids(lakesift.create(tmp_path / "t", tmp_path / "**/*.csv").scan()) == [5]


@pytest.mark.parametrize("pattern", ["", "/*/*.parquet"])
def test_from_a_folder_on_s3_to_a_table_there(pattern, minio, monkeypatch, tmp_path):
    source, uri = minio.upload(export(tmp_path / "out")), minio.new_uri()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{minio.port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setenv("AWS_REGION", REGION)
    for _ in range(3):
        cli("import", uri, source + pattern, "--partition-by", "lang")
    table = lakesift.open(uri, storage=minio.storage)
    assert ids(table.search([0, 0], where="lang = 'de'")) == [2, 2, 2]

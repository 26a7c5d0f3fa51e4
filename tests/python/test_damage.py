"""Damage to any one file ends in the right answer, or in an error that names that file."""

from pathlib import Path

import pytest

import lakesift
from support import EVERY, TABLES, cases_of, cli, cli_rows, copy_table

DAMAGE = {
    "removed": Path.unlink,
    "emptied": lambda file: file.write_bytes(b""),
    "halved": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "last_byte_cut": lambda file: file.write_bytes(file.read_bytes()[:-1]),
}


def questions(name, path):
    snapshot = lakesift.open(TABLES / name).snapshot_id  # Else losing the newest is a rollback.

    def table():
        return lakesift.open(path, snapshot=snapshot)

    yield lambda: table().scan().read_all()
    yield lambda: table().count()
    for case in cases_of(name):
        if case["snapshot"] is None and case["tag"] is None:
            yield lambda case=case: table().search(
                case["vector"], case["k"], where=case["where"], nprobe=EVERY
            )


def is_named(file, error):
    if file.parent.name in ("snapshot", "schema") and not file.exists():
        return file.parent.name in str(error)
    return file.name in str(error)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["deletion_vectors", "vector_files"])
def test_each_file_in_turn(name, damage, tmp_path):
    source = TABLES / name
    expected = [ask() for ask in questions(name, source)]
    noticed = set()
    for number, original in enumerate(sorted(filter(Path.is_file, source.rglob("*")))):
        path = copy_table(name, tmp_path / str(number))
        file = path / original.relative_to(source)
        DAMAGE[damage](file)
        for ask, answer in zip(questions(name, path), expected, strict=True):
            try:
                assert ask() == answer, file
            except (lakesift.Corrupt, lakesift.NotFound) as error:
                assert is_named(file, error), (file, error)
                noticed.add(file.parent.name)
    assert noticed == {"bucket-0", "index", "manifest", "schema", "snapshot"}


def test_a_scans_reader_raises_lakesifts_error(tmp_path):
    path = copy_table("plain", tmp_path / "t")
    reader = lakesift.open(path).scan()
    file = next((path / "bucket-0").iterdir())
    file.write_bytes(b"\xff" * file.stat().st_size)
    with pytest.raises(lakesift.Corrupt, match=file.name):
        reader.read_all()
    assert file.name in cli("scan", path, status=1).stderr


def test_check_measures_a_sound_table(plain):
    report = plain.check("price < ?", params=[100], k=3, recall=0.9, queries=7)
    assert report.sound
    (searches,) = report.to_dict()["searches"]
    assert (searches["k"], searches["target_recall"], searches["queries"]) == (3, 0.9, 7)
    assert searches["rows_allowed"] == plain.count("price < 100")
    flags = ["--where", "price < 100", "-k", 3, "--recall", 0.9, "--queries", 7]
    (printed,) = cli_rows("check", TABLES / "plain", *flags)[0]["searches"]
    assert all(printed[key] == value for key, value in searches.items() if not key.endswith("_ms"))


@pytest.mark.parametrize("folder", ["bucket-0", "index"])
def test_check_names_a_file_that_was_damaged_after_it_was_cached(folder, tmp_path):
    path = copy_table("plain", tmp_path / "t")
    table = lakesift.open(path)
    assert table.check().sound
    file = min((path / folder).iterdir())
    DAMAGE["halved"](file)
    report = table.check()
    assert not report.sound
    assert file.name in str(report)
    assert file.name in cli("check", path, status=1).stdout

"""Damage to any one file ends in the right answer, or in an error that names that file.

docs/integrity.md says what only `check` finds, and what nothing can.
"""

import contextlib
import os
import random

import pytest

import lakesift
from support import EVERY, TABLES, VERSIONS, cli, cli_rows, copy_table, line

# Of each file. A number above the files' sizes changes every byte.
CHANGED_BYTES = int(os.environ.get("LAKESIFT_CHANGED_BYTES", "5"))
DAMAGE = {
    "removed": lambda content: None,
    "garbled": lambda content: random.Random(1).randbytes(len(content)),
    "emptied": lambda content: b"",
    "halved": lambda content: content[: len(content) // 2],
    "cut by a byte": lambda content: content.rstrip(b"\n")[:-1],
}
HINTS = ("LATEST", "EARLIEST")  # They are read, but their damage is no error.
OURS = [
    VERSIONS / lakesift.__version__ / name for name in ("types", "history", "options", "companions")
]
THEIRS = ["deletion_vectors", "diskann", "vector_files", "ivf_pq", "ivf_rq", "ivf_sq"]


def same(a, b):
    """Also where they hold NaN."""
    return a == b or (
        hasattr(a, "columns")
        and a.schema == b.schema
        and all(
            x == y or repr(x.to_pylist()) == repr(y.to_pylist())
            for x, y in zip(a.columns, b.columns, strict=True)
        )
    )


class Sweep:
    """A copy of a table, and questions that between them read every file of it that matters."""

    def __init__(self, source, path):
        self.path = copy_table(source, path)
        self.files = sorted(filter(lambda file: file.is_file(), path.rglob("*")))
        table = lakesift.open(path)
        info = table.info().to_dict()
        self.newest = path / f"snapshot/snapshot-{table.snapshot_id}"
        self._tags = [tag["name"] for tag in info["tags"]]
        rows = table.scan().read_all()
        self._lookups = []
        for index in info["indexes"]:
            values = rows[index["column"]].drop_null()
            if index["kind"].startswith(("ivf-", "diskann")):
                self._query = values[0].as_py()
            else:
                self._lookups.append((f'"{index["column"]}" = ?', values[len(values) // 2]))
        self._expected = [ask() for ask in self._questions(table)]

    def _questions(self, table):
        yield lambda: table.scan().read_all()
        yield lambda: table.search(self._query, 20, nprobe=EVERY, refine=EVERY, select=["_ROW_ID"])
        yield lambda: table.search(self._query, 20, nprobe=1, refine=0, select=["_ROW_ID"])
        yield lambda: table.search(self._query, 3, recall=0.999, select=["_ROW_ID"])
        for where, value in self._lookups:
            yield lambda w=where, v=value: table.count(w, params=[v])
        for tag in self._tags:
            yield lambda tag=tag: lakesift.open(self.path, tag=tag).count()

    @contextlib.contextmanager
    def damaged(self, file, damage):
        content = file.read_bytes()
        changed = damage(content)
        file.unlink() if changed is None else file.write_bytes(changed)
        yield
        file.write_bytes(content)

    def ask(self):
        """Returns the errors' messages, and whether any answer was wrong."""
        errors, wrong = [], False
        try:
            table = lakesift.open(self.path).pin()
        except lakesift.Error as error:
            return [str(error)], False
        for ask, expected in zip(self._questions(table), self._expected, strict=True):
            try:
                wrong |= not same(ask(), expected)
            except lakesift.Error as error:
                errors.append(str(error))
        return errors, wrong

    def check_names(self, file):
        """Whether the check of the newest snapshot or of a tag does."""
        for tag in [None, *self._tags]:
            try:
                facts = lakesift.open(self.path, tag=tag).check(queries=0).to_dict()
                findings = facts["problems"] + facts["unverified"]
            except lakesift.Error as error:
                findings = [str(error)]
            if any(names(finding, file) for finding in findings):
                return True
        return False


def names(message, file):
    if file.parent.name == "tag" and not file.exists():
        return f'no tag "{file.name.removeprefix("tag-")}"' in message
    if file.parent.name == "schema" and not any(file.parent.iterdir()):
        return "no schema" in message
    return file.name in message


@pytest.fixture
def sweep(request, tmp_path, configure):
    configure(threads=1, cache_bytes=0)  # Every question reads its files, scalar indexes too.
    return Sweep(request.param, tmp_path / "t")


def sweeps(tables):
    labels = ["/".join((TABLES / table).parts[-2:]) for table in tables]
    return pytest.mark.parametrize("sweep", tables, ids=labels, indirect=True)


@sweeps(OURS + THEIRS)
def test_each_file_in_turn_is_removed_garbled_emptied_and_cut(sweep):
    noticed = set()
    for file in sweep.files:
        for name, damage in DAMAGE.items():
            with sweep.damaged(file, damage):
                errors, wrong = sweep.ask()
                if (file, name) == (sweep.newest, "removed"):  # That reads as a rollback.
                    assert sweep.check_names(file)
                    continue
                assert not wrong, (file, name)
                assert all(names(error, file) for error in errors), (file, name, errors)
                assert not errors or sweep.check_names(file), (file, name)
            if errors:
                noticed.add(file)
            elif name == "garbled" and file.name not in HINTS:
                break  # No question reads this file.
    assert noticed >= {file for file in sweep.files if file.suffix == ".parquet"}
    assert {"index", "manifest", "schema", "snapshot"} <= {file.parent.name for file in noticed}


def flips(file):
    size, draw = file.stat().st_size, random.Random(file.name)
    for at in draw.sample(range(size), min(size, CHANGED_BYTES)):
        bit = 1 << draw.randrange(8)
        yield at, lambda old, at=at, bit=bit: old[:at] + bytes([old[at] ^ bit]) + old[at + 1 :]


def binary_files_that_are_read(sweep):
    for file in sweep.files:
        if file.parent.name not in ("schema", "snapshot", "tag"):
            with sweep.damaged(file, DAMAGE["garbled"]):
                errors, _ = sweep.ask()
            if errors:
                yield file


@sweeps(OURS)
def test_a_changed_bit_of_our_files_is_an_error_or_harmless_or_found_by_check(sweep):
    for file in binary_files_that_are_read(sweep):
        for at, flip in flips(file):
            with sweep.damaged(file, flip):
                errors, wrong = sweep.ask()
                assert all(names(error, file) for error in errors), (file, at, errors)
                assert not wrong or "-ivf-" in file.name, (file, at)
                assert not (wrong or errors) or sweep.check_names(file), (file, at)


def test_no_changed_bit_of_a_data_files_footer_changes_a_value(tmp_path, configure):
    configure(cache_bytes=0)
    rows = line(range(3))
    table = lakesift.create(tmp_path / "t", rows).pin()
    [file] = tmp_path.glob("t/bucket-0/*")
    content = file.read_bytes()
    for at in range(len(content) - 8 - int.from_bytes(content[-8:-4], "little"), len(content) - 8):
        file.write_bytes(content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :])
        with pytest.raises(lakesift.Corrupt, match=f"{file.name}.*checksum"):
            table.scan().read_all()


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
    file.write_bytes(DAMAGE["halved"](file.read_bytes()))
    report = table.check()
    assert not report.sound
    assert file.name in str(report)
    assert file.name in cli("check", path, status=1).stdout

"""Home folders and `file:` URIs, wherever a path is taken."""

import os
import pickle
import pwd
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import lakesift
from support import cli, cli_rows, ids, line


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "here").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "home"


@pytest.mark.parametrize("spell", [str, Path])
def test_a_tilde_is_the_home_folder(spell, home):
    pq.write_table(line([1]), home / "rows.parquet")
    lakesift.create(spell("~/t"), line([0])).append(spell("~/rows.parquet"))
    assert ids(lakesift.open(home / "t").scan()) == ids(lakesift.open("~/t").scan()) == [0, 1]
    assert not os.listdir()


def test_the_command_expands_a_tilde_that_no_shell_has(home):
    pq.write_table(line(range(3)), home / "rows.parquet")
    np.save(home / "queries.npy", np.array([[2, 0]], np.float32))
    cli("import", "~/t", "~/rows.parquet")
    assert cli_rows("search", "~/t", "--queries=~/queries.npy", "-k", 1)[0]["id"] == 2
    assert not os.listdir()


def test_a_tilde_before_a_name_is_that_users_home_folder():
    user = pwd.getpwuid(os.getuid())
    with pytest.raises(lakesift.NotFound, match=f"at {Path(user.pw_dir).resolve() / 'no-table'}:"):
        lakesift.open(f"~{user.pw_name}/no-table")
    lakesift.create("~nobody here", line([0]))
    assert os.listdir() == ["~nobody here"]


@pytest.mark.parametrize("name", ["a b", "日本", "100%", "a+b#c?", "a%20b"])
@pytest.mark.parametrize("start", ["file://", "file:", "file://localhost"])
def test_a_file_uri_is_decoded(name, start, home):
    def uri(path):
        return start + path.as_uri().removeprefix("file://")

    pq.write_table(line([0]), home / f"{name}.parquet")
    table = lakesift.create(uri(home / name), uri(home / f"{name}.parquet"))
    for same in (lakesift.open(home / name), lakesift.open(uri(home / name))):
        assert same.count() == pickle.loads(pickle.dumps(table)).count() == 1


def test_folders_with_such_names_stay_reachable(home):
    lakesift.create(home / "a%20b", line([1]))
    lakesift.create("./~/t", line([2]))
    assert ids(lakesift.open(f"file://{home}/a%20b").scan()) == [1]
    assert ids(lakesift.open("~/t").scan()) == [2]

    lakesift.create(home / "a b", line([3]))
    lakesift.create(home / "t", line([4]))
    places = [f"file://{home}/a%20b", f"file://{home}/a%2520b", home / "a%20b", "~/t", "./~/t"]
    assert [ids(lakesift.open(place).scan()) for place in places] == [[3], [1], [1], [4], [2]]


def test_an_escaped_nul_does_not_cut_a_path_short(home):
    lakesift.create(home / "t", line([0]))
    with pytest.raises(lakesift.NotFound):
        lakesift.open(f"file://{home}/t%00x")

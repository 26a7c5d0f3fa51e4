"""Programs keep working: tests/surface/ pins each public name, and its lines are never changed."""

import re
import subprocess

import pyarrow as pa
import pytest

import lakesift
import surface
from support import HANG, ROOT, build_program, cli, cli_rows, library, line, tool

PINS = ROOT / "tests/surface"


def check_pins(name, facts):
    pinned, found = set((PINS / name).read_text().splitlines()), set(facts)
    gone, new = ("\n".join(sorted(lines)) for lines in (pinned - found, found - pinned))
    assert not gone, f"Programs may depend on these, which no longer hold:\n{gone}"
    assert not new, f"Add these lines to tests/surface/{name}:\n{new}"


def test_python():
    facts = set(surface.python_facts())
    for name in ("Table.search", "Table.explain"):  # Their query was once required.
        if f"{name} argument 1 query=None" in facts:
            facts.add(f"{name}(query)")
    check_pins("python.txt", facts)


def test_langchain():
    check_pins("langchain.txt", surface.langchain_facts())


def test_command_line():
    check_pins("cli.txt", surface.cli_facts())


def test_keys_of_reports(tmp_path):
    check_pins("reports.txt", surface.report_facts(tmp_path))


def symbols(file, which):
    command = [tool("nm"), "--dynamic", "--demangle", "--just-symbols", which, file]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=HANG)
    return set(done.stdout.splitlines())


@pytest.mark.parametrize(
    ("source", "prefix"), [("c_surface.c", "lakesift_"), ("cpp_surface.cc", "lakesift::")]
)
def test_c_and_cpp(source, prefix, tmp_path):
    program = build_program(PINS / source, tmp_path)
    done = subprocess.run([program], capture_output=True, text=True, timeout=HANG)
    assert done.returncode == 0, done.stderr
    exported = {name for name in symbols(library(), "--defined-only") if name.startswith(prefix)}
    constructors = {name for name in exported if re.match(r"lakesift::(\w+)::~?\1\(", name)}
    unpinned = exported - constructors - symbols(program, "--undefined-only")
    assert exported
    assert not unpinned, f"Add these to tests/surface/{source}"


def test_every_c_struct_and_constant_is_pinned():
    header = (ROOT / "include/lakesift/c_api.h").read_text()
    names = re.findall(r"typedef struct (\w+) \{", header) + re.findall(r"(LAKESIFT_\w+) =", header)
    assert names
    assert set(names) <= set(re.findall(r"\w+", (PINS / "c_surface.c").read_text()))


def test_what_pythons_calls_return(tmp_path):
    table = lakesift.create(tmp_path / "t", line(range(3)))
    writes = [table.append(line([3])), table.delete("id = 0"), table.create_index("v")]
    writes += [table.create_tag("t"), table.set_options({"a": "b"}), table.drop_index("v")]
    assert writes == [2, 3, 4, 4, 4, 5]
    found = table.search([[0, 0]], select=["_ROW_ID", "_distance"])
    assert [(field.name, str(field.type)) for field in found.schema] == [
        ("_query", "int64"),
        ("_ROW_ID", "int64"),
        ("_distance", "float"),
        ("_score", "float"),
    ]
    for value, kind in [
        (table.pin(), lakesift.Table),
        (table.schema, pa.Schema),
        (table.search([0, 0]), pa.Table),
        (table.scan(), pa.RecordBatchReader),
        (table.count(), int),
        (table.prepare(), lakesift.Filter),
        (table.explain([0, 0]), lakesift.Plan),
        (table.info(), lakesift.Report),
        (table.check(), lakesift.CheckReport),
    ]:
        assert isinstance(value, kind)


def test_what_commands_need_print_and_exit_with(tmp_path):
    path, file = tmp_path / "t", tmp_path / "in.csv"
    file.write_text('id,v\n1,"[1.5, 0]"\n2,"[2.5, 0]"\n')
    search = ["search", path, "--vector", "[1.5, 0]"]
    for args, printed in [
        (["import", path, file], "snapshot 1\n"),
        (["index", path, "v"], "snapshot 2\n"),
        (["delete", path, "--where", "id = 2"], "snapshot 3\n"),
        (["tag", path, "t"], "snapshot 3\n"),
        (["set-options", path, "a=b"], "snapshot 3\n"),
        (["count", path], "1\n"),
        (["scan", path, "--format", "jsonl"], '{"id":1,"v":[1.5,0.0]}\n'),
        ([*search, "--format", "csv"], "id,_score\n1,1.0\n"),
        ([*search, "--format", "table"], "id  _score\n--  ------\n 1     1.0\n"),
    ]:
        assert cli(*args).stdout == printed
    table = lakesift.open(path)
    for args, report in [
        (["info", path], table.info()),
        (["check", path], table.check()),
        ([*search, "--analyze"], table.explain([1.5, 0], analyze=True)),
    ]:
        [printed] = cli_rows(*args)
        assert printed.keys() == report.to_dict().keys()
    assert cli("count", path, "--no-such-flag", status=2).stdout == ""
    assert cli("count", tmp_path / "none", status=1).stdout == ""
    next(path.glob("bucket-0/*")).unlink()
    cli("check", path, status=1)

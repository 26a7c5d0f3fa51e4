"""Holds lakesift's table of options to Java Paimon's own."""

import pytest

import lakesift
from interop import PeerError, SharedTable, spelt
from support import ROOT

VALUES = {
    "Boolean": ["true", "false"],
    "Integer": ["-1", "0", "1", "5"],
    "Long": ["-1", "0", "1", "5"],
    "Double": ["-1", "0", "0.5", "2"],
    "Float": ["-1", "0.5"],
    "MemorySize": ["0", "1 kb"],
    "Duration": ["0", "1 h"],
    "Map": ["0:parquet", "0:zstd"],
    "String": ["", "id", "v", "none", "orc", "avro", "json", "row", "lz4", "xz"],
}


@pytest.fixture(scope="module")
def core_options(peer, tmp_path_factory):
    return SharedTable(peer, tmp_path_factory.mktemp("options"), []).ask("core_options")


def test_the_table_lists_every_option(core_options):
    source = (ROOT / "src/table/option_table.cc").read_text()
    keys = [key for option in core_options for key in option["keys"]]
    assert len(keys) > 300
    assert [key for key in keys if f'{{"{key}",' not in source] == []


def test_an_immutable_option_or_a_value_of_another_type_is_refused(peer, tmp_path, core_options):
    table = SharedTable(peer, tmp_path, [])
    table.create(2)
    for option in core_options:
        if option["immutable"] or option["type"] != "String":
            with pytest.raises(lakesift.InvalidArgument, match=option["keys"][0]):
                table.open().set_options({option["keys"][0]: "id"})


def test_whatever_we_let_be_set_java_reads_the_same_rows(peer, tmp_path, core_options):
    table = SharedTable(peer, tmp_path, ["shop"])
    table.create(4, partition_by=["shop"])
    table.append(4)
    table.delete(2)
    accepted, broken = 0, []
    for option in core_options:
        key = option["keys"][0]
        for value in option["constants"] or VALUES[option["type"]]:
            (table.path / "schema/schema-1").unlink(missing_ok=True)
            try:
                table.open().set_options({key: value})
            except lakesift.InvalidArgument:
                continue
            accepted += 1
            try:
                assert spelt(table.peer_rows()) == spelt(table.rows)
            except (PeerError, AssertionError) as error:
                broken.append(f"{key}={value}: {str(error).splitlines()[0]}")
    assert not broken, "\n".join(broken)
    assert accepted > 900

"""Does to tables, with pypaimon, what the lines of its input ask. See tests/python/interop.py."""

import json
import re
import sys
import traceback
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest import mock

import pyarrow as pa
from pyarrow import orc
from pypaimon import CatalogFactory, Schema
from pypaimon.globalindex.data_evolution_global_index_scanner import DataEvolutionGlobalIndexScanner
from pypaimon.index.index_file_handler import IndexFileHandler
from pypaimon.schema.data_types import DataField, DataTypeParser, PyarrowFieldParser
from pypaimon.schema.schema_change import SchemaChange

import plain_values

PREDICATES = {
    "=": "equal",
    "<>": "not_equal",
    "<": "less_than",
    ">=": "greater_or_equal",
    "BETWEEN": "between",
    "IS NULL": "is_null",
    "IS NOT NULL": "is_not_null",
    "starts_with": "startswith",
}


def match(text):
    return json.dumps({"match": {"query": text}})


class Commands:
    def __init__(self, path, branch=None):
        self._catalog = CatalogFactory.create({"warehouse": str(Path(path).parents[1])})
        self._name = f"db.{Path(path).name}" + (f"$branch_{branch}" if branch else "")

    @property
    def _table(self):
        return self._catalog.get_table(self._name)

    @property
    def _schema(self):
        return PyarrowFieldParser.from_paimon_schema(self._table.fields)

    def _predicate(self, column, operator, values):
        builder = self._table.new_read_builder().new_predicate_builder()
        kind = self._schema.field(column).type
        literals = [plain_values.to_scalar(value, kind).as_py() for value in values]
        if operator == "IN":
            return builder.is_in(column, literals)
        return getattr(builder, PREDICATES[operator])(column, *literals)

    def _commit(self, make_messages):
        builder = self._table.new_batch_write_builder()
        with closing(builder.new_commit()) as commit:
            commit.commit(make_messages(builder))

    def _scored_rows(self, builder, where):
        if where:
            builder = builder.with_filter(self._predicate(*where))
        found = builder.execute_local()
        return [[row_id, found.score_getter()(row_id)] for row_id in found.results()]

    def _alter(self, change):
        self._catalog.alter_table(self._name, [change], False)

    def create(self, columns, partition_by, options):
        fields = [
            DataField(i, name, DataTypeParser.parse_data_type(kind))
            for i, (name, kind) in enumerate(columns.items())
        ]
        self._catalog.create_database("db", True)
        keys = options.pop("primary-key").split(",") if "primary-key" in options else []
        schema = Schema(fields, partition_keys=partition_by, primary_keys=keys, options=options)
        self._catalog.create_table(self._name, schema, False)

    def _append(self, data):
        def write(builder):
            with closing(builder.new_write()) as writer:
                writer.write_arrow(data)
                return writer.prepare_commit()

        self._commit(write)

    def append(self, rows):
        self._append(plain_values.to_table(rows, self._schema))

    def append_file(self, file):
        self._append(pa.ipc.open_file(file).read_all().cast(self._schema))

    def append_as_orc(self, rows, layout):
        """`layout` has arguments of pyarrow's writer, which pypaimon has no options for."""
        with mock.patch.object(orc, "write_table", partial(orc.write_table, **layout)):
            self.append(rows)

    def delete(self, row_ids):
        self._commit(lambda builder: builder.new_update().delete_by_row_id(row_ids))

    def update(self, column, rows):
        schema = pa.schema([self._schema.field(column), ("_ROW_ID", pa.int64())])
        data = plain_values.to_table(rows, schema)
        self._commit(
            lambda b: b.new_update().with_update_type([column]).update_by_arrow_with_row_id(data)
        )

    def index(self, column, kind, options):
        self._table.create_global_index(column, index_type=kind, options=options)

    def rename_column(self, old, new):
        self._alter(SchemaChange.rename_column(old, new))

    def retype_column(self, column, kind):
        self._alter(SchemaChange.update_column_type(column, DataTypeParser.parse_data_type(kind)))

    def truncate_partition(self, key, value):
        with closing(self._table.new_batch_write_builder().new_commit()) as commit:
            commit.truncate_partitions([{key: value}])

    def roll_back(self, snapshot):
        self._table.rollback_to(snapshot)

    def create_tag(self, name):
        self._table.create_tag(name)

    def create_branch(self, name, tag):
        self._catalog.create_branch(self._name, name, tag)

    def read(self, options, where=None):
        table = self._table.copy(options)
        builder = table.new_read_builder().with_projection([*table.field_names, "_ROW_ID"])
        if where:
            builder = builder.with_filter(self._predicate(*where))
        splits = builder.new_scan().plan().splits()
        return plain_values.from_table(builder.new_read().to_arrow(splits)) if splits else []

    def look_up(self, where):
        predicate = self._predicate(*where)
        with DataEvolutionGlobalIndexScanner.create(self._table, predicate=predicate) as scanner:
            return list(scanner.scan(predicate).results())

    def search(self, column, query, k, nprobe=None, where=None, l_search=None):
        builder = self._table.new_vector_search_builder().with_vector_column(column)
        builder = builder.with_query_vector(query).with_limit(k)
        if nprobe:
            builder = builder.with_option("ivf.nprobe", str(nprobe))
        if l_search:
            builder = builder.with_option("diskann.l_search", str(l_search))
        return self._scored_rows(builder, where)

    def search_text(self, column, text, k, where=None):
        builder = self._table.new_full_text_search_builder().with_query(column, match(text))
        return self._scored_rows(builder.with_limit(k), where)

    def search_hybrid(self, query, text, k, ranker, weights, where=None):
        """Of the columns `v` and `body`."""
        builder = self._table.new_hybrid_search_builder().with_limit(k).with_ranker(ranker)
        builder = builder.add_vector_route("v", query, k, weights[0])
        builder = builder.add_full_text_route("body", match(text), k, weights[1])
        return self._scored_rows(builder, where)

    def index_entries(self):
        """Without what differs between two builds: the sizes, and the UUIDs in the names."""

        def describe(file):
            meta = file.global_index_meta
            rows = [meta.row_range_start, meta.row_range_end, file.row_count]
            name = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}", "UUID", file.file_name)
            return [*rows, name, file.index_type, meta.index_field_id, json.loads(meta.index_meta)]

        return sorted(describe(e.index_file) for e in IndexFileHandler(self._table).scan(None))


def main():
    for line in sys.stdin:
        request = json.loads(line)
        try:
            commands = Commands(request.pop("path"), request.pop("branch", None))
            reply = {"result": getattr(commands, request.pop("command"))(**request)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()

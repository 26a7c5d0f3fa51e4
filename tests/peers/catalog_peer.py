"""pypaimon as the client of a REST catalog. It takes and answers one line of JSON at a time."""

import json
import sys
import traceback
from contextlib import closing
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from unittest import mock

import pyarrow as pa
from pypaimon import CatalogFactory
from pypaimon.api.auth.factory import AuthProviderFactory
from pypaimon.api.typedef import RESTAuthParameter
from pypaimon.common.options import Options
from pypaimon.schema.data_types import PyarrowFieldParser
from pypaimon.schema.schema_change import SchemaChange


def connect(options):
    return CatalogFactory.create(options | {"metastore": "rest"})


def read(options, name, settings=None):
    builder = connect(options).get_table(name).copy(settings or {}).new_read_builder()
    splits = builder.new_scan().plan().splits()
    return builder.new_read().to_arrow(splits).to_pylist() if splits else []


def append(options, name, rows):
    table = connect(options).get_table(name)
    schema = PyarrowFieldParser.from_paimon_schema(table.fields)
    builder = table.new_batch_write_builder()
    with closing(builder.new_write()) as writer, closing(builder.new_commit()) as committer:
        writer.write_arrow(pa.Table.from_pylist(rows, schema))
        committer.commit(writer.prepare_commit())


def change_options(options, name, key, value, unset):
    changes = [SchemaChange.set_option(key, value), SchemaChange.remove_option(unset)]
    connect(options).alter_table(name, changes)


def replace_tag(options, name, old, new, snapshot):
    catalog = connect(options)
    tagged = catalog.get_tag(name, old).snapshot.id
    catalog.delete_tag(name, old)
    catalog.create_tag(name, new, snapshot)
    return tagged


def sign(options, method, path, query, body, headers):
    """pypaimon's headers for the request, at the time and with the nonce that `headers` have."""
    if "date" in headers:
        now = parsedate_to_datetime(headers["date"])
    else:
        now = datetime.fromisoformat(headers.get("x-dlf-date") or headers["x-acs-date"])
    provider = AuthProviderFactory.create_auth_provider(Options(options))
    provider.signer._generate_unique_nonce = lambda: headers["x-acs-signature-nonce"]
    with mock.patch("pypaimon.api.auth.dlf_provider.datetime") as clock:
        clock.now.return_value = now.astimezone(UTC)
        signed = provider.merge_auth_header({}, RESTAuthParameter(method, path, body, query))
    return {name.lower(): value for name, value in signed.items()}


def main():
    commands = {f.__name__: f for f in (read, append, change_options, replace_tag, sign)}
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"result": commands[request.pop("command")](**request)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()

"""paimon-rust's SQL, through pypaimon-rust."""

from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from pypaimon_rust.datafusion import SQLContext

from engines.sql_engine import SqlEngine


class PypaimonRust(SqlEngine):
    def version(self) -> str:
        return version("pypaimon-rust")

    def connect(self, warehouse: Path) -> None:
        self._context = SQLContext()
        self._context.register_catalog("paimon", {"warehouse": str(warehouse)}, "db")

    def register(self, name: str, rows: pa.RecordBatch) -> None:
        self._context.sql(f"DROP TEMPORARY TABLE IF EXISTS {name}")
        self._context.register_batch(name, rows)

    def sql(self, text: str) -> pa.Table:
        batches = self._context.sql(text)
        return pa.Table.from_batches(batches) if batches else pa.table({"id": []})

    def lists(self) -> int:
        return 1024


ENGINE = PypaimonRust

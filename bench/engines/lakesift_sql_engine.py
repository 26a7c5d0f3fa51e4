"""lakesift through SQL, with default settings."""

from pathlib import Path

import lakesift_sql
import pyarrow as pa

import lakesift
from engines.sql_engine import SqlEngine


class LakesiftSql(SqlEngine):
    def version(self) -> str:
        return lakesift.__version__

    def connect(self, warehouse: Path) -> None:
        self._connection = lakesift_sql.connect(warehouse)

    def register(self, name: str, rows: pa.RecordBatch) -> None:
        self._connection.register(name, rows)

    def sql(self, text: str) -> pa.Table:
        return self._connection.sql(text)


ENGINE = LakesiftSql

"""lakesift's keyword and hybrid searches, with default options throughout."""

from pathlib import Path

import lakesift
from dataset import Dataset
from engines.base import Request, seconds_of
from engines.lakesift_engine import Lakesift
from engines.text import TextEngine, TextSearch
from gloss_texts import rows_with_text
from store import FULL_TEXT
from workloads import K


class LakesiftText(Lakesift, TextEngine):
    def write(self, table: Path, data: Dataset) -> None:
        created = lakesift.create(table, rows_with_text(data))
        for column, kind in data.workload.scalar_indexes:
            created.create_index(column, kind)

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        seconds = seconds_of(lambda: lakesift.open(table).create_index("text", FULL_TEXT))
        return seconds if kind == FULL_TEXT else super().index(table, data, kind)

    def text_searcher(self, request: Request) -> TextSearch:
        table, where = self._table, request.where.sql
        return lambda text, vector: table.search(vector, K, text=text, where=where, select=["id"])


ENGINE = LakesiftText

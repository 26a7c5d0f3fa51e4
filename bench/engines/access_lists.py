"""What the `access-list` suite asks of an engine, beyond what all suites do."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from dataset import Dataset
from engines.base import Engine, Ids, Request, Settings
from workloads import Array, Columns, Filter

NO_GROUP = -1  # Pads a row of the matrix `groups`.


def group_name(number: int) -> str:
    return f"group-{number}"


@dataclass(frozen=True)
class AccessList(Filter):
    """The rows that have any of these groups."""

    groups: tuple[int, ...] = ()

    @property
    def sql(self) -> str:
        return f"array_has_any(groups, {[group_name(number) for number in self.groups]})"

    def mask(self, rows: Columns) -> Array:
        return np.asarray(np.isin(rows["groups"], self.groups).any(axis=1))


class AccessListEngine(Engine):
    @abstractmethod
    def write_indexing_groups(self, table: Path, rows: pa.Table) -> None:
        """Makes a table with the engine's index for arrays on the column `groups`."""

    def write_with_groups(self, table: Path, data: Dataset, groups: Array) -> None:
        names = [[group_name(n) for n in row if n != NO_GROUP] for row in groups.tolist()]
        rows = data.reader().read_all().append_column("groups", pa.array(names))
        self.write_indexing_groups(table, rows)

    def time_access_lists(
        self, settings: Settings, lists: Sequence[AccessList], queries: Array
    ) -> tuple[list[float], Ids]:
        """As `time_each`, with a filter for each query."""
        times, found = [], []
        for where, query in zip(lists, queries, strict=True):
            (seconds,), (ids,) = self.time_each(Request(where, settings), query[np.newaxis])
            times.append(seconds)
            found.append(ids)
        return times, found

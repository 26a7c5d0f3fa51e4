"""What the benchmark asks of an engine. Every time is taken here, inside the engine's process."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, TypeAlias

from dataset import Dataset
from workloads import Array, Columns, Filter

Settings: TypeAlias = Mapping[str, Any]
Ids: TypeAlias = list[list[int]]
Search: TypeAlias = Callable[[Array], Any]


@dataclass(frozen=True)
class Request:
    """How to search. Empty `settings` are the engine's defaults."""

    where: Filter
    settings: Settings = field(default_factory=dict)
    prepared: bool = False


class Engine(ABC):
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._searches: dict[str, Search] = {}

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def open(self, table: Path, data: Dataset) -> None:
        """Chooses the table to search, reading as little as the engine allows."""

    @abstractmethod
    def searcher(self, request: Request) -> Search:
        """Returns the function that is timed. It takes one query, or a 2-D batch."""

    def ids(self, answer: Any, count: int) -> Ids:
        """The ids for each of `count` queries, from what a searcher returned."""
        return [answer["id"].to_pylist()]

    def write(self, table: Path, data: Dataset) -> None:
        """Makes a table with the workload's rows and scalar indexes."""
        table.mkdir()

    def index(self, table: Path, data: Dataset, kind: str) -> float:
        """Adds a vector index, and returns the seconds that building it took."""
        raise ValueError(f"{type(self).__name__} builds no {kind} index")

    def grow(self, table: Path, data: Dataset, kind: str) -> float:
        """Writes and indexes a table as the workload's `growth` says, and returns the seconds."""
        raise ValueError(f"{type(self).__name__} grows no tables")

    def index_key(self) -> None:
        """Adds a BTree on `id` to the open table."""
        raise ValueError(f"{type(self).__name__} changes no tables")

    def time_upsert(self, rows: Columns) -> float:
        """Replaces the open table's rows that have these ids."""
        raise ValueError(f"{type(self).__name__} changes no tables")

    def time_maintenance(self) -> dict[str, float]:
        """Compacts the open table with its indexes and drops old versions: each step's seconds."""
        raise ValueError(f"{type(self).__name__} changes no tables")

    def count(self) -> int:
        raise ValueError(f"{type(self).__name__} counts no rows")

    def rows(self, where: str | None) -> Columns:
        raise ValueError(f"{type(self).__name__} scans no rows")

    def load(self) -> None:
        """Fills the caches that the engine lets a user fill."""
        return

    def lists(self) -> int:
        """The largest `nprobe` that means anything."""
        return 1

    def effort(self) -> tuple[str, range]:
        """The setting that says how far to search, and the values that mean anything."""
        return "nprobe", range(1, self.lists() + 1)

    def ladder(self, kind: str) -> list[Settings]:
        """The settings other than the effort that buy recall with time, cheapest first."""
        return [{}]

    def variants(self, where: Filter, batch: bool) -> list[Settings]:
        """The settings that may be faster and never lower recall."""
        return [{}]

    def configure(self, settings: Settings) -> None:
        """Applies, before a timing starts, the settings that belong to the whole process."""
        return

    def limit_cache(self, size: int) -> None:
        raise ValueError(f"{type(self).__name__} has no cache to limit")

    def settle(self, request: Request, queries: Array) -> None:  # noqa: B027
        """Waits for any work that the engine's first searches have set going in the background."""

    def answers(self, request: Request, queries: Array) -> Ids:
        """Finds what single searches would, by the engine's quickest way."""
        return self.time_batch(request, queries)[1]

    def time_each(
        self, request: Request, queries: Array, seconds: float = float("inf")
    ) -> tuple[list[float], Ids]:
        """Times the queries one by one, and stops early once `seconds` have passed."""
        search = self._search(request)
        times, found = [], []
        for query in queries:
            start = perf_counter()
            answer = search(query)
            times.append(perf_counter() - start)
            found.append(answer)
            seconds -= times[-1]
            if seconds <= 0:
                break
        return times, [self.ids(answer, 1)[0] for answer in found]

    def time_batch(self, request: Request, queries: Array) -> tuple[float, Ids]:
        search = self._search(request)
        start = perf_counter()
        answer = search(queries)
        return perf_counter() - start, self.ids(answer, len(queries))

    def time_cold(
        self, table: Path, data: Dataset, request: Request, query: Array
    ) -> tuple[float, Ids]:
        """Times opening the table and its first query."""
        start = perf_counter()
        self.open(table, data)
        answer = self.searcher(request)(query)
        return perf_counter() - start, self.ids(answer, 1)

    def time_write(self, table: Path, data: Dataset) -> float:
        start = perf_counter()
        self.write(table, data)
        return perf_counter() - start

    def time_graph(
        self, table: Path, queries: Array, truth: Array, target: float
    ) -> tuple[int, float, float]:
        """Walks the graph of the table's one shard with the least effort that reaches the target.

        Returns that effort, its recall, and the median seconds.
        """
        raise ValueError(f"{type(self).__name__} has no shards with graphs")

    def peak_memory(self) -> int:
        """The most bytes that this process has had resident."""
        found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
        assert found is not None
        return int(found[1]) * 1024

    def _search(self, request: Request) -> Search:
        self.configure(request.settings)
        key = repr(request)
        if key not in self._searches:
            self._searches[key] = self.searcher(request)
        return self._searches[key]


def seconds_of(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def split_by_query(positions: list[int], ids: list[int], count: int) -> Ids:
    found: Ids = [[] for _ in range(count)]
    for position, row in zip(positions, ids, strict=True):
        found[position].append(row)
    return found


def default_lists(data: Dataset) -> int:
    """For one index over all rows: the power of two nearest the square root of their number."""
    rows = data.count()
    return int(min((2**n for n in range(20)), key=lambda lists: abs(lists - rows**0.5)))

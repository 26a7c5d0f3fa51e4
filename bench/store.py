"""The data sets and tables that runs share, each made when it is first asked for."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import dataset
import gloss_texts
from dataset import Dataset, log, making
from engines.base import Engine
from gloss_texts import Texts
from worker import Worker
from workloads import Workload

PEERS = ("pypaimon", "lance", "lancedb", "faiss", "zvec")
PAIMON_WRITERS = ("lakesift", "pypaimon")
FLAT = "ivf-flat"
COMPRESSED = ("ivf-sq", "ivf-pq", "ivf-rq")
DISKANN = "diskann"
FULL_TEXT = "full-text"
FAISS_FASTSCAN = ("pq-fastscan", "rabitq-fastscan")
GRAPH = "hnsw-sq8"
FAISS_KINDS = (FLAT, *FAISS_FASTSCAN, GRAPH)
LANCEDB_KINDS = (FLAT, "ivf-sq8", "ivf-rabitq", GRAPH)
LINKED_BYTES = 1 << 20


@dataclass(frozen=True)
class Table:
    """A workload as one engine writes it. Without a `kind`, it has only its scalar indexes."""

    workload: Workload
    writer: str
    kind: str | None = FLAT
    grown: bool = False  # Written by the workload's `growth`, and not at once.

    @property
    def owner(self) -> str:
        owners = {"pypaimon": "upstream's", "lakesift": "ours", "java": "primary key"}
        return owners.get(self.writer.removesuffix("_text"), "own")


@dataclass(frozen=True)
class Store:
    root: Path
    peer_python: str
    threads: int

    def worker(self, engine: str, threads: int | None = None, python: str | None = None) -> Worker:
        python = python or (self.peer_python if engine in PEERS else sys.executable)
        return Worker(engine, python, threads or self.threads)

    def data(self, workload: Workload) -> Dataset:
        root = self.root / "data"
        if workload.made_by_peers and not (root / workload.name).exists():
            self._make_by_peers(workload, dataset.__file__, workload.name, root)
        return Dataset.of(workload, root)

    def texts(self, workload: Workload) -> Texts:
        data = self.data(workload)
        if not Texts.file(data).exists():
            self._make_by_peers(workload, gloss_texts.__file__, data.folder)
        return Texts.of(data)

    def _make_by_peers(self, workload: Workload, *script: str | Path) -> None:
        if subprocess.run([self.peer_python, *script], check=False).returncode:
            sys.exit(f"The {workload.name} workload could not be made.")

    def location(self, table: Table) -> Path:
        name = f"{table.workload.name}-{table.kind or 'rows'}{'-grown' if table.grown else ''}"
        return self.root / "tables" / table.writer / name

    def path(self, table: Table) -> Path:
        """Where the table is, after building it if need be."""
        if not self.location(table).exists():
            with self.worker(table.writer) as worker:
                self.build(table, worker, self.location(table))
        return self.location(table)

    def build(self, table: Table, worker: Worker, target: Path) -> float:
        """Builds the table at `target`. Returns the seconds for its vector index, else its rows."""
        data = self.data(table.workload)
        if table.grown:
            log(f"growing {table.workload.name} by {table.writer}")
            with making(target) as partial:
                return worker.call(Engine.grow, partial, data, table.kind or FLAT)
        rows = self.path(Table(table.workload, table.writer, None)) if table.kind else None
        log(f"building {table.workload.name} by {table.writer}: {table.kind or 'rows'}")
        with making(target) as partial:
            if table.kind is None or rows is None:
                return worker.call(Engine.time_write, partial, data)
            copy_table(rows, partial)
            return worker.call(Engine.index, partial, data, table.kind)

    def read_through(self, table: Table) -> None:
        """Brings the table's files into the system's cache."""
        read_through(self.path(table))

    def forget(self, *folder: str) -> None:
        shutil.rmtree(self.root.joinpath(*folder), ignore_errors=True)

    def vector_index_bytes(self, table: Table) -> int:
        rows = Table(table.workload, table.writer, None)
        return folder_bytes(self.path(table)) - folder_bytes(self.path(rows))


def folder_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def read_through(folder: Path) -> None:
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb") as source, open(os.devnull, "wb") as sink:
            shutil.copyfileobj(source, sink)


def copy_table(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    """Large files never change, so tables share them; a small one may be a hint that does."""
    if os.path.getsize(source) >= LINKED_BYTES:
        os.link(source, target)
    else:
        shutil.copy(source, target)

"""A workload's arrays and exact answers, made once and kept on disk.

`dataset.py WORKLOAD ROOT` makes one, for a workload that needs another Python's packages.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from workloads import ANSWERED, WORKLOADS, Array, Columns, Filter, Workload, exact

BATCH_ROWS = 50_000


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def making(path: Path) -> Iterator[Path]:
    """Yields a free path that replaces `path` on success, so that nothing half made is kept."""
    partial = path.with_name(path.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    yield partial
    shutil.rmtree(path, ignore_errors=True)
    partial.rename(path)


@dataclass(frozen=True)
class Dataset:
    """The folder of one workload. Small enough to send to a worker."""

    folder: Path

    @staticmethod
    def of(workload: Workload, root: Path) -> "Dataset":
        folder = root / workload.name
        if not folder.exists():
            log(f"generating {workload.name} and its exact answers")
            with making(folder) as partial:
                _generate(workload, Dataset(partial))
        return Dataset(folder)

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.folder.name]

    def queries(self) -> Array:
        return np.asarray(np.load(self.folder / "queries.npy"))

    def truth(self, where: Filter) -> Array:
        return np.asarray(np.load(self.folder / f"truth-{where.label}.npy"))

    def pieces(self) -> Iterator[Columns]:
        """The rows, mapped into memory a piece at a time."""
        return map(_map_piece, sorted(self.folder.glob("piece-*")))

    def count(self) -> int:
        return sum(len(piece["id"]) for piece in self.pieces())

    def vector_bytes(self) -> int:
        return sum(piece["embedding"].nbytes for piece in self.pieces())

    def mask(self, where: Filter) -> Array:
        return np.concatenate([where.mask(piece) for piece in self.pieces()])

    def reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(next(self._batches()).schema, self._batches())

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for folder in sorted(self.folder.glob("piece-*")):
            for start in range(0, len(_map_piece(folder)["id"]), BATCH_ROWS):
                # A mapping for each batch, so that the input does not count as an engine's memory.
                piece, rows = _map_piece(folder), slice(start, start + BATCH_ROWS)
                yield to_batch({name: values[rows] for name, values in piece.items()})


def to_batch(rows: Columns) -> pa.RecordBatch:
    return pa.record_batch({name: _arrow(values) for name, values in rows.items()})


def to_columns(rows: pa.Table) -> Columns:
    return {name: _numpy(rows[name].combine_chunks()) for name in rows.column_names}


def _map_piece(folder: Path) -> Columns:
    files = sorted(folder.iterdir(), key=lambda file: int(file.stem.partition("-")[0]))
    return {file.stem.partition("-")[2]: np.load(file, mmap_mode="r") for file in files}


def _arrow(values: Array) -> pa.Array:
    if values.ndim == 1:
        return pa.array(np.asarray(values))
    return pa.FixedSizeListArray.from_arrays(np.asarray(values).reshape(-1), values.shape[1])


def _numpy(values: pa.Array) -> Array:
    if values.type.num_fields == 0:
        return np.asarray(values)
    return np.asarray(values.flatten()).reshape(len(values), -1)


def _generate(workload: Workload, data: Dataset) -> None:
    queries, pieces = workload.make(np.random.default_rng(workload.seed))
    for number, piece in enumerate(pieces):
        folder = data.folder / f"piece-{number:02d}"
        folder.mkdir(parents=True)
        for position, (name, values) in enumerate(piece.items()):
            np.save(folder / f"{position}-{name}.npy", values)
    np.save(data.folder / "queries.npy", queries)
    for where in workload.filters:
        truth = exact(data.pieces(), queries[:ANSWERED], where)
        np.save(data.folder / f"truth-{where.label}.npy", truth)


if __name__ == "__main__":
    Dataset.of(WORKLOADS[sys.argv[1]], Path(sys.argv[2]))

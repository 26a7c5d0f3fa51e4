"""A workload as a primary-key table, which only Java Paimon compacts and indexes."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dataset import Dataset, log, making, to_batch
from store import Store, Table
from worker import EngineError
from workloads import SEED

PROJECT = Path(__file__).resolve().parent.parent
UPDATED_SHARE = 0.1


def build_keyed(store: Store, table: Table, buckets: int) -> None:
    """Writes the rows with a tenth outdated, compacts them, and then updates that tenth.

    With a `kind`, the table has deletion vectors and an index for each bucket and level, of which
    there are two. Without, it is merged on read.
    """
    if store.location(table).exists():
        return
    log(f"building {table.workload.name} by Java, with a primary key: {table.kind or 'rows'}")
    data = store.data(table.workload)
    with tempfile.TemporaryDirectory(dir=store.root) as name, making(store.location(table)) as made:
        scratch = Path(name)
        first, updates = _write_inputs(data, scratch)
        path = scratch / "db.db/keyed"
        requests: list[dict[str, Any]] = [
            {"command": "create", "partition_by": [], **_schema(data, table, buckets)},
            {"command": "write_file_by_key", "file": str(first), "options": {"write-only": "true"}},
            {"command": "compact_buckets", "fully": True, "options": {}},
            {"command": "write_file_by_key", "file": str(updates), "options": {}},
        ]
        _run_java(store, [request | {"path": str(path)} for request in requests])
        path.rename(made)


def _write_inputs(data: Dataset, folder: Path) -> tuple[Path, Path]:
    (rows,) = data.pieces()
    count, rng = len(rows["id"]), np.random.default_rng(SEED)
    updated = np.sort(rng.choice(count, int(UPDATED_SHARE * count), replace=False))
    # An outdated row has another's values, so returning it shows as a wrong row or a lower recall.
    source = np.arange(count)
    source[updated] = rng.integers(0, count, len(updated))
    first = {name: values if name == "id" else values[source] for name, values in rows.items()}
    files = folder / "first.parquet", folder / "updates.parquet"
    for file, columns in zip(files, (first, {n: v[updated] for n, v in rows.items()}), strict=True):
        pq.write_table(pa.table(to_batch(columns)), file, row_group_size=50_000)
    return files


def _schema(data: Dataset, table: Table, buckets: int) -> dict[str, Any]:
    (rows,) = data.pieces()
    columns: dict[str, Any] = dict.fromkeys(rows, "BIGINT")
    length = rows["embedding"].shape[1]
    columns["embedding"] = {"type": "VECTOR", "element": "FLOAT", "length": length}
    options = {"primary-key": "id", "bucket": str(buckets)}
    if table.kind:
        options |= {
            "deletion-vectors.enabled": "true",
            "pk-vector.index.columns": "embedding",
            "fields.embedding.pk-vector.index.type": table.kind,
            "fields.embedding.pk-vector.distance.metric": "l2",
        }
        options |= {f"pk-{kind}.index.columns": c for c, kind in data.workload.scalar_indexes}
    return {"columns": columns, "options": options}


def _run_java(store: Store, requests: list[dict[str, Any]]) -> None:
    """By the tests' Java peer."""
    if subprocess.run(["make", "--silent", "-C", PROJECT, "java-peer"], check=False).returncode:
        raise EngineError("`make java-peer` failed; it needs Maven and JDK 17 or later")
    classes = PROJECT / "build/java"
    classpath = f"{classes}:{(classes / 'classpath').read_text().strip()}"
    builder = f"-Dbuild_vindex={PROJECT / 'tests/peers/build_vindex.py'}"
    done = subprocess.run(
        ["java", builder, "-cp", classpath, "JavaPeer"],
        input="".join(json.dumps(request) + "\n" for request in requests),
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"LAKESIFT_PEERS_PYTHON": store.peer_python},
        check=False,
    )
    errors = [
        reply["error"] for reply in map(json.loads, done.stdout.splitlines()) if "error" in reply
    ]
    if errors or done.returncode:
        raise EngineError(f"Java Paimon: {errors[0] if errors else f'status {done.returncode}'}")

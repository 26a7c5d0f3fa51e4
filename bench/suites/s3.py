"""Requests and bytes on S3.

The tables are copied to MinIO on this machine, behind a proxy that counts. A new process opens
the table and searches (cold), repeats that query (warm), and goes on with other queries. No
times are given: loopback is not S3.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from engines.base import Engine, Request
from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import MAIN, Filter

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/python"))

ORDER = 95
NEXT_QUERIES = 20
PHASES = ("cold", "warm", f"next {NEXT_QUERIES}")
HEADER = ("case", *(f"{phase}, {unit}" for phase in PHASES for unit in ("requests", "MB")))


def run(session: Session) -> None:
    if not session.has("lakesift"):
        return
    from minio_server import Minio  # It needs pyarrow's S3 support, which other suites do not.
    from s3_proxy import Proxy

    rows = []
    for workload in session.workloads(*MAIN):
        offered = [Contender("lakesift", Table(workload, by)) for by in ("lakesift", "pypaimon")]
        for table in (contender.table for contender in session.contenders(*offered)):
            with (
                tempfile.TemporaryDirectory(dir=session.store.root) as folder,
                Minio(folder) as minio,
                Proxy(minio) as proxy,
                mock.patch.dict(os.environ, proxy.env),
            ):
                uri = minio.upload(session.store.path(table))
                for where in session.filters(*workload.filters):
                    rows.append(_measure(session, table, where, uri, proxy))
    session.report.figure_table(HEADER, rows)


def _measure(
    session: Session, table: Table, where: Filter, uri: Any, proxy: Any
) -> list[str | float]:
    data, request = session.store.data(table.workload), Request(where)
    queries = data.queries()
    phases = []
    with session.store.worker("lakesift") as worker:
        worker.call(Engine.open, uri, data)
        for asked in (queries[:1], queries[:1], queries[1 : 1 + NEXT_QUERIES]):
            worker.call(Engine.time_each, request, asked)
            phases.append(proxy.take())
    case = f"{table.workload.name} by {table.writer}, {where.label}"
    sizes = [sum(seen.received for seen in phase) for phase in phases]
    session.report.check(Goal("bytes of a warm query", 0, at_most=True), case, sizes[1])
    figures = ((f"{len(phase):,}", size / 1e6) for phase, size in zip(phases, sizes, strict=True))
    return [case, *(figure for pair in figures for figure in pair)]

"""Starts an engine's process together with its Ray instance."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from engines.on_ray import OnRay
from session import Session
from store import PEERS
from worker import Worker

WORKERS = 2


@contextmanager
def on_ray(session: Session, engine: str) -> Iterator[Worker]:
    python = session.store.peer_python if engine in PEERS else sys.executable
    with Worker(f"{engine}_ray", python, WORKERS) as worker:
        session.report.facts[f"Ray under {engine}"] = worker.call(OnRay.start_ray)
        try:
            yield worker
        finally:
            worker.call(OnRay.stop_ray)

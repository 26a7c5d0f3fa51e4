"""Gives an engine a Ray instance of its own, with a worker for each of its threads."""

import sys
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

from engines.base import Engine

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
from local_ray import local_cluster


class OnRay(Engine):
    def start_ray(self) -> str:
        """Returns Ray's version."""
        import ray

        self._running = ExitStack()
        self._running.enter_context(local_cluster(self.threads))
        self._empty = ray.remote(lambda: None)
        return str(ray.__version__)

    def stop_ray(self) -> None:
        self._running.close()

    def time_empty_rounds(self, count: int) -> list[float]:
        """Each round has a task that does nothing for each worker."""
        import ray

        times = []
        for _ in range(count):
            start = perf_counter()
            ray.get([self._empty.remote() for _ in range(self.threads)])
            times.append(perf_counter() - start)
        return times

"""RayExecutor. This module does not import Ray, which is optional and slow to load."""

from __future__ import annotations

import importlib.util
import operator
from collections.abc import Mapping
from typing import Any, overload

from lakesift import _native
from lakesift._errors import InvalidArgument, Unsupported, wrong_type


class RayExecutor:
    """Runs searches, filters and index builds on a Ray cluster. Pass it as ``executor``.

    It uses the cluster of ``ray.init``, or else joins the one that is running. Every node needs
    this release of lakesift, and must reach the table by the same path or URI.

    Args:
        concurrency: The most tasks of one call that are in flight; by default all are
            submitted, so that an autoscaler sees them.
        remote_args: Options of ``ray.remote`` for every task. ``num_cpus``, 1 by default, is also
            the number of threads that a task uses.
        rows_per_task: About how many rows a task gets, though never part of a shard. By default
            the rows are divided among ``concurrency`` tasks, or as many as the cluster can run.
        share_indexes: Whether a scalar index that several tasks need is evaluated by one task for
            all of them. By default, where that is cheaper than each evaluating it.
    """

    __module__ = "lakesift"

    def __init__(
        self,
        concurrency: int | None = None,
        remote_args: Mapping[str, Any] | None = None,
        *,
        rows_per_task: int | None = None,
        share_indexes: bool | None = None,
    ) -> None:
        if not isinstance(remote_args, Mapping | None):
            raise wrong_type("remote_args", "a dict", remote_args)
        if "num_returns" in (remote_args or {}):
            raise InvalidArgument("remote_args cannot set num_returns, which lakesift decides")
        if not isinstance(share_indexes, bool | None):
            raise wrong_type("share_indexes", "True, False or None", share_indexes)
        concurrency = _positive(concurrency, "concurrency")
        rows_per_task = _positive(rows_per_task, "rows_per_task")
        if importlib.util.find_spec("ray") is None:
            raise Unsupported(
                "running on Ray needs the package ray: install it by `pip install ray`, or "
                "`conda install -c conda-forge ray-core`"
            )
        from lakesift._ray_scheduler import Scheduler

        self._scheduler = Scheduler(concurrency, remote_args or {}, rows_per_task, share_indexes)


@overload
def scheduler_of(executor: RayExecutor) -> _native.Executor: ...
@overload
def scheduler_of(executor: object) -> _native.Executor | None: ...
def scheduler_of(executor: object) -> _native.Executor | None:
    if executor is None:
        return None
    if not isinstance(executor, RayExecutor):
        raise wrong_type("executor", "a RayExecutor or None", executor)
    return executor._scheduler


def _positive(value: int | None, name: str) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise wrong_type(name, "an integer", value)
    if value < 1:
        raise InvalidArgument(f"{name} must be at least 1, not {value}")
    return operator.index(value)

"""Carries the engine's tasks to Ray's workers, and their replies back. It looks into neither."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from lakesift import _native
from lakesift._errors import Error, InvalidArgument, IoError

# How long a view of the cluster is used. Asking again costs about as much as a task.
_VIEW_SECONDS = 5
# With one of these the caller has said where tasks may run.
_PLACEMENT_OPTIONS = frozenset({
    "accelerator_type", "label_selector", "memory", "num_gpus", "placement_group", "resources",
    "scheduling_strategy",
})  # fmt: skip
_JOINING = threading.Lock()  # Ray refuses a second ray.init.


@dataclass(frozen=True)
class _View:
    """The cluster at one time."""

    slots: list[str]  # For each task that can run at once, its node. The nodes take turns.
    nodes: int
    until: float


class Scheduler:
    """The engine's Executor. Safe to share between threads."""

    def __init__(
        self,
        concurrency: int | None,
        remote_args: Mapping[str, Any],
        rows_per_task: int | None,
        share_indexes: bool | None,
    ) -> None:
        self._concurrency = concurrency
        self._remote_args = dict(remote_args)
        self._rows_per_task = rows_per_task
        self._share_indexes = share_indexes
        self._view: _View | None = None
        self._variants: dict[tuple[str, int, str | None], Any] = {}
        try:
            self._function = ray.remote(**{"num_cpus": 1, **remote_args})(_serve)
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"remote_args: {error}") from None
        self._cpus: float = self._remote_args.get("num_cpus") or 1

    def __reduce__(self) -> tuple[object, ...]:
        given = (self._concurrency, self._remote_args, self._rows_per_task, self._share_indexes)
        return Scheduler, given

    def settings(self) -> _native.Settings:
        return self._slots(self._look()), self._rows_per_task, self._share_indexes

    def run(self, tasks: Sequence[_native.Task], on_reply: Callable[[int, bytes], None], /) -> None:
        view = self._look()
        window = self._slots(view)
        handoffs: list[list[Any]] = []
        running: dict[Any, int] = {}
        try:
            while len(handoffs) < len(tasks) or running:
                for number in range(len(handoffs), len(tasks))[: window - len(running)]:
                    reply, *made = self._submit(tasks[number], handoffs, view)
                    running[reply] = number
                    handoffs.append(made)
                # A lone task needs no wait before the get, which waits too.
                done = next(iter(running)) if len(running) == 1 else ray.wait([*running])[0][0]
                value = ray.get(done)
                number = running.pop(done)
                if isinstance(value, Exception):
                    raise value
                on_reply(number, value)
        except RayError as error:
            self._view = None
            raise IoError(f"a Ray task failed: {error}") from error
        finally:
            for reply in running:
                with contextlib.suppress(RayError):
                    ray.cancel(reply)

    def _slots(self, view: _View) -> int:
        return self._concurrency or max(len(view.slots), 1)

    def _look(self) -> _View:
        with _JOINING:
            if not ray.is_initialized():
                self._view = None
                join_cluster()
        view = self._view
        if view is None or view.until < time.monotonic():
            cpus = {n["NodeID"]: n["Resources"].get("CPU", 0) for n in ray.nodes() if n["Alive"]}
            turns = [(n, node) for node in cpus for n in range(int(cpus[node] / self._cpus))]
            slots = [node for _, node in sorted(turns)]
            view = self._view = _View(slots, len(set(slots)), time.monotonic() + _VIEW_SECONDS)
        return view

    def _submit(self, task: _native.Task, handoffs: list[list[Any]], view: _View) -> list[Any]:
        name, request, inputs, handoff_count, place = task
        node = None
        if place is not None and view.nodes > 1 and not _PLACEMENT_OPTIONS & {*self._remote_args}:
            node = view.slots[place % len(view.slots)]
        # As top-level arguments, Ray waits for the inputs before it gives the task a CPU.
        references = [handoffs[source][number] for source, number in inputs]
        function = self._variant(name, handoff_count, node)
        made = function.remote(request, self._cpus, handoff_count, *references)
        return made if handoff_count else [made]

    def _variant(self, name: str, handoff_count: int, node: str | None) -> Any:
        key = (name, handoff_count, node)
        if key not in self._variants:
            options = {
                "name": self._remote_args.get("name", f"lakesift.{name}"),
                "num_returns": 1 + handoff_count,
            }
            if node is not None:
                # Another node takes over from one that is lost, or whose CPUs others hold.
                options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(
                    node, soft=True, _spill_on_unavailable=True
                )
            self._variants[key] = self._function.options(**options)
        return self._variants[key]


def join_cluster(**options: Any) -> None:
    try:
        ray.init(address=os.environ.get("RAY_ADDRESS") or "auto", **options)
    except ConnectionError as error:
        raise IoError(
            "no Ray cluster was found: call ray.init() or run `ray start --head` first, or set "
            "RAY_ADDRESS"
        ) from error


def _serve(request: bytes, cpus: float, handoff_count: int, *inputs: Any) -> object:
    """Runs on a worker. Errors are returned, so that Ray neither wraps nor logs them."""
    values: Sequence[object]
    threads, _ = _native.configure(None, None)
    try:
        for value in inputs:
            if isinstance(value, Exception):
                raise value
        _native.configure(max(int(cpus), 1), _cache_share(cpus))
        with _interruptible():
            values = _native.serve_task(request, list(inputs))
    except (Error, MemoryError) as error:
        values = [error] * (1 + handoff_count)
    finally:
        # The worker may run the user's own tasks next.
        _native.configure(threads, None)
    return values if handoff_count else values[0]


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Ray cancels by a simulated Ctrl-C, which a cluster started in the background ignores."""
    ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    if ignored:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        if ignored:
            signal.signal(signal.SIGINT, signal.SIG_IGN)


@functools.cache
def _whole_cache() -> int:
    return _native.configure(None, None)[1]


@functools.cache
def _cache_share(cpus: float) -> int | None:
    """The default cache is sized for one process on a machine, and here there are many."""
    if "LAKESIFT_CACHE_BYTES" in os.environ:
        return None
    here = ray.get_runtime_context().get_node_id()
    totals = [n["Resources"].get("CPU", 0) for n in ray.nodes() if n["NodeID"] == here]
    return int(_whole_cache() * cpus / max([cpus, *totals]))

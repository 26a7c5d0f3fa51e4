"""Carries the engine's tasks to Ray's workers, and their replies back. It looks into neither."""

from __future__ import annotations

import contextlib
import functools
import heapq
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
from lakesift._errors import Error, InvalidArgument, IoError, log_warning

# How long a view of the cluster is used. Asking again costs about as much as a task.
_VIEW_SECONDS = 5
# The tasks that a call is planned for while no node can run one. Ray's autoscaler adds nodes only
# for tasks that wait, and a small table is cut into fewer.
_SLOTS_WITHOUT_NODES = 32
# Without `concurrency`, the most tasks of one call that wait in Ray for a CPU.
_MOST_QUEUED = 1000
# Ray moves a waiting task away from the node whose cache has its rows. So among several nodes,
# only a round that lasts this long queues tasks, which is still before an autoscaler would act.
_QUEUE_AFTER_SECONDS = 2
_DEFAULT_RETRIES = 3  # As Ray's max_retries.
_RETRY_PAUSE_SECONDS = (0.25, 1, 2)  # The last one repeats.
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


class _Round:
    """Which of a round's tasks to submit next. A task's inputs come from tasks before it."""

    def __init__(self, tasks: Sequence[_native.Task], retries: int) -> None:
        self._tasks = tasks
        self._retries = retries
        self._waiting = list(range(len(tasks)))  # A heap.
        self._failures = [0] * len(tasks)
        self._not_before = [0.0] * len(tasks)
        self.unfinished = set(self._waiting)

    def take(self) -> tuple[int, _native.Task] | None:
        """None if there is no task to submit until a running one ends."""
        if not self._waiting:
            return None
        number = self._waiting[0]
        name, request, inputs, handoff_count, affinity = self._tasks[number]
        if self._failures[number]:
            # The failure may be an input's, which must then be made again first.
            if any(source in self.unfinished for source, _ in inputs):
                return None
            time.sleep(max(self._not_before[number] - time.monotonic(), 0))
            affinity = None  # It may also be the node's.
        return heapq.heappop(self._waiting), (name, request, inputs, handoff_count, affinity)

    def retry_or_raise(self, number: int, error: Exception) -> None:
        failures = self._failures[number]
        if not isinstance(error, IoError) or failures >= self._retries:
            raise error
        pause = _RETRY_PAUSE_SECONDS[min(failures, len(_RETRY_PAUSE_SECONDS) - 1)]
        self._failures[number] += 1
        self._not_before[number] = time.monotonic() + pause
        heapq.heappush(self._waiting, number)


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
        # Ray's -1, for no limit, would never report a lasting error.
        retries = self._remote_args.get("max_retries")
        self._retries: int = _DEFAULT_RETRIES if retries is None or retries < 0 else retries

    def __reduce__(self) -> tuple[object, ...]:
        given = (self._concurrency, self._remote_args, self._rows_per_task, self._share_indexes)
        return Scheduler, given

    def settings(self) -> _native.Settings:
        view = self._look()
        slots = self._concurrency or len(view.slots) or _SLOTS_WITHOUT_NODES
        return slots, self._rows_per_task, self._share_indexes

    def run(self, tasks: Sequence[_native.Task], on_reply: Callable[[int, bytes], None], /) -> None:
        view = self._look()
        holds_back = not self._concurrency and view.nodes > 1
        queue_from = time.monotonic() + (_QUEUE_AFTER_SECONDS if holds_back else 0)
        todo = _Round(tasks, self._retries)
        handoffs: dict[int, list[Any]] = {}
        running: dict[Any, int] = {}
        try:
            while todo.unfinished:
                held_for = max(queue_from - time.monotonic(), 0)
                window = self._concurrency or len(view.slots) + (0 if held_for else _MOST_QUEUED)
                while len(running) < window and (taken := todo.take()):
                    number, task = taken
                    reply, *handoffs[number] = self._submit(task, handoffs, view)
                    running[reply] = number
                # A lone task needs no wait before the get, which waits too.
                ready = [*running]
                if len(ready) > 1:
                    ready, _ = ray.wait(ready, timeout=held_for or None)
                if not ready:
                    continue
                done = ready[0]
                value = ray.get(done)
                number = running.pop(done)
                if isinstance(value, Exception):
                    todo.retry_or_raise(number, value)
                else:
                    todo.unfinished.remove(number)
                    on_reply(number, value)
        except RayError as error:
            self._view = None
            raise IoError(f"a Ray task failed: {error}") from error
        finally:
            for reply in running:
                with contextlib.suppress(RayError):
                    ray.cancel(reply)

    def _look(self) -> _View:
        with _JOINING:
            if not ray.is_initialized():
                self._view = None
                join_cluster()
        view = self._view
        if view is None or not view.slots or view.until < time.monotonic():
            cpus = {n["NodeID"]: n["Resources"].get("CPU", 0) for n in ray.nodes() if n["Alive"]}
            turns = [(n, node) for node in cpus for n in range(int(cpus[node] / self._cpus))]
            slots = [node for _, node in sorted(turns)]
            view = self._view = _View(slots, len(set(slots)), time.monotonic() + _VIEW_SECONDS)
        return view

    def _submit(self, task: _native.Task, handoffs: dict[int, list[Any]], view: _View) -> list[Any]:
        name, request, inputs, handoff_count, affinity = task
        node = None
        if (
            affinity is not None
            and view.nodes > 1
            and not _PLACEMENT_OPTIONS & {*self._remote_args}
        ):
            node = view.slots[affinity % len(view.slots)]
        # As top-level arguments, Ray waits for the inputs before it gives the task a CPU.
        references = [handoffs[source][number] for source, number in inputs]
        function = self._variant(name, handoff_count, node)
        made = function.remote(request, self._cpus, _disk_cache(), handoff_count, *references)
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
    address = os.environ.get("RAY_ADDRESS")
    if address and address.startswith(("http://", "https://")):
        raise InvalidArgument(
            f"RAY_ADDRESS is {address}, which is a dashboard's address, for submitting jobs; set "
            "it to the head node's host:port, such as host:6379, or unset it"
        )
    try:
        ray.init(address=address or "auto", **options)
    except ConnectionError as error:
        place = f" at {address}" if address else ""
        raise IoError(
            f"no Ray cluster was found{place}: call ray.init() or run `ray start --head` first, or "
            "set RAY_ADDRESS"
        ) from error
    except (ValueError, RuntimeError) as error:
        if not address:
            raise
        raise InvalidArgument(f"Ray cannot use RAY_ADDRESS, which is {address}: {error}") from error


def _disk_cache() -> tuple[bytes, int]:
    """This process's directory, which is empty if it has none, and its size limit."""
    return _native.configure(None, None, None, None)[2:]


def _serve(
    request: bytes, cpus: float, disk_cache: tuple[bytes, int], handoff_count: int, *inputs: Any
) -> object:
    """Runs on a worker. Errors are returned, so that Ray neither wraps nor logs them."""
    values: Sequence[object]
    threads = _native.configure(None, None, None, None)[0]
    try:
        for value in inputs:
            if isinstance(value, Exception):
                raise value
        _native.configure(max(int(cpus), 1), _cache_share(cpus), None, None)
        _follow_driver(disk_cache)
        with _interruptible():
            values = _native.serve_task(request, list(inputs))
    except (Error, MemoryError) as error:
        values = [error] * (1 + handoff_count)
    finally:
        # The worker may run the user's own tasks next.
        _native.configure(threads, None, None, None)
    return values if handoff_count else values[0]


_followed = (b"", 0)  # The last disk cache that a driver had this worker use.


def _follow_driver(disk_cache: tuple[bytes, int]) -> None:
    """A worker uses the driver's directory, on its own node, unless it was given another."""
    global _followed
    if os.environ.get("LAKESIFT_CACHE_DIR") or disk_cache == _followed:
        return
    if disk_cache[0] or _followed[0]:
        try:
            _native.configure(None, None, *disk_cache)
        except InvalidArgument as error:
            log_warning(f"this Ray worker has no disk cache: {error}")
    _followed = disk_cache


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
    return _native.configure(None, None, None, None)[1]


@functools.cache
def _cache_share(cpus: float) -> int | None:
    """The default cache is sized for one process on a machine, and here there are many."""
    if "LAKESIFT_CACHE_BYTES" in os.environ:
        return None
    here = ray.get_runtime_context().get_node_id()
    totals = [n["Resources"].get("CPU", 0) for n in ray.nodes() if n["NodeID"] == here]
    return int(_whole_cache() * cpus / max([cpus, *totals]))

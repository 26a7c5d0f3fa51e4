"""Shows how far a long call is: as a bar, or through the user's function."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from lakesift import _native
from lakesift._errors import printable, wrong_type

Progress: TypeAlias = bool | Literal["auto"] | Callable[[str, int, int], object]

_setting: Progress = "auto"


def checked(setting: object) -> Progress:
    if isinstance(setting, bool) or callable(setting):
        return setting
    if isinstance(setting, str) and setting == "auto":
        return "auto"
    raise wrong_type("progress", 'True, False, "auto" or a function', setting)


def choose(setting: Progress) -> None:
    global _setting
    _setting = setting
    _native.report_progress(setting is not False, setting != "auto")


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's."""
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    try:
        return in_notebook or sys.stderr.isatty()
    except (AttributeError, ValueError):  # It is None, closed, or a stand-in that only writes.
        return False


@functools.cache
def _bar_class() -> Any:
    from tqdm import tqdm  # Most programs never show a bar, and importing it takes time.

    # tqdm's own starts a thread, and makes a lock that fixes multiprocessing's start method.
    bar: Any = type("Bar", (tqdm,), {"monitor_interval": 0})
    bar.set_lock(threading.RLock())
    return bar


class Reporter:
    """For one call. The extension makes it when there is first something to report."""

    def __init__(self) -> None:
        self._setting = _is_watched() if _setting == "auto" else _setting
        self._stage: str | None = None
        self._bar: Any = None

    def update(self, stage: str, done: int, total: int) -> None:
        if callable(self._setting):
            self._setting(stage, done, total)
        elif self._setting:
            self._draw(stage, done, total)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _draw(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self.close()
            self._stage = stage
            self._bar = _bar_class()(
                desc=printable(stage),
                total=total or None,
                initial=done,
                unit="",
                unit_scale=True,
                leave=False,
                mininterval=0,
                miniters=0,
            )
        self._bar.update(done - self._bar.n)

"""Runs verbs in another process, which stops before each call on the table's files.

As a script, this is that process's parent, which forks another at once when a test has killed it.
"""

import ctypes
import errno
import json
import os
import re
import select
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import lakesift
from support import HANG, tool
from verbs import VERBS, data, new_rows

FAIL, KILL = "fail", "kill"
VARYING = re.compile(r"\w{8}(-\w{4}){3}-\w{12}|\d+|part=./?")
CALLS_OF_METHODS = {"GET": "read", "HEAD": "stat", "DELETE": "remove", "POST": "remove"}


class Step(NamedTuple):
    call: str  # stat, list, read, create, write, sync, publish or remove.
    name: str  # From the table's folder.

    @property
    def kind(self):
        """Leaves out which one of many such files it is."""
        return self.call, VARYING.sub("", self.name)

    @property
    def is_temporary(self):
        return self.name.endswith(".tmp")

    @property
    def is_change(self):
        return self.call in ("create", "write", "publish", "remove")

    @property
    def is_commit(self):
        return self.call == "publish" and self.name.startswith("snapshot/snapshot-")

    @property
    def takes_effect(self):
        return self.is_change and self.name.startswith(
            ("snapshot/snap", "schema/schema", "tag/tag")
        )


class Outcome(NamedTuple):
    steps: list
    error: str | None  # "Kind: message", or KILL.


def first_of_each_kind(steps):
    """The numbers of the steps that differ in kind from all since the last that changed the table.

    With LAKESIFT_EVERY_STEP set, which takes many times as long, those of all steps.
    """
    numbers, seen = [], set()
    for number, step in enumerate(steps):
        if step.kind not in seen or "LAKESIFT_EVERY_STEP" in os.environ:
            numbers.append(number)
        seen = set() if step.is_commit else seen | {step.kind}
    return numbers


def reaching(steps, number):
    """Tells when a run has come to that step of an earlier one, though requests may overlap."""
    kind = steps[number].kind
    count = [step.kind for step in steps[: number + 1]].count(kind)
    return lambda run: run[-1].kind == kind and [step.kind for step in run].count(kind) == count


def step_of(request, uri):
    root = uri.removeprefix("s3:/")
    if "list-type" in request.query:
        return Step("list", "")
    name = request.path.removeprefix(root).lstrip("/")
    return Step(CALLS_OF_METHODS.get(request.method, "publish"), name)


def build_mock(folder):
    source, library = Path(__file__).with_name("mock_steps.c"), folder / "mock_steps.so"
    build = [tool("gcc"), "-shared", "-fPIC", source, "-o", library, "-ldl", "-pthread"]
    subprocess.run(build, check=True, timeout=HANG)
    return library


class Writer:
    """A context manager. It runs one verb at a time."""

    def __init__(self, mock):
        self._process = subprocess.Popen(
            [sys.executable, "-Wignore:This process:DeprecationWarning", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"LD_PRELOAD": str(mock), "AWS_EC2_METADATA_DISABLED": "true"},
            start_new_session=True,
        )
        self._unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()

    def run(self, verbs, path, storage=None):
        """Runs the verbs in turn, undisturbed. Returns the error that ended them, if any."""
        self._start(verbs=verbs, path=str(path), storage=storage, watch=False)
        return self._finish(None)

    def step(self, verb, path, before_step=lambda steps: None, proxy=None):
        """Calls `before_step` with the steps so far. It may return FAIL or KILL for the last."""
        steps, raised, lock = [], [], threading.Lock()
        storage = proxy and proxy.storage
        ready, ended = threading.Event(), threading.Event()

        def decide(step):
            steps.append(step)
            try:
                action = before_step(steps)
            except BaseException as error:  # Raised once this writer is free again.
                raised.append(error)
                action = KILL
            if action == KILL:
                ended.set()
                os.kill(child, signal.SIGKILL)
            return action

        def on_call(call, name):
            action = decide(Step(call, name.removeprefix(str(path)).lstrip("/")))
            if action != KILL:
                self._process.stdin.write(bytes([errno.EIO if action == FAIL else 0]))

        def on_request(exchange):
            ready.wait(HANG)
            with lock:
                action = KILL if ended.is_set() else decide(step_of(exchange.seen, path))
                if action == KILL:
                    exchange.drop_request()
                elif action == FAIL:
                    exchange.refuse(403, "AccessDenied")
                else:
                    exchange.relay()

        if proxy:
            proxy.heal()
            proxy.treat(lambda request: True, on_request)
        child = self._start(verbs=[verb], path=str(path), storage=storage, watch=not proxy)
        ready.set()
        error = self._finish(on_call)
        with lock:
            ended.set()
        if raised:
            raise raised[0]
        return Outcome(steps, error)

    def _start(self, **request):
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        return int(self._read_line())

    def _finish(self, on_call):
        while True:
            word, _, rest = self._read_line().partition(" ")
            if word == "exit":
                assert int(rest) == -signal.SIGKILL
                return KILL
            if word == "error":
                return json.loads(rest)
            on_call(word, rest)

    def _read_line(self):
        while b"\n" not in self._unread:
            assert select.select([self._process.stdout], [], [], HANG)[0], "the writer hangs"
            more = self._process.stdout.read(4096)
            assert more, "the writer has ended"
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()


def run_verbs(verbs, path, storage, watch):
    watch_folder = ctypes.CDLL(None).WatchFolder
    print(os.getpid(), flush=True)
    watch_folder(path.encode() if watch else b"")
    error = None
    try:
        table = lakesift.open(path, storage=storage)
        for verb in verbs:
            VERBS[verb].call(table)
    except Exception as raised:
        error = f"{type(raised).__name__}: {raised}"
    watch_folder(b"")
    print("error", json.dumps(error), flush=True)


def main():
    data(new_rows([0]))  # pyarrow imports more at its first conversion.
    while child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status >= 0:
            return
        print("exit", status, flush=True)
    lakesift.configure(threads=1)  # So that the steps come in the same order each time.
    for line in sys.stdin:
        run_verbs(**json.loads(line))


if __name__ == "__main__":
    main()

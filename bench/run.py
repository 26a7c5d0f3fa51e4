"""Times lakesift beside pypaimon, Lance, LanceDB, Faiss and zvec. See README.md in this folder."""

import argparse
import importlib
import inspect
import os
import pkgutil
import re
import sys
import time
from pathlib import Path
from types import ModuleType

import suites
from dataset import log
from engines.base import Engine
from session import Choices, Session
from store import COMPRESSED, DISKANN, FLAT, PEERS, Store
from worker import EngineError
from workloads import WORKLOADS

PROJECT = Path(__file__).resolve().parent.parent
ENGINES = ("lakesift", *PEERS, "floor")
WRITERS = {"upstream": "pypaimon", "ours": "lakesift"}


def find_suites() -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(suites.__path__))
    modules = {n.replace("_", "-"): importlib.import_module(f"suites.{n}") for n in names}
    return dict(sorted(modules.items(), key=lambda item: item[1].ORDER))


def parse_arguments(suite_names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    filters = {f.label: None for workload in WORKLOADS.values() for f in workload.filters}
    filters["few"] = None  # The s3 suite's own.
    narrowing = {
        "--only": suite_names,
        "--workload": WORKLOADS,
        "--engine": ENGINES,
        "--filter": filters,
        "--kind": (FLAT, *COMPRESSED, DISKANN),
        "--table": WRITERS,
    }
    for flag, names in narrowing.items():
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], choices=list(names), metavar="NAME",
            help="any of " + ", ".join(names).replace("%", "%%"),
        )  # fmt: skip
    add = parser.add_argument
    add("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every engine")
    add("--cache", type=Path, default=PROJECT / "build/bench", help="for data, tables and settings")
    add("--output", type=Path, help="for the Markdown, JSON and charts (default: CACHE/results)")
    add(
        "--rebuild", action="store_true", help="write our tables again, as a run of all suites does"
    )
    add("--retune", action="store_true", help="forget the peers' settings")
    return parser.parse_args()


def describe(session: Session) -> None:
    facts, store = session.report.facts, session.store
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts["CPU"] = cpu[1] if cpu else os.uname().machine
    facts["threads"] = str(store.threads)
    for engine in filter(session.has, ENGINES):
        with store.worker(engine) as worker:
            facts[engine] = worker.call(Engine.version)
    session.report.text("# Benchmark results")
    session.report.text("\n".join(f"- {name}: {fact}" for name, fact in facts.items()))
    session.report.text("Each time is a median in milliseconds, with recall@10 in brackets.")


def run_suite(session: Session, name: str, suite: ModuleType) -> None:
    report, start = session.report, time.monotonic()
    session.suite, known = name, len(report.outcomes)
    title, _, about = (inspect.getdoc(suite) or name).partition("\n\n")
    report.text(f"## {title.rstrip('.')}\n\n{about}".strip())
    try:
        suite.run(session)
    except EngineError as error:
        report.failures.append(f"{name}: {error}")
        report.text(f"This suite failed: {error}")
    report.outcome_table(report.outcomes[known:])
    log(f"{name} took {time.monotonic() - start:.0f} s")


def main() -> int:
    available = find_suites()
    arguments = parse_arguments(list(available))
    peer_python = os.environ.get("LAKESIFT_PEERS_PYTHON", str(PROJECT / ".peers/bin/python"))
    store = Store(arguments.cache.resolve(), peer_python, arguments.threads)
    writers = [WRITERS[name] for name in arguments.table]
    choices = Choices(
        arguments.workload, arguments.engine, arguments.filter, arguments.kind, writers
    )
    session = Session(store, choices)
    if any(map(session.has, PEERS)) and not Path(peer_python).exists():
        sys.exit(f"No peers at {peer_python}: run `make bench`, or set LAKESIFT_PEERS_PYTHON.")
    if arguments.rebuild or not arguments.only:
        store.forget("tables", "lakesift")
        store.forget("tables", "lakesift_text")
        store.forget("tables", "floor")
    if arguments.retune:
        store.forget("settings")
    output = arguments.output or store.root / "results"
    output.mkdir(parents=True, exist_ok=True)

    report = session.report
    describe(session)
    for name, suite in available.items():
        if not arguments.only or name in arguments.only:
            run_suite(session, name, suite)
            report.save(output)
    if len(arguments.only) != 1:
        missed = [outcome for outcome in report.outcomes if outcome.verdict.startswith("MISSED")]
        report.text(f"## Summary\n\n{len(missed)} of {len(report.outcomes)} figures miss a must.")
        report.outcome_table(missed)
    if "curve" in report.timings:
        import charts  # Matplotlib is slow to import, and a narrow run needs none.

        charts.draw(report.timings, output)
    report.save(output)
    log(f"results are in {output}")
    wrong = any(t.wrong and t.engine == "lakesift" for ts in report.timings.values() for t in ts)
    return 1 if report.failures or wrong else 0


if __name__ == "__main__":
    sys.exit(main())

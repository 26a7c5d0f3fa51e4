"""Describes the Python package, the command line and the reports as lines, one for each fact that
a program can depend on. tests/surface/ holds the lines that have been promised."""

import datetime as dt
import inspect
import re
import shutil

import lakesift
from support import TABLES, cli, copy_table, line

# Their keys depend on the table, or on how a search went.
MAPS = {"info.options", "explain.shards", "explain.analysis.stages"}


def function_facts(name, function):
    """An argument with a default has its own line, so that adding one changes no other."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    marks = {"POSITIONAL_ONLY": "/", "KEYWORD_ONLY": "keyword ", "VAR_POSITIONAL": "*"}
    marks |= {"POSITIONAL_OR_KEYWORD": "", "VAR_KEYWORD": "**"}
    required = [marks[p.kind.name] + p.name for p in parameters if p.default is p.empty]
    yield f"{name}({', '.join(required)})"
    for position, p in enumerate(parameters):
        if p.default is not p.empty:
            place = "" if p.kind is p.KEYWORD_ONLY else f"argument {position + 1} "
            yield f"{name} {place}{marks[p.kind.name]}{p.name}={p.default!r}"


def class_facts(name, kind):
    yield f"class {name}"
    for base in kind.__mro__[1:]:
        if base not in (object, BaseException) and not base.__module__.startswith("lakesift._"):
            yield f"{name} derives from {base.__name__}"
    if kind is lakesift.RayExecutor:  # The others are made by the package.
        yield from function_facts(name, kind.__init__)
    for member, value in inspect.getmembers(kind):
        if member.startswith("_"):
            continue
        if isinstance(value, property):
            yield f"{name}.{member}"
        elif inspect.isfunction(value):
            yield from function_facts(f"{name}.{member}", value)


def python_facts():
    yield f"__version__ is a {type(lakesift.__version__).__name__}"
    for name in lakesift.__all__:
        value = getattr(lakesift, name)
        yield from (class_facts if isinstance(value, type) else function_facts)(name, value)


def langchain_facts():
    """What the store inherits is LangChain's to change."""
    from lakesift.langchain import LakesiftVectorStore as Store

    name = Store.__name__
    yield from function_facts(name, Store.__init__)
    for member in (member for member in vars(Store) if not member.startswith("_")):
        if callable(value := getattr(Store, member)):
            yield from function_facts(f"{name}.{member}", value)
        else:
            yield f"{name}.{member}"


def cli_facts():
    """From the help, which the parser itself writes."""
    overview = cli("--help").stdout
    for command in ["", *re.findall(r"^  ([a-z-]+)  ", overview.partition("SUBCOMMANDS")[2], re.M)]:
        text = cli(*command.split(), "--help").stdout.partition("Examples:")[0]
        yield re.search(r"^lakesift (?:[a-z-]+ )?\[OPTIONS\].*", text, re.M)[0].strip()
        for flags, value in re.findall(r"^ {2,12}(-[\w-]+(?:, +-[\w-]+)?)( [^ \n]+)?", text, re.M):
            for flag in re.split(", +", flags):
                yield " ".join(["lakesift", *command.split(), flag, *["VALUE"] * bool(value)])


def json_facts(name, value):
    if isinstance(value, list):
        yield f"{name}: list"
        for item in value:
            yield from json_facts(f"{name}[]", item)
    elif isinstance(value, dict):
        yield f"{name}: object"
        for key, item in value.items():
            yield from json_facts(f"{name}.{'*' if name in MAPS else key}", item)
    else:
        yield f"{name}: {'null' if value is None else type(value).__name__}"


class LocalScheduler:
    """Runs a RayExecutor's tasks in this process."""

    def settings(self):
        return 2, 500, True

    def run(self, tasks, on_reply):
        handoffs = []
        for number, (_, request, inputs, *_) in enumerate(tasks):
            given = [handoffs[task][handoff] for task, handoff in inputs]
            reply, *made = lakesift._native.serve_task(request, given)
            handoffs.append(made)
            on_reply(number, reply)


def expire_beside_a_tag_and_a_branch(path):
    """Both hold a deleted row, and a link is skipped."""
    table = lakesift.create(path, line(range(3)))
    table.create_tag("first")
    for part in ("schema", "snapshot"):
        shutil.copytree(path / part, path / "branch/branch-b" / part)
    (path / "bucket-0/link").symlink_to("absent")
    table.delete("id = 0")
    return table.expire(older_than=dt.timedelta(0))


def reports(folder):
    """Between them they have every key."""
    executor = object.__new__(lakesift.RayExecutor)
    executor._scheduler = LocalScheduler()
    empty = lakesift.create(folder / "empty", line([0])[:0])
    damaged = copy_table("plain", folder / "damaged")
    shutil.rmtree(damaged / "index")
    yield "check", lakesift.open(damaged).check()
    yield "explain", empty.explain([0, 0])
    yield "expire", empty.expire()
    yield "expire", expire_beside_a_tag_and_a_branch(folder / "expired")
    names = ["partitioned", "stale_index", "time_travel", "ivf_sq"]
    for table in [empty, *(lakesift.open(TABLES / name) for name in names)]:
        yield "info", table.info()
        yield "check", table.check(queries=1)
    for name in names:
        table = lakesift.open(TABLES / name)
        query = table.scan(select=["embedding"], limit=1).read_all()["embedding"][0]
        yield "explain", table.explain(query, where="id > 0", row_ids=[1], refine=2)
        for way in ({}, {"executor": executor}):
            yield "explain", table.explain(query, where="price > 9", nprobe=1, analyze=True, **way)


def report_facts(folder):
    for name, report in reports(folder):
        yield from json_facts(name, report.to_dict())
    yield from json_facts("configure", lakesift.configure())
    yield from json_facts("stats", lakesift.stats())

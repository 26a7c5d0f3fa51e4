"""The wheel, beside the checkout's own install.

Prepared searches, for `id` and for all but the vector. The wheel is in a virtualenv with PyPI's
pyarrow. Its results cross from its own Arrow to pyarrow's, which takes some time for each column.
"""

import os
from pathlib import Path

from measure import Contender
from report import Goal
from session import Session
from store import Table
from workloads import GLOSSES, MILLION

ORDER = 25
GOAL = Goal("microseconds that the wheel adds", must=10, at_most=True)
VENV_PYTHON = Path(__file__).resolve().parents[2] / "build/venv/bin/python"


def run(session: Session) -> None:
    python = os.environ.get("LAKESIFT_WHEEL_PYTHON", str(VENV_PYTHON))
    for workload in session.workloads(GLOSSES, MILLION):
        for columns, select in (("id", ["id"]), ("all columns", None)):
            own, wheel = (
                Contender(
                    "lakesift",
                    Table(workload, "lakesift"),
                    True,
                    {"select": select},
                    wheel_python=where,
                )
                for where in (None, python)
            )
            for row in session.compare(
                f"{workload.name}, {columns}", [own, wheel], workload.filters
            ):
                case = f"{workload.name}, {columns}, {row[own].filter}"
                session.report.check(
                    GOAL, case, 1000 * (row[wheel].ms - row[own].ms), *row.values()
                )

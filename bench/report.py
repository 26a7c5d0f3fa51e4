"""What a run found, as Markdown and JSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from math import floor, log10
from pathlib import Path

from measure import Timing


@dataclass(frozen=True)
class Goal:
    """A figure's bounds: lower ones, or upper ones if `at_most`."""

    name: str
    must: float | None = None
    aim: float | None = None
    at_most: bool = False

    def verdict(self, value: float) -> str:
        def meets(bound: float | None) -> bool:
            return bound is not None and (value <= bound if self.at_most else value >= bound)

        if meets(self.aim):
            return "aim met"
        if self.must is None:
            return "" if self.aim is None else "aim not met"
        return "met" if meets(self.must) else "MISSED"

    def bound(self, value: float | None) -> str:
        return "" if value is None else f"{'<=' if self.at_most else '>='} {value:g}"


@dataclass(frozen=True)
class Outcome:
    goal: Goal
    case: str
    value: float
    verdict: str


@dataclass
class Report:
    """Markdown is printed as it is added, so that a run that is cut short loses nothing."""

    facts: dict[str, str] = field(default_factory=dict)
    timings: dict[str, list[Timing]] = field(default_factory=dict)
    outcomes: list[Outcome] = field(default_factory=list)
    figures: list[dict[str, str | float]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    _blocks: list[str] = field(default_factory=list)

    def text(self, block: str) -> None:
        self._blocks.append(block)
        print(block + "\n", flush=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
        cells = [[c if isinstance(c, str) else number(c) for c in row] for row in rows]
        if not cells:
            return
        widths = [max(3, *map(len, column)) for column in zip(header, *cells, strict=True)]
        lines = [header, ["-" * width for width in widths], *cells]
        padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
        self.text("\n".join(f"| {line} |" for line in padded))

    def figure_table(self, header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> None:
        """A table of figures other than timings, which the JSON keeps too."""
        self.figures += [dict(zip(header, row, strict=True)) for row in rows]
        self.table(header, rows)

    def timing_table(
        self, suite: str, title: str, timings: Sequence[Timing], labels: Sequence[str] = ()
    ) -> None:
        """A row for each contender, `labels` first, and a column for each filter: `ms (recall)`."""
        self.timings.setdefault(suite, []).extend(timings)
        filters = list(dict.fromkeys(t.filter for t in timings))
        rows: dict[str, dict[str, str]] = {label: {} for label in labels}
        for timing in timings:
            rows.setdefault(timing.label, {})[timing.filter] = cell(timing)
        self.table(
            [title, *filters],
            ([label, *(row.get(f, "") for f in filters)] for label, row in rows.items()),
        )

    def check(self, goal: Goal, case: str, value: float, *ours: Timing) -> None:
        """Records a figure, which counts only if `ours` are right and reach the recall target."""
        sound = not any(timing.misses_target for timing in ours)
        verdict = goal.verdict(value) if sound else "MISSED: recall or rows"
        self.outcomes.append(Outcome(goal, case, value, verdict))

    def outcome_table(self, outcomes: Iterable[Outcome]) -> None:
        self.table(
            ["Figure", "Case", "Measured", "Must", "Aim", "Verdict"],
            (
                [
                    o.goal.name,
                    o.case,
                    o.value,
                    *map(o.goal.bound, (o.goal.must, o.goal.aim)),
                    o.verdict,
                ]
                for o in outcomes
            ),
        )

    def save(self, folder: Path) -> None:
        results = {key: value for key, value in asdict(self).items() if not key.startswith("_")}
        (folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
        (folder / "results.md").write_text("\n\n".join(self._blocks) + "\n")


def number(value: float) -> str:
    """At least three significant digits, and no exponent."""
    decimals = max(0, 2 - floor(log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def cell(timing: Timing) -> str:
    recall = "" if timing.recall is None else f" ({timing.recall:.3f})"
    return number(timing.ms) + recall + (" wrong rows" if timing.wrong else "")

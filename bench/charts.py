"""The two charts: latency against selectivity, and recall against throughput."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from measure import Timing
from tuning import TARGET
from workloads import NONE, PRICES

SELECTIVITY = {f.label: float(f.label.rstrip("%")) for f in PRICES} | {NONE.label: 100.0}
COLOURS = {
    "lakesift": "#0072b2",
    "pypaimon": "#d55e00",
    "lance": "#cc79a7",
    "faiss": "#009e73",
    "zvec": "#e69f00",
}


def draw(timings: Mapping[str, Sequence[Timing]], folder: Path) -> None:
    singles = [*timings.get("warm", ()), *timings.get("prepared", ())]
    singles = [t for t in singles if t.filter in SELECTIVITY and t.workload != "needle"]
    for axes, lines in _panels(_fastest(singles), folder / "latency.svg"):
        for line in lines:
            line.sort(key=lambda t: SELECTIVITY[t.filter])
            _plot(axes, line[0], [(SELECTIVITY[t.filter], t.ms) for t in line])
        axes.set(xscale="log", xlabel="rows that pass the filter, %", ylabel="ms per query")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    for axes, lines in _panels(_fastest(timings["curve"]), folder / "throughput.svg"):
        for line in lines:
            _plot(axes, line[0], [(t.recall or 0, 1000 / t.ms) for t in line])
        axes.axvline(TARGET, color="grey", linewidth=0.8)
        axes.set(xlim=(0.7, 1.005), xlabel="recall@10", ylabel="queries per second, one at a time")


def _fastest(timings: Sequence[Timing]) -> list[Timing]:
    """Makes one line of Faiss's indexes, from the fastest in each cell."""
    cells: dict[tuple[str, str, str], Timing] = {}
    for t in timings:
        label = "faiss, fastest index" if t.engine == "faiss" else t.label
        key = (t.workload, t.filter, label)
        if key not in cells or t.ms < cells[key].ms:
            cells[key] = replace(t, label=label)
    return list(cells.values())


def _panels(timings: Sequence[Timing], path: Path) -> Iterator[tuple[Axes, list[list[Timing]]]]:
    """Yields a panel for each workload with its lines, then saves the figure."""
    panels: dict[str, dict[str, list[Timing]]] = {}
    for t in timings:
        panels.setdefault(t.workload, {}).setdefault(t.label, []).append(t)
    if not panels:
        return
    rows, columns = (len(panels) + 1) // 2, min(2, len(panels))
    figure = Figure(figsize=(5.5 * columns, 0.6 + 4 * rows), layout="constrained")
    for position, (workload, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, position, title=workload, yscale="log")
        yield axes, list(lines.values())
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    legend = {
        line.get_label(): line
        for axes in figure.axes
        for line in axes.get_legend_handles_labels()[0]
    }
    figure.legend(handles=list(legend.values()), loc="outside lower center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": "lakesift", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def _plot(axes: Axes, first: Timing, points: Iterable[tuple[float, float]]) -> None:
    xs, ys = zip(*points, strict=True)
    axes.plot(
        xs,
        ys,
        label=first.label,
        color=COLOURS.get(first.engine),
        linestyle="--" if first.state == "prepared" else "-",
        marker="s" if first.table == "upstream's" else "o",
        markerfacecolor="white" if first.table == "upstream's" else None,
    )

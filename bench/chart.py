"""Draws docs/images/benchmark.svg from the first table of docs/performance.md."""

from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parent.parent / "docs"
MEAN = "Geometric mean"
FASTER, SLOWER, INK = "#2f6fb0", "#d9822b", "#24292f"


@dataclass
class Row:
    workload: str
    peer: str
    speed: float


def read_rows(page: str) -> list[Row]:
    lines = dropwhile(lambda line: not line.startswith("| Workload"), page.splitlines())
    header, _, *body = (
        [cell.strip(" *") for cell in line.strip("|").split("|")]
        for line in takewhile(lambda line: line.startswith("|"), lines)
    )
    peer, speed = map(header.index, ["Fastest peer, ms", "Speed against the peer"])
    return [
        Row(cells[0], cells[peer].partition(", ")[2], float(cells[speed]))
        for cells in body
    ]


def draw(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(7.5, 0.22 * len(rows) + 0.8), layout="constrained")
    axes = figure.subplots()
    # The mean covers only the rows above it, so a gap follows it.
    mean = [row.workload for row in rows].index(MEAN)
    places = [k + 0.6 * (k > mean) for k in range(len(rows))]
    colors = [FASTER if row.speed >= 1 else SLOWER for row in rows]
    colors[mean] = INK
    speeds = [row.speed for row in rows]
    axes.barh(places, [speed - 1 for speed in speeds], left=1, height=0.7, color=colors)
    for place, row in zip(places, rows, strict=True):
        label = f"{row.speed:.2f}" + (f" × {row.peer}" if row.peer else "")
        axes.text(1.04 * max(row.speed, 1), place, label, va="center")
    axes.axvline(1, color="0.6", linewidth=1, linestyle="--")
    axes.set_yticks(places, [row.workload for row in rows])
    axes.set_ylim(places[-1] + 0.7, -0.7)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(0.8 * min(speeds), 2 * max(speeds))
    axes.set_xlabel("forall's speed against the fastest peer, on two cores")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure


def main() -> None:
    rows = read_rows((DOCS / "performance.md").read_text(encoding="utf-8"))
    # Text stays text, and the same table gives the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "forall"}):
        draw(rows).savefig(DOCS / "images" / "benchmark.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()

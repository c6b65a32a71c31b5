"""Draws the chart from the tables of the performance page, so that the two cannot disagree."""

import re
from pathlib import Path

SECTIONS = {"zoo": "Published models", "models": "Recurrent and small models"}
MARKERS = {"ONNX Runtime": "o", "OpenVINO": "s", "Paddle": "D"}


def rows_of(page: Path, section: str) -> list[dict[str, str]]:
    text = re.split(f"<!-- (?:end of )?{section} -->", page.read_text())[1]
    header, _, *lines = [line.strip("| ").split(" | ") for line in text.strip().splitlines()]
    return [dict(zip(header, line, strict=True)) for line in lines if line[0] != "Geometric mean"]


def draw(page: Path) -> None:
    import matplotlib

    matplotlib.use("svg")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "cinter", "font.size": 9})
    from matplotlib import pyplot

    tables = [rows_of(page, section) for section in SECTIONS]
    heights = [len(rows) for rows in tables]
    figure, grid = pyplot.subplots(
        2, 2, sharex=True, figsize=(11, 1.5 + sum(heights) / 4), height_ratios=heights
    )
    for panels, rows, title in zip(grid, tables, SECTIONS.values(), strict=True):
        unit = "ms" if "Time, ms" in rows[0] else "us"
        for n, panel in enumerate(panels):
            for peer, marker in MARKERS.items():
                known = [
                    y for y, row in enumerate(rows) if len(row.get(peer, "").split(" / ")) == 2
                ]
                speed_ups = [float(rows[y][peer].split(" / ")[n]) for y in known]
                panel.scatter(speed_ups, known, marker=marker, label=f"over {peer}")
            panel.axvline(1, color="black", linewidth=1)
            panel.set_xscale("log", base=2)
            panel.xaxis.set_major_formatter("{x:g}x")
            panel.grid(alpha=0.3)
            panel.set_title(f"{title}, {['one thread', 'two threads'][n]}")
            panel.set_yticks(range(len(rows)), [row["Model"] if n == 0 else "" for row in rows])
            panel.set_ylim(len(rows) - 0.5, -0.5)
            own = [
                [row[f"{x}, {unit}"].split(" / ")[n] for x in ("Time", "From C++")] for row in rows
            ]
            panel.secondary_yaxis("right").set_yticks(
                range(len(rows)), [f"{a} {unit} ({b})" for a, b in own]
            )
    grid[0][1].legend(loc="center right")
    figure.suptitle(
        "cinter's speed-up, with every runtime called from Python. "
        "On the right: cinter's time from Python (and from C++)."
    )
    figure.tight_layout()
    figure.savefig(page.with_name("speedups.svg"), metadata={"Date": None})

"""Plots accuracy against speed.

    cocolot benchmark --data SEQUENCES --json > speeds.json
    python benchmarks/plot.py speeds.json GROUPS speed.png CoCoLoT=study/CoCoLoT/plain/0 Nano=RESULTS ...

GROUPS is a folder of groups of labelled sequences. Each tracker is named as in the benchmark, with its results on them.
"""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from cocolot.report.figures import COLOURS, MARKERS, STYLE
from cocolot.report.sources import score_results


def main(speeds: str, data: str, picture: str, *trackers: str) -> None:
    rows = json.loads(Path(speeds).read_text())["rows"]
    rates = {row["tracker"]: 1000 / row["mean_ms"] for row in rows if row["size"] == "as given"}
    folders = dict(tracker.split("=", 1) for tracker in trackers)
    scores = {name: score_results(Path(data), Path(folder))["groups"] for name, folder in folders.items()}
    groups = list(next(iter(scores.values())))
    matplotlib.rcParams.update(STYLE)
    figure = Figure((10, 3.6), layout="constrained")
    for axes, group in zip(figure.subplots(1, len(groups), sharey=True, squeeze=False)[0], groups, strict=True):
        for name, colour, marker in zip(scores, COLOURS, MARKERS, strict=False):
            axes.plot(rates[name], scores[name][group]["f_score"], marker, color=colour, markersize=8, label=name)
        axes.set(title=group, xscale="log", xlabel="Frames a second")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    figure.axes[0].set_ylabel("F-score")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])

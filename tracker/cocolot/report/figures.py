"""Plots of trackers, each of which keeps one colour, line style and marker throughout a report."""

import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from cocolot.measures.comparison import Estimate
from cocolot.measures.scores import Scores
from cocolot.report.columns import COLUMNS, format_score, is_defined

# The pale half of this map is used only from the eleventh tracker on. Green, the labels' colour, comes late.
COLOURS = [
    to_hex(matplotlib.colormaps["tab20"](2 * i + pale)) for pale in (0, 1) for i in (0, 1, 4, 3, 9, 5, 6, 8, 7, 2)
]
MARKERS = "osD^vP*X<>h"
# With the 11 markers, these tell 66 trackers apart without colour.
LINE_STYLES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (8, 2)), (0, (4, 1, 1, 1, 1, 1)))
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "cocolot",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}
UNIT_RANGE = (0, 1.02)
MAX_NAME_LENGTH = 48
Pair = tuple[Any, Any]


@dataclass(frozen=True)
class Plot:
    """`key` names the plot's files."""

    key: str
    title: str
    svg: bytes
    pdf: bytes


class Legend(NamedTuple):
    """`entries` holds each tracker's score as text, the best first. `title` names the score."""

    title: str
    entries: dict[str, str]

    @classmethod
    def from_scores(cls, scores: Mapping[str, Scores], *names: str) -> Legend:
        """Show the scores `names`, sorted by the first."""

        def get_cost(tracker: str) -> float:
            value = scores[tracker][names[0]]
            return -COLUMNS[names[0]].direction * value if is_defined(value) else np.inf

        entries = {
            tracker: ", ".join(format_score(name, scores[tracker][name]) for name in names)
            for tracker in sorted(scores, key=get_cost)
        }
        return cls(", ".join(COLUMNS[name].title for name in names), entries)


class Plotter:
    """The `settings` of its methods are properties of the axes, and `integer_axes`: those with integer ticks."""

    def __init__(self, trackers: list[str]) -> None:
        self.colours = {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(trackers)}
        self._indices = {name: index for index, name in enumerate(trackers)}

    def get_marker_style(self, tracker: str, **overrides: Any) -> dict[str, Any]:
        """Hollow, so that trackers with equal scores all show."""
        marker = MARKERS[self._indices[tracker] % len(MARKERS)]
        hollow = {"linestyle": "", "markersize": 7, "markerfacecolor": "none", "markeredgewidth": 1.6}
        return {"color": self.colours[tracker], "marker": marker, **hollow, **overrides}

    def get_line_style(self, tracker: str, **overrides: Any) -> dict[str, Any]:
        line_style = LINE_STYLES[self._indices[tracker] % len(LINE_STYLES)]
        return self.get_marker_style(tracker, linestyle=line_style, linewidth=1.6, **overrides)

    def plot_curves(
        self,
        key: str,
        title: str,
        legend: Legend,
        curves: Mapping[str, Pair],
        marks: Mapping[str, Pair],
        span: Pair | None = None,
        drawstyle: str = "default",
        **settings: Any,
    ) -> Plot:
        """`marks` holds a point on each curve, and `span` a range of x to shade."""
        with apply_style():
            axes = self._create_axes(legend, has_lines=True)
            if span:
                axes.axvspan(*span, color="#999", alpha=0.2)
            for name, (x, y) in curves.items():
                axes.plot(x, y, **self.get_line_style(name, marker=""), drawstyle=drawstyle)
            return self._finish_plot(key, title, axes, marks, {"ylim": UNIT_RANGE} | settings)

    def plot_points(
        self, key: str, title: str, legend: Legend, points: Mapping[str, Pair], guide: Pair | None, **settings: Any
    ) -> Plot:
        """`guide` holds the x and the y of a dashed line."""
        with apply_style():
            axes = self._create_axes(legend)
            if guide:
                axes.plot(*guide, color="#777", linestyle="--", linewidth=1)
            return self._finish_plot(key, title, axes, points, settings)

    def plot_categories(
        self, key: str, title: str, legend: Legend, values: Mapping[str, Mapping[str, float]], **settings: Any
    ) -> Plot:
        """Plot a row for each category, with a point for each tracker. `values` is by tracker and category."""
        categories = list(next(iter(values.values())))
        offsets = (np.arange(len(values)) - (len(values) - 1) / 2) * min(0.12, 0.6 / len(values))
        points = {
            name: (list(row.values()), np.arange(len(categories)) + offset)
            for (name, row), offset in zip(values.items(), offsets, strict=True)
        }
        return self.plot_points(key, title, legend, points, None, **_label_rows(categories), **settings)

    def plot_intervals(
        self, key: str, title: str, legend: Legend, estimates: Mapping[str, Estimate], **settings: Any
    ) -> Plot:
        """Plot a row for each tracker, in the legend's order, with its interval and a line at 0."""
        with apply_style():
            axes = self._create_axes(legend, height=1.2 + 0.3 * len(estimates))
            axes.xaxis.set_major_locator(MaxNLocator(5))
            axes.axvline(0, color="#333", linewidth=1)
            points = {}
            for row, name in enumerate(legend.entries):
                points[name] = estimates[name].value, row
                axes.plot(estimates[name][1:], (row, row), color=self.colours[name], linewidth=2)
            return self._finish_plot(key, title, axes, points, _label_rows(list(legend.entries)) | settings)

    def _create_axes(self, legend: Legend, has_lines: bool = False, height: float = 3.4) -> Axes:
        get_style = self.get_line_style if has_lines else self.get_marker_style
        labels = [f"[{score}] {shorten_name(name)}" for name, score in legend.entries.items()]
        column_count = 2 if len(labels) > 4 and max(map(len, labels)) <= 23 else 1
        figure = Figure((4.4, height + 0.2 * np.ceil(len(labels) / column_count)), layout="constrained")
        handles = [Line2D([], [], **get_style(name)) for name in legend.entries]
        options = {"ncols": column_count, "title": legend.title, "handlelength": 3.6 if has_lines else 1}
        figure.legend(handles, labels, loc="outside lower center", columnspacing=1, **options)
        return figure.add_subplot()

    def _finish_plot(
        self, key: str, title: str, axes: Axes, points: Mapping[str, Pair], settings: dict[str, Any]
    ) -> Plot:
        for name, (x, y) in points.items():
            axes.plot(x, y, **self.get_marker_style(name), clip_on=False, zorder=3)
        integer_axes = settings.pop("integer_axes", "")
        axes.set(**settings)
        for name in integer_axes:
            getattr(axes, f"{name}axis").set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if axes.get_xscale() == "log":  # The default labels are formulas, which are not parsed here.
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        assert isinstance(axes.figure, Figure)
        return export_figure(key, title, axes.figure)


@contextmanager
def apply_style() -> Iterator[None]:
    """Figures are created and exported inside this context, which overrides the user's Matplotlib settings."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault), matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # A browser draws the SVG's text with its own fonts, whatever Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def export_figure(key: str, title: str, figure: Figure) -> Plot:
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine(None)  # The layout is kept, and not computed a second time.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Plot(key, title, svg.getvalue(), pdf.getvalue())


def shorten_name(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    half = MAX_NAME_LENGTH // 2
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def _label_rows(names: list[str]) -> dict[str, Any]:
    return {
        "yticks": range(len(names)),
        "yticklabels": list(map(shorten_name, names)),
        "ylim": (len(names) - 0.5, -0.5),
    }

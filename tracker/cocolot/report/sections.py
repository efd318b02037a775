"""The tables and plots of each protocol."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from cocolot.errors import CocolotError
from cocolot.measures import reset, scores, success
from cocolot.measures.scores import Protocol, Scores
from cocolot.measures.speed import REAL_TIME_EFO
from cocolot.report.columns import BENCHMARK_SCORES, COLUMNS, PRESENCE_SCORES, RANK_SCORES, is_defined
from cocolot.report.diagnosis import Comparison, Diagnosis, build_comparison, build_diagnosis
from cocolot.report.evaluation import Evaluation
from cocolot.report.figures import UNIT_RANGE, Legend, Plot, Plotter
from cocolot.report.tables import Table

CURVE_POINT_COUNT = 400
# Each kind of success curve: its thresholds, the index of the one that is marked, and the axis label.
SUCCESS_AXES = {
    "success": (success.OVERLAP_THRESHOLDS, 10, "Overlap"),
    "precision": (success.PIXEL_THRESHOLDS, success.PRECISION_INDEX, "Distance in pixels"),
    "normalised_precision": (success.NORMALISED_THRESHOLDS, success.PRECISION_INDEX, "Distance in target sizes"),
}
BENCHMARK_TITLES = {"lasot": "LaSOT", "tlp": "TLP"}


@dataclass(frozen=True)
class Section:
    """`tables` are shown above the plots, and `details` below them."""

    title: str
    summary: str
    tables: list[Table]
    plots: list[Plot] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)
    focus: str = ""
    comparison: Comparison | None = None
    diagnosis: Diagnosis | None = None

    def list_tables(self) -> list[Table]:
        optional = [self.comparison.table if self.comparison else None, (self.diagnosis or Diagnosis()).failure_table]
        return [*self.tables, *self.details, *filter(None, optional)]

    def list_plots(self) -> list[Plot]:
        diagnosis = self.diagnosis or Diagnosis()
        optional = [self.comparison.plot if self.comparison else None, *(item.strip for item in diagnosis.timelines)]
        return [*self.plots, *diagnosis.failure_strips, *filter(None, optional)]


def build_section(evaluation: Evaluation, plotter: Plotter) -> Section:
    comparison = build_comparison(evaluation, plotter)
    if evaluation.protocol is Protocol.REDETECTION:
        names = ["redetection_success", "redetection_delay"]
        table = Table.from_scores("redetection", "Redetection", evaluation.tracker_scores, names)
        summary = "The target jumps to the far corner of a larger, black frame. It is found at an overlap above 0.5."
        return Section(evaluation.name, summary, [table], focus=evaluation.focus, comparison=comparison)
    rows = {
        name: row | scores.compute_speed_scores(evaluation.results[name], evaluation.get_filter_seconds)
        for name, row in evaluation.tracker_scores.items()
    }
    build = _build_reset_section if evaluation.protocol is Protocol.RESET else _build_one_pass_section
    section = build(evaluation, rows, plotter)
    return replace(
        section, focus=evaluation.focus, comparison=comparison, diagnosis=build_diagnosis(evaluation, plotter)
    )


def build_colour_section(colour: Evaluation, thermal: Evaluation, plotter: Plotter) -> Section:
    """Rank the trackers that ran on both, each time by the experiment's main score."""
    trackers = [name for name in thermal.results if name in colour.results]
    if len(trackers) < 2:
        raise CocolotError(
            f"Comparing ranks needs two trackers with results in both workspaces, and there are {len(trackers)}. "
            "Evaluate more trackers in both, or leave --colour out."
        )
    ranks = [rankdata([-item.tracker_scores[name][item.main_score] for name in trackers]) for item in (colour, thermal)]
    points = dict(zip(trackers, zip(*ranks, strict=True), strict=True))
    names = ["colour_rank", "thermal_rank"]
    rows = {tracker: dict(zip(names, point, strict=True)) for tracker, point in points.items()}
    title, limits = "Colour against thermal", (len(trackers) + 0.5, 0.5)
    axes = {
        "xlim": limits,
        "ylim": limits,
        "xlabel": "Rank in colour",
        "ylabel": "Rank in thermal",
        "integer_axes": "xy",
    }
    plot = plotter.plot_points("places", title, Legend.from_scores(rows, *names), points, (limits, limits), **axes)
    summary = (
        f"Ranks by {COLUMNS[colour.main_score].title} in colour and by {COLUMNS[thermal.main_score].title} in thermal. "
        "Above the line, a tracker gains in thermal."
    )
    return Section(title, summary, [Table.from_scores("places", "Ranks", rows, names)], [plot])


def _describe_extent(evaluation: Evaluation) -> str:
    labels = evaluation.labels
    absent_count = sum(int((sequence.labelled & ~sequence.visible).sum()) for sequence in labels)
    extent = f"{len(labels)} sequence{'s' * (len(labels) != 1)}, {sum(map(len, labels)):,} frames"
    return extent + (f", {absent_count:,} of them without the target." if absent_count else ".")


def _build_one_pass_section(evaluation: Evaluation, rows: dict[str, Scores], plotter: Plotter) -> Section:
    settings = evaluation.settings
    note = "At the threshold of the best F, which the plots mark."
    if settings.overlap_burnin > 1:
        note += f" Average overlap leaves out the first {settings.overlap_burnin} frames, as the stack sets."
    names = ["f_score", "precision", "recall", "threshold", "average_overlap", "fps", "efo"]
    presence_note = f"A confidence from {settings.threshold:g} means present."
    tables = [
        Table.from_scores("tracking", "Tracking", rows, names, note),
        Table.from_scores("presence", "Presence", rows, [*PRESENCE_SCORES, "reported_f_score"], presence_note),
    ]
    details = [
        Table.from_scores("success", "Success and precision", rows, BENCHMARK_SCORES),
        Table.from_breakdown("Sequence", evaluation.sequence_scores, "f_score"),
    ]
    plots = [*_plot_tracking(evaluation, rows, plotter), *_plot_success(evaluation, rows, plotter)]
    return Section(
        evaluation.name, f"One pass, with no restarts. {_describe_extent(evaluation)}", tables, plots, details
    )


def _plot_tracking(evaluation: Evaluation, rows: dict[str, Scores], plotter: Plotter) -> list[Plot]:
    curves = {
        name: scores.compute_tracking_curve(evaluation.results[name]).subsample(CURVE_POINT_COUNT) for name in rows
    }
    legend = Legend.from_scores(rows, "f_score")
    return [
        plotter.plot_curves(
            "precision-recall",
            "Precision and recall",
            legend,
            {name: (curve.recall[1:], curve.precision[1:]) for name, curve in curves.items()},
            {name: (row["recall"], row["precision"]) for name, row in rows.items()},
            xlim=UNIT_RANGE,
            xlabel="Recall",
            ylabel="Precision",
        ),
        plotter.plot_curves(
            "f-score",
            "F-score by threshold",
            legend,
            {name: (curve.threshold[1:], curve.f_score[1:]) for name, curve in curves.items()},
            {name: (row["threshold"], row["f_score"]) for name, row in rows.items()},
            drawstyle="steps-post",
            xlabel="Confidence threshold",
            ylabel="F-score",
        ),
    ]


def _plot_success(evaluation: Evaluation, rows: dict[str, Scores], plotter: Plotter) -> list[Plot]:
    curves = {name: scores.compute_success_curves(evaluation.results[name], evaluation.settings) for name in rows}
    plots = []
    for score_name in next(iter(curves.values())):
        benchmark, _, kind = score_name.partition("_")
        thresholds, index, label = SUCCESS_AXES[kind]
        plots.append(
            plotter.plot_curves(
                score_name.replace("_", "-"),
                f"{kind.replace('_', ' ').capitalize()}, by {BENCHMARK_TITLES[benchmark]}'s rules",
                Legend.from_scores(rows, score_name),
                {name: (thresholds, curve[score_name]) for name, curve in curves.items()},
                {name: (thresholds[index], curve[score_name][index]) for name, curve in curves.items()},
                xlabel=label,
                ylabel="Fraction of frames",
            )
        )
    return plots


def _build_reset_section(evaluation: Evaluation, rows: dict[str, Scores], plotter: Plotter) -> Section:
    settings = evaluation.settings
    ranks = scores.compute_rank_scores([evaluation.results[name] for name in rows], settings)
    rows = {name: row | rank for (name, row), rank in zip(rows.items(), ranks, strict=True)}
    overall = ["eao", "eao_low", "eao_high", "accuracy", "failures", "failures_per_100", "robustness", "efo", "fps"]
    normalised = [name for name in COLUMNS if name.startswith("normalised_") or name in RANK_SCORES]
    note = (
        f"Failures are the total, averaged over repetitions. Accuracy leaves out {settings.burnin} frames from each "
        f"start, and robustness is over {settings.sensitivity:g} frames."
    )
    rank_note = f"Trackers that do not differ at the level {settings.alpha:g} share a rank."
    tables = [
        Table.from_scores("overall", "Overall", rows, overall, note),
        Table.from_scores("ranks", "Normalised over attributes, and ranks", rows, normalised, rank_note),
    ]
    attribute_scores = {name: row["attributes"] for name, row in rows.items()}
    details = [
        Table.from_breakdown(heading, breakdown, name)
        for heading, breakdown in (("Attribute", attribute_scores), ("Sequence", evaluation.sequence_scores))
        for name in ("accuracy", "failures")
    ]
    first = next(iter(rows.values()))
    interval = first["eao_low"], first["eao_high"]
    summary = (
        f"A tracker that fails is started again. {_describe_extent(evaluation)} EAO is over the lengths {interval[0]} "
        f"to {interval[1]}, {'as given' if settings.interval else 'derived from these sequences'}."
    )
    plots = _plot_accuracy_robustness(rows, plotter, f"Robustness, over {settings.sensitivity:g} frames")
    plots += _plot_expected_overlap(evaluation, rows, plotter, interval)
    return Section(evaluation.name, summary, tables, plots, details)


def _plot_accuracy_robustness(rows: dict[str, Scores], plotter: Plotter, label: str) -> list[Plot]:
    limits = (len(rows) + 0.5, 0.5)
    raw_axes = {"xlim": UNIT_RANGE, "ylim": UNIT_RANGE, "xlabel": label, "ylabel": "Accuracy"}
    rank_axes = {
        "xlim": limits,
        "ylim": limits,
        "xlabel": "Robustness rank",
        "ylabel": "Accuracy rank",
        "integer_axes": "xy",
    }
    plots = []
    for prefix, averaging in (("", "pooled"), ("normalised_", "normalised")):
        for suffix, kind, axes in (("", "raw", raw_axes), ("_rank", "rank", rank_axes)):
            x, y = f"{prefix}robustness{suffix}", f"{prefix}accuracy{suffix}"
            points, legend = {name: (row[x], row[y]) for name, row in rows.items()}, Legend.from_scores(rows, x, y)
            plots.append(
                plotter.plot_points(f"ar-{kind}-{averaging}", f"AR {kind}, {averaging}", legend, points, None, **axes)
            )
    values = {name: {tag: item["robustness"] for tag, item in row["attributes"].items()} for name, row in rows.items()}
    key, title, legend = "robustness-by-attribute", "Robustness by attribute", Legend.from_scores(rows, "robustness")
    return [*plots, plotter.plot_categories(key, title, legend, values, xlim=UNIT_RANGE, xlabel=label)]


def _plot_expected_overlap(
    evaluation: Evaluation, rows: dict[str, Scores], plotter: Plotter, interval: tuple[int, int]
) -> list[Plot]:
    legend = Legend.from_scores(rows, "eao")
    eao_axis = {"ylim": UNIT_RANGE, "ylabel": f"EAO, over lengths {interval[0]} to {interval[1]}"}
    curves = {name: reset.compute_expected_overlap(evaluation.results[name]) for name in rows}
    order = {name: (rank, row["eao"]) for rank, (name, row) in enumerate(rows.items(), 1)}
    order_axis = {"xlim": (len(rows) + 0.5, 0.5), "integer_axes": "x", "xlabel": "Rank"}
    plots = [
        plotter.plot_curves(
            "expected-overlap",
            "Expected overlap and EAO's interval",
            legend,
            {name: (np.arange(2, len(curve) + 1), curve[1:]) for name, curve in curves.items()},
            {name: (interval[1], curve[interval[1] - 1]) for name, curve in curves.items()},
            span=interval,
            xlabel="Sequence length",
            ylabel="Expected overlap",
        ),
        plotter.plot_points("eao-order", "EAO order", legend, order, None, **order_axis, **eao_axis),
    ]
    if timed := {name: row for name, row in rows.items() if is_defined(row["efo"])}:
        speeds = [REAL_TIME_EFO, *(row["efo"] for row in timed.values())]
        plots.append(
            plotter.plot_points(
                "eao-speed",
                "EAO against speed",
                Legend.from_scores(timed, "eao", "efo"),
                {name: (row["efo"], row["eao"]) for name, row in timed.items()},
                ((REAL_TIME_EFO, REAL_TIME_EFO), UNIT_RANGE),
                xscale="log",
                xlim=(min(speeds) / 4, max(speeds) * 4),
                xlabel="Speed in EFO, with real time dashed",
                **eao_axis,
            )
        )
    return plots

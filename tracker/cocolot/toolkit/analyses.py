"""Our measures as toolkit analyses. The toolkit imports this module, by its entry points, for any stack's analyses.

Each result holds the values that `describe` names and then all of its scores by name, since the toolkit's JSON
and YAML files give no names of their own.
"""

from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from attributee import Float, Integer
from vot import get_logger
from vot.analysis import Analysis, Axes, Curve, Measure, Plot, Point, Result, Sorting
from vot.analysis.accuracy import SequenceAccuracy
from vot.dataset import Sequence
from vot.experiment import Experiment
from vot.experiment.multirun import MultiRunExperiment, SupervisedExperiment, UnsupervisedExperiment
from vot.tracker import Tracker
from vot.utilities.data import Grid

from cocolot.data.results import ResultDirectory, ResultQuery
from cocolot.errors import CocolotError
from cocolot.measures import reset, scores
from cocolot.measures.runs import Results
from cocolot.measures.scores import DEFAULTS, Scores, Settings
from cocolot.report.columns import BENCHMARK_SCORES, COLUMNS, PRESENCE_SCORES, RANK_SCORES, format_score
from cocolot.toolkit.patches import freshness
from cocolot.toolkit.workspace.results import list_scorable_queries, load_filter_seconds

freshness.install()

TASK_NUMBERS = count()
CURVE_POINT_COUNT = 100
UNIT_SQUARE = {"dimensions": 2, "minimal": (0, 0), "maximal": (1, 1)}
SORTING = {1: Sorting.DESCENDING, -1: Sorting.ASCENDING, 0: Sorting.UNSORTABLE}
# The stock analyses share these settings with ours. Their `threshold` is an overlap, where ours is a confidence.
STOCK_SETTINGS = ("burnin", "sensitivity")
OWN_SETTINGS = (*STOCK_SETTINGS, "threshold", "alpha", "practical")


def collect_settings(analyses: Iterable[Analysis]) -> Settings:
    """Return the settings of `analyses`, stock or ours. The first value that is not the default applies."""
    values: dict[str, Any] = {}
    for analysis in _walk_dependencies(analyses):
        for name in OWN_SETTINGS if isinstance(analysis, ScoreAnalysis) else STOCK_SETTINGS:
            if (value := getattr(analysis, name, None)) not in (None, getattr(DEFAULTS, name)):
                values.setdefault(name, value)
        if isinstance(analysis, SequenceAccuracy):
            values.setdefault("overlap_burnin", analysis.burnin)
        interval = getattr(analysis, "low", None), getattr(analysis, "high", None)
        if None not in interval:
            values.setdefault("interval", interval)
        elif any(interval) and isinstance(analysis, ScoreAnalysis):
            raise CocolotError("The stack gives one end of EAO's interval. Give both `low` and `high`, or neither.")
    return Settings(**values)


def _walk_dependencies(analyses: Iterable[Analysis]) -> Iterator[Analysis]:
    """A stock analysis passes its settings on to the analyses that it depends on."""
    for analysis in analyses:
        yield analysis
        yield from _walk_dependencies(analysis.dependencies())


class ScoreAnalysis(Analysis):
    """A subclass names its `_measures` and `_figures`, and returns them all from `score_tracker`."""

    _title: ClassVar[str]
    _experiment: ClassVar[type]
    _measures: ClassVar[tuple[str, ...]]
    _figures: ClassVar[dict[str, Result]] = {}

    @property
    def settings(self) -> Settings:
        return collect_settings([self])

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        raise NotImplementedError

    def score_trackers(
        self, directories: list[ResultDirectory], queries: list[ResultQuery], experiment: Experiment
    ) -> list[Scores]:
        trackers = (directory.read_results(queries, experiment.repetitions) for directory in directories)
        return [self.score_tracker(results, experiment) for results in trackers]

    def compute(self, experiment: Experiment, trackers: list[Tracker], sequences: list[Sequence], _: Any) -> Grid:
        if not sequences:
            raise CocolotError("No sequence is chosen. Name sequences of the workspace's list.txt.")
        storages = [experiment.results(tracker, sequences[0])._storage for tracker in trackers]
        directories = [ResultDirectory(Path(storage.base).parent) for storage in storages]
        _, queries, notes = list_scorable_queries(sequences)
        for note in notes:
            get_logger().info("%s, %s: %s", self.title, experiment.identifier, note)
        grid = Grid(len(trackers), 1)
        for index, row in enumerate(scores.convert_to_json(self.score_trackers(directories, queries, experiment))):
            figures = [row.pop(name) for name in self._figures]
            grid[index, 0] = (*(row[name] for name in self._measures), *figures, row)
            summary = ", ".join(f"{COLUMNS[name].title} {format_score(name, row[name])}" for name in self._measures)
            get_logger().info("%s, %s: %s", trackers[index].reference, experiment.identifier, summary)
        return grid

    def describe(self) -> tuple[Result | None, ...]:
        measures = [Measure(COLUMNS[key].title, direction=SORTING[COLUMNS[key].direction]) for key in self._measures]
        return (*measures, *self._figures.values(), None)

    def compatible(self, experiment: Experiment) -> bool:
        return isinstance(experiment, self._experiment)

    @property
    def _title_default(self) -> str:
        return self._title

    @property
    def axes(self) -> Axes:
        return Axes.TRACKERS

    @property
    def identifier(self) -> str:
        """New each time. `vot report` asks for every analysis twice, and hangs if two uncached tasks share a key."""
        return f"{super().identifier}-{next(TASK_NUMBERS)}"

    @property
    def cached(self) -> bool:
        return False


class Tracking(ScoreAnalysis):
    _title = "Tracking precision, recall and F"
    _experiment = UnsupervisedExperiment
    _measures = ("precision", "recall", "f_score", "average_overlap")
    _figures: ClassVar = {
        "pr_curve": Curve("Precision and recall", abbreviation="PR", labels=("Recall", "Precision"), **UNIT_SQUARE),
        "f_curve": Plot("F-score", "F", wrt="thresholds, from the highest", minimal=0, maximal=1),
    }

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        curve = scores.compute_tracking_curve(results).subsample(CURVE_POINT_COUNT)
        points = list(zip(curve.recall, curve.precision, strict=True))
        return scores.compute_tracking_scores(results) | {"pr_curve": points, "f_curve": curve.f_score}


class Presence(ScoreAnalysis):
    threshold = Float(default=DEFAULTS.threshold)

    _title = "Presence"
    _experiment = UnsupervisedExperiment
    _measures = PRESENCE_SCORES

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        return scores.compute_presence_scores(results, self.settings)


class Success(ScoreAnalysis):
    threshold = Float(default=DEFAULTS.threshold)

    _title = "Success and precision"
    _experiment = UnsupervisedExperiment
    _measures = BENCHMARK_SCORES

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        return scores.compute_success_scores(results, self.settings) | scores.compute_got10k_scores(results)


class Redetection(ScoreAnalysis):
    _title = "Redetection"
    _experiment = UnsupervisedExperiment
    _measures = ("redetection_success", "redetection_delay")

    def score_trackers(
        self, directories: list[ResultDirectory], queries: list[ResultQuery], experiment: Experiment
    ) -> list[Scores]:
        """Published results often lack this experiment altogether. That leaves a blank; lacking a part is an error."""
        return [
            scores.compute_redetection_scores(directory.read_results(queries, experiment.repetitions))
            if directory.contains_any(queries)
            else dict.fromkeys(self._measures)
            for directory in directories
        ]


class AccuracyRobustness(ScoreAnalysis):
    burnin = Integer(default=DEFAULTS.burnin, val_min=0)
    sensitivity = Float(default=DEFAULTS.sensitivity, val_min=1)

    _title = "Accuracy and failures"
    _experiment = SupervisedExperiment
    _measures = ("accuracy", "failures", "robustness", "normalised_accuracy", "normalised_robustness")
    _figures: ClassVar = {"ar": Point("AR plot", labels=("Robustness", "Accuracy"), trait="ar", **UNIT_SQUARE)}

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        row = scores.compute_reset_scores(results, self.settings)
        return row | {"ar": (row["robustness"], row["accuracy"])}


class ExpectedOverlap(ScoreAnalysis):
    low = Integer(default=None, val_min=1)
    high = Integer(default=None, val_min=1)

    _title = "Expected average overlap"
    _experiment = SupervisedExperiment
    _measures = ("eao", "eao_low", "eao_high")
    _figures: ClassVar = {"curve": Plot("Expected overlap", minimal=0, maximal=1, trait="eao")}

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        return scores.compute_eao_scores(results, self.settings) | {"curve": reset.compute_expected_overlap(results)}


class Ranks(ScoreAnalysis):
    burnin = Integer(default=DEFAULTS.burnin, val_min=0)
    alpha = Float(default=DEFAULTS.alpha, val_min=0, val_max=1)
    practical = Float(default=DEFAULTS.practical, val_min=0, val_max=1)

    _title = "AR ranks"
    _experiment = SupervisedExperiment
    _measures = RANK_SCORES

    def score_trackers(
        self, directories: list[ResultDirectory], queries: list[ResultQuery], experiment: Experiment
    ) -> list[Scores]:
        trackers = [directory.read_results(queries, experiment.repetitions) for directory in directories]
        return scores.compute_rank_scores(trackers, self.settings)


class Speed(ScoreAnalysis):
    _title = "Speed"
    _experiment = MultiRunExperiment
    _measures = ("efo", "fps")

    def score_tracker(self, results: Results, experiment: Experiment) -> Scores:
        return scores.compute_speed_scores(results, lambda: load_filter_seconds(Path(experiment.storage.base)))

"""The input of `cocolot score` and of a report's section."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from cocolot.geometry.frame import Pixels
from cocolot.measures import scores, speed
from cocolot.measures.comparison import Estimate, compare_trackers
from cocolot.measures.runs import Labels, Results
from cocolot.measures.scores import DEFAULTS, MAIN_SCORES, Protocol, Scores, Settings

# Returns the images at increasing frame indices, or none if the sequence has labels only.
FrameReader = Callable[[list[int]], Iterable[Pixels]]


@dataclass(frozen=True)
class Evaluation:
    """One experiment. `results` is by tracker, and `frame_readers` and `groups` have an item per sequence.

    `preferred_focus` names the tracker to compare with the others. If it has no results here, the best one is used.
    """

    name: str
    protocol: Protocol
    results: dict[str, Results]
    frame_readers: list[FrameReader]
    settings: Settings = DEFAULTS
    get_filter_seconds: Callable[[], float] = speed.measure_filter_seconds
    preferred_focus: str | None = None
    groups: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[Labels]:
        return [runs[0].labels for runs in next(iter(self.results.values()))]

    @property
    def main_score(self) -> str:
        return MAIN_SCORES[self.protocol]

    @cached_property
    def tracker_scores(self) -> dict[str, Scores]:
        """By tracker, the best first."""
        items = [
            (name, scores.compute_scores(runs, [self.protocol], self.settings)) for name, runs in self.results.items()
        ]
        return dict(sorted(items, key=lambda item: -item[1][self.main_score]))

    @cached_property
    def sequence_scores(self) -> dict[str, dict[str, Scores]]:
        """By tracker, the best first, and by sequence."""
        compute = {
            Protocol.ONE_PASS: scores.compute_tracking_scores,
            Protocol.RESET: scores.compute_reset_scores,
            Protocol.REDETECTION: scores.compute_redetection_scores,
        }[self.protocol]
        return {
            name: {runs[0].labels.name: compute([runs], self.settings) for runs in self.results[name]}
            for name in self.tracker_scores
        }

    @property
    def focus(self) -> str:
        return self.preferred_focus if self.preferred_focus in self.results else next(iter(self.tracker_scores))

    @cached_property
    def differences(self) -> dict[str, dict[str, Estimate]]:
        """The focus tracker's scores minus each other tracker's."""
        return compare_trackers(self.results, self.focus, self.protocol, self.settings)

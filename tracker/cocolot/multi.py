"""Many targets in one pass."""

import os
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from cocolot.errors import CocolotError
from cocolot.fusion.base import Decision
from cocolot.fusion.claims import ObjectClaims
from cocolot.fusion.preset import Preset
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.persistence.codec import Arrays, StateCodec, add_prefix, select_prefix
from cocolot.runtime.concurrency import map_concurrently
from cocolot.tracker import Result, Tracker

MAX_TARGETS = 256
THREAD_SAFE_COMPONENTS = {"segmenter", "filter", "dino", "guarded", "alone", None}


class TargetCollection[TargetTracker]:
    """Named targets, each with its tracker. `prototype` has their preset."""

    def __init__(self, prototype: Tracker) -> None:
        self.makes_masks, self.accepts_points = prototype.makes_masks, prototype.accepts_points
        self.trackers: dict[Hashable, TargetTracker] = {}

    def __len__(self) -> int:
        return len(self.trackers)

    def __bool__(self) -> bool:
        """A tracker without targets is true, so that `if tracker:` tests for None."""
        return True

    def __contains__(self, name: Hashable) -> bool:
        return name in self.trackers

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.trackers)

    def _require_new_name(self, name: Hashable) -> None:
        if name in self.trackers:
            raise CocolotError(f"There is already a target named {name!r}. Choose another name, or remove it first.")
        if len(self.trackers) >= MAX_TARGETS:
            raise CocolotError(f"The limit is {MAX_TARGETS} targets at once. Remove some, or track them in two passes.")

    def _get_tracker(self, name: Hashable) -> TargetTracker:
        if name not in self.trackers:
            raise CocolotError(f"There is no target named {name!r}. The targets are {list(self.trackers)}.")
        return self.trackers[name]


class MultiTracker(TargetCollection[Tracker]):
    """Follows any number of named targets with shared networks. Takes the arguments of `Tracker`.

    On each frame call `update` first, then `add` the targets that start on it.
    """

    def __init__(self, preset: str | os.PathLike[str] | Preset = "CoCoLoT", **options: Any) -> None:
        first = Tracker(preset, **options)
        self._preset, self._runtime, self._options = first.preset, first.runtime, options
        super().__init__(first)
        self._claims = ObjectClaims()
        self._thread_count = first.runtime.threads if _can_run_concurrently(first) else 1

    def add(
        self,
        name: Hashable,
        image: Pixels,
        box: Iterable[float] | None = None,
        mask: Pixels | None = None,
        *,
        is_correction: bool = False,
        **options: Any,
    ) -> Result:
        """Starts a target on this image. Takes the prompts and the timestamp of `Tracker.init`.

        With `is_correction`, another target on the same box has drifted there, and is no deliberate duplicate.
        """
        tracker = self._create_tracker(name)
        result = tracker.init(image, box, mask, **options)
        self.trackers[name] = tracker
        self._claims.add_target(name, result.box, is_correction)
        return result

    def correct_box(
        self,
        name: Hashable,
        image: Pixels,
        box: Iterable[float] | None = None,
        mask: Pixels | None = None,
        **options: Any,
    ) -> Result:
        """Replaces a target's result on `image`, the latest frame: see `Tracker.correct_box`."""
        result = self._get_tracker(name).correct_box(image, box, mask, **options)
        self._claims.remove_target(name)
        self._claims.add_target(name, result.box, is_correction=True)
        return result

    def save_target(self, name: Hashable, path: str | os.PathLike[str]) -> None:
        self._get_tracker(name).save_target(path)

    def load_target(self, name: Hashable, path: str | os.PathLike[str]) -> None:
        """Adds a target that `Tracker.save_target` wrote. The next `update` starts to search for it."""
        tracker = self._create_tracker(name)
        tracker.load_target(path)
        self.trackers[name] = tracker
        self._claims.add_lost_target(name)

    def take_target(self, name: Hashable, other: MultiTracker, box: Box) -> None:
        """Moves a target here from `other`, with its state. Both are on one frame, where the target is at `box`."""
        self.trackers[name] = other._get_tracker(name)
        self._claims.add_target(name, box)
        other.remove(name)

    def remove(self, name: Hashable) -> None:
        self._get_tracker(name)
        del self.trackers[name]
        self._claims.remove_target(name)

    def update(self, image: Pixels, timestamp: float | None = None) -> dict[Hashable, Result]:
        """Every target's result on the next frame, in the order they were added."""
        if not self.trackers:
            return {}
        frame = Frame(image, timestamp)
        frames = {name: tracker.validate_frame(frame.create_view()) for name, tracker in self.trackers.items()}

        def track_target(name: Hashable) -> tuple[Decision, Result]:
            tracker = self.trackers[name]
            evidence, decision = tracker.decide_frame(frames[name], self._claims.list_neighbors(name))
            return decision, tracker.commit_decision(evidence, decision)

        outcomes = dict(zip(frames, map_concurrently(track_target, list(frames), self._thread_count), strict=True))
        self._claims.update({name: decision for name, (decision, _) in outcomes.items()})
        return {name: result for name, (_, result) in outcomes.items()}

    def state_dict(self) -> Arrays:
        """The state of every target: see `Tracker.state_dict`."""
        arrays = StateCodec(self._runtime).encode_state((list(self.trackers), self._claims))
        for index, tracker in enumerate(self.trackers.values()):
            arrays |= add_prefix(f"{index}/", tracker.state_dict())
        return arrays

    def load_state_dict(self, arrays: Arrays) -> None:
        names, claims = StateCodec(self._runtime).decode_state(arrays)
        trackers = {name: Tracker(self._preset, **self._options) for name in names}
        for index, tracker in enumerate(trackers.values()):
            tracker.load_state_dict(select_prefix(f"{index}/", arrays))
        self.trackers, self._claims = trackers, claims

    def _create_tracker(self, name: Hashable) -> Tracker:
        self._require_new_name(name)
        tracker = Tracker(self._preset, **self._options)
        if self.trackers and self._thread_count > 1:
            tracker.prepare_concurrency()
        return tracker


def _can_run_concurrently(tracker: Tracker) -> bool:
    """A user's component may not be thread-safe, and networks in torch use every core or the GPU already."""
    preset = tracker.preset
    if not {*preset.members, preset.verifier, preset.policy["name"]} <= THREAD_SAFE_COMPONENTS:
        return False
    from cocolot.runtime.engine import resolved_precision  # It imports torch, which other presets do not need.

    return resolved_precision(tracker.runtime) == "int8"

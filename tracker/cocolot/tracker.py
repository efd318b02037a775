"""The tracker: builds a preset's parts and passes each frame through them."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import InitVar, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cocolot.errors import CocolotError
from cocolot.fusion import parts
from cocolot.fusion.base import Decision, Neighbor, Policy, PolicySettings
from cocolot.fusion.evidence import LiveEvidence, convert_to_json
from cocolot.fusion.preset import Preset, load_preset
from cocolot.geometry.box import Box, checked_box
from cocolot.geometry.clock import FrameClock
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.levels import Levels
from cocolot.geometry.mask import Mask, validate_mask
from cocolot.geometry.motion import MotionEstimator
from cocolot.geometry.points import PointPrompt, validate_points
from cocolot.geometry.reference import ReferenceImage
from cocolot.members.base import Member
from cocolot.persistence.codec import Arrays, StateCodec, StateError, find_callables
from cocolot.persistence.target_file import SavedTarget, compute_source_digest
from cocolot.runtime.host import isolate_host_settings, restore_instance_state
from cocolot.runtime.settings import Runtime
from cocolot.verifiers.base import Verifier

MIN_MASK_IOU = 0.3
# The attributes that a state leaves out: the constructor's, and the latest update's log.
UNSAVED_ATTRIBUTES = ("preset", "runtime", "_settings", "_masks", "_shared_objects", "_last")


@dataclass(frozen=True)
class Result:
    """One frame's answer. `box` is always a real box: where the target is not `visible`, the best guess."""

    box: Box
    confidence: float
    visible: bool
    # These are not fields, so that `dataclasses.asdict` and pandas omit them.
    _mask: InitVar[Mask | None] = None
    _frame_size: InitVar[tuple[int, int]] = (0, 0)

    def __post_init__(self, _mask: Mask | None, _frame_size: tuple[int, int]) -> None:
        vars(self).update(_mask=_mask, _frame_size=_frame_size)

    @cached_property
    def mask(self) -> NDArray[np.bool_] | None:
        """The target's pixels, HxW. None where it is not visible, or the preset makes no masks."""
        mask, frame_size = vars(self)["_mask"], vars(self)["_frame_size"]
        return None if mask is None else mask.draw(*frame_size)

    def crop_mask(self) -> tuple[int, int, NDArray[np.bool_]] | None:
        """Return `(x, y, pixels)` of the bounding box of `mask`, without drawing the frame. None if it is empty."""
        mask, frame_size = vars(self)["_mask"], vars(self)["_frame_size"]
        crop = mask and mask.draw_crop(*frame_size)
        return crop if crop and crop[2].size else None

    def move_to(self, box: Box, confidence: float, visible: bool) -> Result:
        """Return a result at `box`, clipped to the frame, with this one's mask moved there."""
        mask, frame_size = vars(self)["_mask"], vars(self)["_frame_size"]
        moved_mask = mask.moved(self.box, box) if mask and visible else None
        return Result(box.clipped(*frame_size), confidence, visible, moved_mask, frame_size)


class Tracker:
    """Follows one target.

    `preset` is a preset's name or the path of a TOML file. With `masks`, every frame is segmented; without, a frame
    that needed no segmenter gets the last mask, moved to its box. The boxes are the same either way. `device`,
    `precision`, `threads` and `weights` default to the variables COCOLOT_DEVICE and so on, then to automatic.
    `frame_rate` converts timestamps into frame counts; by default it is estimated from them.
    """

    __setstate__ = restore_instance_state

    @isolate_host_settings()
    def __init__(
        self,
        preset: str | os.PathLike[str] | Preset = "CoCoLoT",
        *,
        masks: bool = False,
        device: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
        weights: str | os.PathLike[str] | None = None,
        frame_rate: float | None = None,
    ) -> None:
        self._clock = FrameClock(frame_rate)
        self.preset = preset if isinstance(preset, Preset) else load_preset(preset)
        self.runtime = Runtime.create(device, precision, threads, weights)
        self._settings = self.preset.policy_settings()
        self._masks = masks
        self._members: list[Member] = [self._build(name, parts.MEMBERS, Member) for name in self.preset.members]
        self._verifier: Verifier | None = None
        if self.preset.verifier and self._settings.needs_verifier:
            self._verifier = self._build(self.preset.verifier, parts.VERIFIERS, Verifier)
        self._policy: Policy | None = None
        self._last: tuple[list[dict[str, Any]], Decision] | None = None
        attributes = [vars(part) for part in (*self._members, self._verifier) if part]
        self._shared_objects = [self.runtime, self._settings, *find_callables(attributes)]
        # From `load_target` until the next frame: the target's size over the square root of a frame's area.
        self._search_size: tuple[float, float] | None = None

    @property
    def makes_masks(self) -> bool:
        return any(type(member).mask is not Member.mask for member in self._members)

    @property
    def accepts_points(self) -> bool:
        return any(type(member).segment_points is not Member.segment_points for member in self._members)

    @isolate_host_settings()
    def init(
        self,
        image: Pixels,
        box: Iterable[float] | None = None,
        mask: Pixels | None = None,
        *,
        points: ArrayLike = (),
        negative_points: ArrayLike = (),
        timestamp: float | None = None,
    ) -> Result:
        """Starts on a target, forgetting any earlier one.

        Give its `box` (x, y, w, h), its `mask`, or both; or else `points` (x, y) on it and `negative_points` beside it.
        """
        frame, clock = Frame(image, timestamp), FrameClock(self._clock.frame_rate)
        clock.advance_to(timestamp)
        given_box, first_mask = self.resolve_prompt(frame, box, mask, points, negative_points)
        self._box = given_box.clipped(frame.width, frame.height)
        self._size, self._clock = (frame.width, frame.height), clock
        self._levels = self._start_levels(frame, self._box)
        self._last, self._frame_index, self._search_size = None, 0, None
        return Result(given_box, 1.0, True, self._fit_models(frame, first_mask), self._size)

    @isolate_host_settings()
    def resolve_prompt(
        self,
        frame: Frame,
        box: Iterable[float] | None,
        mask: Pixels | None,
        points: ArrayLike = (),
        negative_points: ArrayLike = (),
    ) -> tuple[Box, Mask | None]:
        """Return the box and the mask that the prompts of `init` give, or raise its error. Changes nothing."""
        given_box, given_mask = self._convert_prompt(frame, box, mask, points, negative_points)
        frame.require_visible_pixels(given_box)
        return given_box, given_mask

    def correct_box(
        self, image: Pixels, box: Iterable[float] | None = None, mask: Pixels | None = None, **options: Any
    ) -> Result:
        """Replaces the result on `image`, the latest frame, and continues from there. Takes the prompts of `init`.

        The frame on which a drift began is unknown, so every model is fitted again on this one.
        """
        self.check(image)
        return self.init(image, box, mask, **options)

    def update(self, image: Pixels, timestamp: float | None = None) -> Result:
        """Finds the target in the next frame: propose, verify, decide, commit. `timestamp` is in seconds."""
        return self.commit_decision(*self.decide_frame(self.check(image, timestamp)))

    @isolate_host_settings()
    def decide_frame(self, frame: Frame, neighbors: Sequence[Neighbor] = ()) -> tuple[LiveEvidence, Decision]:
        """The first half of `update`, on a frame from `check`: no member or verifier learns yet."""
        if self._search_size:
            self._start_search(frame, self._search_size)
        assert self._policy is not None
        self._frame_index = frame.number = self._frame_index + 1
        frame.elapsed_frame_count = self._clock.advance_to(frame.timestamp)
        self._levels.apply(frame, self._box)
        evidence = LiveEvidence(frame, self._members, self._verifier, self._motion, neighbors)
        decision = self._policy.decide(evidence)
        if not all(map(math.isfinite, (*decision.box, decision.confidence))):
            raise CocolotError(f"A part of the tracker gave {decision.box}, {decision.confidence}. Check its weights.")
        return evidence, decision

    @isolate_host_settings()
    def commit_decision(self, evidence: LiveEvidence, decision: Decision) -> Result:
        """The second half of `update`: hands each component its verdict."""
        frame, self._box = evidence.frame, Box(*map(float, decision.box)).clipped(*self._size)
        self._last = evidence.answers, decision
        if decision.restart:
            mask = self._fit_models(frame, self._compute_mask(evidence, decision))
            return Result(self._box, decision.confidence, True, mask, self._size)
        for index, (member, verdict) in enumerate(zip(self._members, decision.verdicts, strict=False)):
            if verdict.forget:
                member.rollback()
            if index in evidence.proposals:
                member.commit(frame, verdict)
        if self._verifier:
            self._verifier.commit(frame, decision.box, decision.learn)
        if self._motion:
            self._motion.commit(frame, self._box)
        mask = self._compute_mask(evidence, decision) if decision.visible else None
        if decision.visible:
            self._visible_box = self._box
        return Result(self._box, float(decision.confidence), bool(decision.visible), mask, self._size)

    def check(self, image: Pixels, timestamp: float | None = None) -> Frame:
        """Raises the error that `update` would for this image, and changes nothing."""
        self._require_target()
        return self.validate_frame(Frame(image, timestamp))

    def validate_frame(self, frame: Frame) -> Frame:
        """Return `frame` if its size and timestamp can follow the previous frame's."""
        self._clock.validate_timestamp(frame.timestamp)
        frame.require_size(None if self._search_size else self._size)
        return frame

    def prepare_concurrency(self) -> None:
        """Loads what the built-in `int8` components need to run beside other trackers, so that no frame waits."""
        for part in (*self._members, self._verifier):
            for step in getattr(part, "steps", {}).values():
                step.load_single_threaded_session()

    def explain(self) -> dict[str, Any]:
        """The latest update's proposals, verifier scores and decision, as plain data that JSON can hold."""
        if self._last is None:
            raise CocolotError("There is nothing to explain yet. Call update(image) first.")
        return convert_to_json({"evidence": self._last[0], "decision": self._last[1]})

    def get_predicted_iou(self) -> float:
        """The latest box's predicted IoU with the target: 1 if it was given; its confidence without a predictor."""
        if self._last is None:
            return 1.0
        decision = self._last[1]
        return float(decision.confidence if decision.predicted_iou is None else decision.predicted_iou)

    @isolate_host_settings()
    def state_dict(self) -> Arrays:
        """The whole state as named arrays, from which a tracker of this preset and release continues exactly."""
        self._require_target()
        state = {name: value for name, value in vars(self).items() if name not in UNSAVED_ATTRIBUTES}
        return self._create_codec().encode_state(state)

    @isolate_host_settings()
    def load_state_dict(self, arrays: Arrays) -> None:
        state = self._create_codec().decode_state(arrays)
        if not isinstance(state, dict) or not state.get("_policy") or not state.keys().isdisjoint(UNSAVED_ATTRIBUTES):
            raise StateError("The arrays are not a tracker's state. Give the result of state_dict().")
        vars(self).update(state, _last=None)

    def save_target(self, path: str | os.PathLike[str]) -> None:
        """Writes the target's appearance to a safetensors file, for `load_target`."""
        self._require_target()
        state: Arrays = {}
        with suppress(StateError):  # The reference image is enough for a member that cannot be saved.
            state = self.state_dict()
        frame_size, (width, height) = math.sqrt(math.prod(self._size)), self._visible_box.size
        relative_size = self._search_size or (width / frame_size, height / frame_size)
        SavedTarget(self._reference, relative_size, state).write_file(path)

    def load_target(self, path: str | os.PathLike[str]) -> None:
        """Replaces the target by a saved one, which `update` then searches for in frames of any one size."""
        target = SavedTarget.read_file(path)
        reference = target.reference
        # A policy that cannot search raises here, before any state changes.
        self._settings.start(reference.box, Frame(reference.image).box).start_search(reference.box)
        clock = FrameClock(self._clock.frame_rate)
        try:
            self.load_state_dict(target.state)
        except StateError:
            self.init(reference.image, reference.box, reference.mask)
        self._search_size, self._clock = target.relative_size, clock

    def _fit_models(self, frame: Frame, mask: Mask | None) -> Mask | None:
        """Starts every component on the current box. Returns `mask`, or else the segmenter's."""
        for member in self._members:
            member.init(frame, self._box, mask)
        if self._verifier:
            self._verifier.init(frame, self._box)
        self._motion = MotionEstimator(frame, self._box) if self._settings.needs_motion else None
        self._policy = self._settings.start(self._box, frame.box)
        self._reference, self._visible_box = ReferenceImage.crop_frame(frame, self._box, mask), self._box
        self._segmenter = next((i for i, member in enumerate(self._members) if member.mask() is not None), None)
        if mask is None and self._segmenter is not None:
            mask = self._members[self._segmenter].mask()
        self._last_mask = None if mask is None else (mask, self._box)
        return mask

    def _start_levels(self, frame: Frame, box: Box) -> Levels:
        """Sets `frame.levels` for a target at `box`. Returns the gain control for the frames that follow."""
        levels = Levels(self._settings.amplifies_dark_frames)
        levels.apply(frame, box)
        return levels

    def _start_search(self, frame: Frame, relative_size: tuple[float, float]) -> None:
        """Keeps the appearance models, and resets all that depends on the frame's size or on the target's position."""
        self._size, self._search_size = (frame.width, frame.height), None
        size = relative_size[0] * frame.box.side, relative_size[1] * frame.box.side
        self._box = self._visible_box = Box.around(frame.box.centre, size).clipped(*self._size)
        self._levels = self._start_levels(frame, self._box)
        for member in self._members:
            member.rollback()
        self._motion = MotionEstimator(frame, self._box) if self._settings.needs_motion else None
        previous_policy, self._policy = self._policy, self._settings.start(self._box, frame.box)
        self._policy.start_search(self._box, previous_policy)

    def _convert_prompt(
        self, frame: Frame, box: Iterable[float] | None, mask: Pixels | None, points: ArrayLike, negatives: ArrayLike
    ) -> tuple[Box, Mask | None]:
        size = frame.width, frame.height
        if prompt := validate_points(points, negatives, *size):
            if box is not None or mask is not None:
                raise CocolotError("Points cannot be combined with a box or a mask. Give one kind of prompt.")
            point_mask = self._segment_points(frame, prompt)
            return Box(*map(float, point_mask.window)), point_mask
        if box is None and mask is not None:
            given_mask = validate_mask(mask, None, *size)
            return Box(*map(float, given_mask.window)), given_mask
        if box is None:
            raise CocolotError("There is no target to start on. Give a box of four numbers, a mask or points.")
        given_box = checked_box(box, *size)
        return given_box, None if mask is None else validate_mask(mask, given_box, *size)

    def _segment_points(self, frame: Frame, prompt: PointPrompt) -> Mask:
        """Returns a mask whose window is its bounding box."""
        if not self.accepts_points:
            raise CocolotError("This preset has no segmenter, which points need. Use the preset CoCoLoT, or a box.")
        self._start_levels(frame, frame.box)
        for member in self._members:
            if (mask := member.segment_points(frame, prompt)) and (
                pixels := mask.draw(frame.width, frame.height)
            ).any():
                return Mask.of(pixels)
        raise CocolotError("No object was found at the points. Add a point on the target, or give a box.")

    def _require_target(self) -> None:
        if self._policy is None:
            raise CocolotError("The tracker has no target. Call init(image, box) before update(image).")

    def _create_codec(self) -> StateCodec:
        preset_text = json.dumps(self.preset.model_dump(), sort_keys=True, default=str)
        key = hashlib.sha256((compute_source_digest() + preset_text).encode()).hexdigest()
        modules = [
            part_class.__module__
            for part in (*self._members, self._verifier, self._settings)
            for part_class in type(part).__mro__
            if issubclass(part_class, Member | Verifier | PolicySettings)
        ]
        return StateCodec(self.runtime, key, self._shared_objects, modules)

    def _compute_mask(self, evidence: LiveEvidence, decision: Decision) -> Mask | None:
        """The segmenter's mask if it lies on the reported box, or else the last one that did, moved to that box."""
        if self._segmenter is None:
            return None
        member, proposal = self._members[self._segmenter], evidence.proposals.get(self._segmenter)
        if proposal is not None:
            proposal = (proposal, *proposal.alternatives)[decision.verdicts[self._segmenter].candidate_index]
        elif self._masks:
            proposal = member.propose(evidence.frame, self._box)
        if proposal and proposal.box.iou(self._box) > MIN_MASK_IOU and (mask := member.mask()):
            # A restart learns the mask, which must not depend on whether masks were asked for.
            is_refined = self._masks and not decision.restart
            self._last_mask = member.refine_mask(evidence.frame, mask) if is_refined else mask, self._box
        return None if self._last_mask is None else self._last_mask[0].moved(self._last_mask[1], self._box)

    def _build(self, name: str, known: dict[str, str], base: type) -> Any:
        return parts.build(parts.find(name, known, base), name, self.runtime, self.preset.parts.get(name, {}))

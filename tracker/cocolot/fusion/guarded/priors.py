"""Overrides the predictions in cases that decide a run, but that are too rare in the logs to be fitted."""

from collections.abc import Sequence

from cocolot.fusion.claims import SAME_OBJECT_IOU
from cocolot.fusion.guarded import rules
from cocolot.fusion.guarded.candidates import SEPARATE_IOU, Candidate, Source
from cocolot.fusion.guarded.features import FeatureExtractor
from cocolot.fusion.guarded.motion_model import MotionModel
from cocolot.fusion.guarded.state import CERTAIN_PROBABILITY, State, Thresholds
from cocolot.geometry.box import Box
from cocolot.members.base import Proposal

# A target hardly ever grows by more than this factor in one frame, beyond its known sizes.
MAX_GROWTH_FACTOR = 1.7
# While the target is lost, that factor doubles in this many frames.
GROWTH_FRAME_COUNT = 60
# A box with this many times the area of the filter's has leaked if the first frame's filter still has this peak there,
# or if its mask is under this quality while the filter's peak is as usual. Its predicted IoU is multiplied by the last.
MIN_LEAK_RATIO, MIN_FIRST_FRAME_PEAK, MAX_LEAK_QUALITY, LEAK_FACTOR = 1.4, 0.45, 0.7, 0.75
# Under this value of the feature `recent_growth`, the optical flow explains a box's size: the filter's lags behind.
MIN_LEAK_GROWTH = 0.2


def exclude_claimed(candidates: Sequence[Candidate], claimed_boxes: Sequence[Box]) -> None:
    for candidate in candidates:
        if any(candidate.box.iou(box) > SAME_OBJECT_IOU for box in claimed_boxes):
            candidate.predicted_iou = candidate.hit_probability = candidate.features["is_continuous"] = 0.0


def penalize_redetection(candidate: Candidate, motion: MotionModel, state: State, thresholds: Thresholds) -> None:
    """A false redetection is learned and then confirms itself, while a late one costs a few frames."""
    is_dissimilar = candidate.features.get("verifier_score", 1.0) < thresholds.similarity_threshold
    if is_dissimilar and not (rules.has_strong_mask(candidate) and rules.has_usual_peak(candidate)):
        candidate.hit_probability **= 2
    growth_factor = MAX_GROWTH_FACTOR * (1 + state.rejection_count / GROWTH_FRAME_COUNT)
    known_size = max(motion.reference_box.side, motion.box.side, motion.first_box.side)
    if candidate.box.side > growth_factor * known_size and not state.is_after_cut:
        _mark_implausible(candidate)


def penalize_discontinuities(
    candidates: Sequence[Candidate], extractor: FeatureExtractor, thresholds: Thresholds
) -> None:
    """A mask that grows at once has leaked or is on an occluder.

    A jump needs the evidence of a redetection, or of a takeover if another candidate continues the track.
    """
    known_size = max(extractor.motion.reference_box.side, extractor.motion.box.side, extractor.mask_size)
    can_continue = any(map(rules.is_continuous, candidates))
    min_probability = CERTAIN_PROBABILITY if can_continue else thresholds.redetection_threshold
    for candidate in candidates:
        is_jump = rules.is_jump(candidate) and "verifier_score" in candidate.features
        is_segmented = candidate.features.get("segmenter_iou", 0.0) >= SEPARATE_IOU
        is_redetection = is_segmented and candidate.hit_probability >= min_probability
        if candidate.box.side > MAX_GROWTH_FACTOR * known_size or (is_jump and not is_redetection):
            _mark_implausible(candidate)


def penalize_leaks(candidates: Sequence[Candidate]) -> None:
    """A leaked mask widens the next window, where it grows again, so one frame's error would run away."""
    peak = next((candidate for candidate in candidates if candidate.source is Source.PEAK), None)
    if peak is None or peak.features.get("filter_confidence_ratio", 0.0) < rules.MIN_PEAK_RATIO:
        return
    is_unchanged = peak.features.get("peak_first_frame_height", 0.0) >= MIN_FIRST_FRAME_PEAK
    for candidate in candidates:
        is_doubtful = is_unchanged or candidate.features.get("mask_quality", 1.0) < MAX_LEAK_QUALITY
        is_around = candidate.box.intersection(peak.box).area > peak.box.area / 2
        is_larger = candidate.box.area > MIN_LEAK_RATIO * peak.box.area
        if is_doubtful and is_around and is_larger and candidate.features["recent_growth"] >= MIN_LEAK_GROWTH:
            candidate.predicted_iou *= LEAK_FACTOR


def favor_emerging_mask(candidates: Sequence[Candidate], masks: Proposal | None) -> None:
    """The filter and the verifier have learned an occluder, so the segmenter's own confidence stands alone."""
    if masks and masks.is_emerging:
        for candidate in candidates:
            candidate.predicted_iou = candidate.hit_probability = masks.confidence * (candidate.source is Source.MASK)


def _mark_implausible(candidate: Candidate) -> None:
    candidate.predicted_iou **= 2
    candidate.hit_probability **= 4

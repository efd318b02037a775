"""From the predictions to the reported box, the model updates and the corrections."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cocolot.fusion.guarded.candidates import Candidate, Source
from cocolot.geometry.box import Box
from cocolot.geometry.motion import BoxFlow
from cocolot.members.base import Verdict

# Candidates that overlap the best by this much are averaged, weighted by a softmax of predicted IoU.
MIN_BLEND_IOU, BLEND_TEMPERATURE = 0.5, 0.03
# What the segmenter's first mask, and its others, gain in predicted IoU when the track's own box is selected.
MASK_BONUSES = {Source.MASK: 0.12, Source.OTHER_MASK: 0.1}
# A member learns from a box with at least this predicted IoU, if it also overlaps the reported box by as much.
MIN_UPDATE_IOU = 0.4
# From this hit probability and predicted IoU, updates are confirmed and the verifier learns too.
RELIABLE_PROBABILITY, RELIABLE_IOU = 0.9, 0.55
# The filter is corrected by a box this likely, that is this much better, and that its own overlaps by less than this.
CORRECTION_PROBABILITY, CORRECTION_MARGIN, CORRECTION_IOU = 0.7, 0.03, 0.6
# A mask that overlaps the reported box by less than this is learned only inside that box.
CLIPPING_IOU = 0.75
# Under this optical flow, in pixels a frame, the reported box follows the flow more than the candidates.
STATIONARY_SPEED, MIN_STATIONARY_IOU = 1.0, 0.7
# Two boxes agree from this IoU. A member vouches for a box from this confidence, or this fraction of its usual peak.
MIN_CONSISTENT_IOU, MIN_MASK_CONFIDENCE, MIN_PEAK_RATIO = 0.4, 0.65, 0.6
# A box that overlaps the predicted one by the first value needs only a mask of the second confidence.
MIN_STEADY_IOU, MIN_STEADY_MASK_CONFIDENCE = 0.7, 0.5
# A mask is strong from this confidence. A target that bends or turns changes its mask's area by under this log ratio.
STRONG_MASK_CONFIDENCE, MAX_AREA_CHANGE = 0.75, 0.35
# A box that overlaps the predicted one by less has jumped.
MAX_JUMP_IOU = 0.15
# With these, one step of the optical flow is more accurate than the filter's, and an occlusion has not begun.
MIN_FLOW_INLIER_FRACTION, MAX_FLOW_DISPERSION, MAX_FLOW_SCALE_CHANGE = 0.7, 0.025, 0.05


def select_candidate(
    candidates: Sequence[Candidate], crossing_box: Box | None = None, favor_masks: bool = False
) -> Candidate:
    """The candidate with the highest predicted IoU, with its box averaged with those of its close rivals.

    During a crossing appearance cannot tell the objects apart, so overlap with the extrapolated `crossing_box` counts.

    The box that the track goes on from is selected with `favor_masks`. On one frame the filter's box or the previous
    one is often the better, but neither can change its shape: a track fed with them freezes, and then confirms itself.
    """
    scores = [
        candidate.predicted_iou
        + (candidate.box.iou(crossing_box) if crossing_box else 0.0)
        + (_compute_mask_bonus(candidate) if favor_masks else 0.0)
        for candidate in candidates
    ]
    best_score = max(scores)
    best = candidates[scores.index(best_score)]
    weights = [
        math.exp((score - best_score) / BLEND_TEMPERATURE) * (candidate.box.iou(best.box) > MIN_BLEND_IOU)
        for candidate, score in zip(candidates, scores, strict=True)
    ]
    return replace(best, box=Box(*np.average([candidate.box for candidate in candidates], 0, weights).tolist()))


def _compute_mask_bonus(candidate: Candidate) -> float:
    if candidate.source not in MASK_BONUSES:
        return 0.0
    weight = 1.0 if is_continuous(candidate) else min(candidate.predicted_iou / MIN_UPDATE_IOU, 1.0)
    return weight * MASK_BONUSES[candidate.source]


def smooth_box(previous_box: Box, box: Box, flow: BoxFlow) -> Box:
    """`box`, steadied by the optical flow where the target hardly moves.

    Each box places the next crop, and resampling moves the members' boxes by a pixel or more, so on a stationary
    target they oscillate. The flow has no such feedback, and it follows motion of any slowness.
    """
    flow_box = flow.transform_box(previous_box)
    if flow.inlier_fraction < 0.5 or flow_box.iou(box) < MIN_STATIONARY_IOU:
        return box
    speed = math.hypot(*flow.shift) + (abs(flow.scale_factor - 1) + flow.dispersion) * box.side
    return flow_box.blend(box, min(speed / STATIONARY_SPEED, 1.0) ** 2)


def is_reliable(candidate: Candidate) -> bool:
    return candidate.hit_probability >= RELIABLE_PROBABILITY and candidate.predicted_iou >= RELIABLE_IOU


def is_consistent(candidate: Candidate) -> bool:
    """Whether the candidate lies where the motion model expected it, and either member vouches for it."""
    features = candidate.features
    if features["predicted_box_iou"] >= MIN_CONSISTENT_IOU:
        is_steady = features["predicted_box_iou"] >= MIN_STEADY_IOU
        min_confidence = MIN_STEADY_MASK_CONFIDENCE if is_steady else MIN_MASK_CONFIDENCE
        return _get_mask_confidence(candidate) >= min_confidence or has_usual_peak(candidate)
    # A thin target that bends or turns leaves its box, but keeps its area.
    area_change = features.get("mask_area_growth", math.inf) + features.get("mask_area_shrinkage", 0.0)
    return has_strong_mask(candidate) and area_change < MAX_AREA_CHANGE and not is_jump(candidate)


def has_strong_mask(candidate: Candidate) -> bool:
    return _get_mask_confidence(candidate) >= STRONG_MASK_CONFIDENCE


def _get_mask_confidence(candidate: Candidate) -> float:
    """On this frame. The features of an unverified frame repeat the last verified one's."""
    return 0.0 if candidate.features.get("is_unverified") else candidate.features.get("segmenter_confidence", 0.0)


def has_usual_peak(candidate: Candidate) -> bool:
    """Whether the filter sees the candidate about as well as usual, and the segmenter does not contradict it."""
    features = candidate.features
    is_usual = features.get("filter_confidence_ratio", 0.0) >= MIN_PEAK_RATIO
    return is_usual and features.get("member_iou", 1.0) >= MIN_CONSISTENT_IOU


def is_jump(candidate: Candidate) -> bool:
    return candidate.features["predicted_box_iou"] < MAX_JUMP_IOU


def is_continuous(candidate: Candidate) -> bool:
    return bool(candidate.features.get("is_continuous"))


def is_flow_reliable(flow: BoxFlow) -> bool:
    is_rigid = flow.dispersion <= MAX_FLOW_DISPERSION and abs(flow.scale_factor - 1) <= MAX_FLOW_SCALE_CHANGE
    return is_rigid and flow.inlier_fraction >= MIN_FLOW_INLIER_FRACTION


def create_segmenter_verdict(candidates: Sequence[Candidate], selected: Candidate, may_learn: bool) -> Verdict:
    """Selects the best mask on the reported box. What has leaked beyond that box stays out of the memory."""
    masks = [item for item in candidates if item.is_mask and item.box.iou(selected.box) > MIN_UPDATE_IOU]
    if not masks:
        return Verdict(learn=False)
    best = max(masks, key=lambda candidate: candidate.predicted_iou)
    return Verdict(
        learn=may_learn and (best.predicted_iou >= MIN_UPDATE_IOU or is_continuous(best)),
        candidate_index=best.hypothesis_index,
        bounds=selected.box.scaled(1.1) if best.box.iou(selected.box) < CLIPPING_IOU else None,
    )


def create_filter_verdict(candidates: Sequence[Candidate], selected: Candidate, may_learn: bool) -> Verdict:
    """Leaves the filter on its own box, so that it stays an independent witness, unless that is clearly wrong."""
    own = next((candidate for candidate in candidates if candidate.source is Source.PEAK), None)
    agreement, own_iou = (own.box.iou(selected.box), own.predicted_iou) if own else (0.0, 0.0)
    # The hit probability falls with the filter's peak, so it cannot say that a filter that has failed needs help.
    has_failed = own is not None and own.features.get("filter_confidence_ratio", 1.0) < MIN_PEAK_RATIO
    is_followed_by_mask = has_failed and selected.is_mask and is_continuous(selected) and has_strong_mask(selected)
    is_corrected = (
        (selected.hit_probability >= CORRECTION_PROBABILITY or is_followed_by_mask)
        and selected.predicted_iou - own_iou > CORRECTION_MARGIN
        and agreement < CORRECTION_IOU
    )
    is_on_target = agreement >= MIN_UPDATE_IOU and (own_iou >= MIN_UPDATE_IOU or is_continuous(selected))
    learn = may_learn and (is_corrected or is_on_target)
    return Verdict(selected.box if is_corrected else None, learn)

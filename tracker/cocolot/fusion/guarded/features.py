"""One named feature vector for each candidate, shared by fitting and tracking.

A feature that is left out is 0. Those with a prefix in OPTIONAL_PREFIXES come from the cues of the default members and
verifier. Other components give none, and the predictor is also fitted without them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from cocolot.fusion.guarded.candidates import SEPARATE_IOU, Candidate, Source, list_hypotheses
from cocolot.fusion.guarded.distractors import DistractorTracker
from cocolot.fusion.guarded.interactions import INTERACTION_NAMES, compute_interactions
from cocolot.fusion.guarded.mask_areas import MaskAreas
from cocolot.fusion.guarded.motion_model import MotionModel, compute_distance
from cocolot.fusion.guarded.rules import MIN_MASK_CONFIDENCE, is_consistent, is_reliable
from cocolot.fusion.guarded.state import State, Status
from cocolot.geometry.box import Box
from cocolot.geometry.motion import BoxFlow
from cocolot.members.base import Proposal

OPTIONAL_PREFIXES = ("mask_", "peak_", "appearance_")
VERIFIED_PREFIXES = ("mask_", "appearance_", "segmenter_", "verifier_")
# Each of these is also given as its difference from its usual value, and as its mean over the last verifications.
TRENDED_FEATURES = (
    "appearance_probe",
    "appearance_regression",
    "appearance_first_regression",
    "appearance_first_match",
    "peak_first_frame_height",
    "appearance_layout_similarity",
    "speed",
    "appearance_histogram_similarity",
    "mask_probe_mean",
    "mask_quality",
    "segmenter_iou",
    "filter_iou",
)
USUAL_RATE, RECENT_RATE = 0.1, 0.3
# These scores hardly adapt to a wrong object. Each is also given as its lead over other objects, or its deficit.
IDENTITY_FEATURES = ("peak_first_frame_height", "appearance_first_regression", "appearance_layout_similarity")

Features = dict[str, float]


@dataclass(frozen=True)
class Observation:
    """What has been measured on a frame so far. Without `masks`, the segmenter has not run."""

    peaks: Proposal | None = None
    masks: Proposal | None = None
    flow: BoxFlow = field(default_factory=BoxFlow)
    carried_boxes: dict[Source, Box] = field(default_factory=dict)


class FeatureExtractor:
    """Holds the running values that features are compared with."""

    def __init__(self, motion: MotionModel, distractors: DistractorTracker) -> None:
        self.motion, self.distractors = motion, distractors
        self.usual: Features = {}
        self.recent: Features = {}
        # What the segmenter and the verifier said of the last verified box, which stands in until they run again.
        self.last_verified: Features = {}
        self.usual_confidence: float | None = None
        self.unverified_count = 0
        # The size of the last mask, selected or not, if the masks have been confident since the track was continuous.
        self.mask_size = 0.0
        self.mask_areas = MaskAreas()

    def describe_candidates(
        self, candidates: Sequence[Candidate], observation: Observation, scores: Sequence[Features], state: State
    ) -> None:
        """Sets each candidate's `features`. `scores` are the verifier's, and empty if it has not run."""
        shared = _describe_state(state) | self._describe_frame(observation)
        for index, candidate in enumerate(candidates):
            features = {f"is_{candidate.source}": 1.0} | shared | self._describe_geometry(candidate.box, observation)
            features |= self._describe_peak(candidate, observation.peaks)
            if scores:
                features |= _describe_appearance(scores[index]) | _describe_mask(candidate, observation.masks)
                features |= _describe_deviations(self.mask_areas.compute_deviations(candidate, observation.masks), 1)
            elif state.status is not Status.LOST:
                features |= self.last_verified
            for name in TRENDED_FEATURES:
                if name in features:
                    features[f"{name}_change"] = features[name] - self.usual.get(name, features[name])
                    features[f"{name}_recent"] = self.recent.get(name, features[name])
            features |= compute_interactions(features)
            candidate.features = features
            features["is_continuous"] = float(state.is_continuous and is_consistent(candidate))
        if scores:
            _describe_rivals(candidates)

    def update(self, selected: Candidate, observation: Observation, state: State) -> None:
        """Takes the frame's selected candidate, and the state that it led to."""
        self.unverified_count += 1
        if not observation.masks:
            return
        self.unverified_count = 0
        is_known = observation.masks.confidence >= MIN_MASK_CONFIDENCE and (state.is_continuous or self.mask_size)
        self.mask_size = observation.masks.box.side if is_known and state.is_accepted else 0.0
        if state.is_accepted:
            is_truncated = self.motion.is_truncated(selected.box)
            self.mask_areas.update(selected, observation.masks, is_reliable(selected), is_truncated)
        self.last_verified = {
            name: value
            for name, value in selected.features.items()
            if name.startswith(VERIFIED_PREFIXES) and name not in INTERACTION_NAMES
        }
        _update_means(self.recent, selected.features, RECENT_RATE)
        if state.is_continuous:
            _update_means(self.usual, selected.features, USUAL_RATE)
        if state.is_confirmed and observation.peaks:
            usual_confidence = self.usual_confidence or observation.peaks.confidence
            self.usual_confidence = usual_confidence + 2 * USUAL_RATE * (
                observation.peaks.confidence - usual_confidence
            )

    def _describe_frame(self, observation: Observation) -> Features:
        flow, masks, peaks = observation.flow, observation.masks, observation.peaks
        features = {
            "motion_error": self.motion.error,
            "speed": _saturate(math.hypot(*self.distractors.target.velocity) / self.motion.box.side, 0.02),
            "flow_inlier_fraction": flow.inlier_fraction,
            "flow_dispersion": min(10 * flow.dispersion, 1.0),
            "has_distractor": float(bool(self.distractors.boxes)),
            "is_crossing": float(self.distractors.is_crossing),
        }
        if not masks:
            return features | {"is_unverified": 1.0, "unverified_age": _saturate(self.unverified_count, 3)}
        return features | {"member_iou": masks.box.iou(peaks.box) if peaks and masks.confidence else 0.0}

    def _describe_geometry(self, box: Box, observation: Observation) -> Features:
        motion = self.motion
        distance = compute_distance(box, motion.predicted_box)
        features = {
            "predicted_box_iou": box.iou(motion.predicted_box),
            "distance": _saturate(distance, 1),
            "relative_distance": _saturate(distance / (motion.error + 0.05), 3),
            "is_truncated": float(motion.is_truncated(box)),
            "resolution": min(box.side / 40, 1.0),
            "distractor_iou": max(map(box.iou, self.distractors.boxes), default=0.0),
        }
        features |= {f"{source}_iou": box.iou(other) for source, other in observation.carried_boxes.items()}
        deviations = motion.flow_sizes.update(observation.flow).compute_deviations(box) | {
            "previous": math.log(box.side / motion.box.side),
            "reference": math.log(box.side / motion.reference_box.side),
        }
        for name, other in ("previous", motion.box), ("reference", motion.reference_box), ("first", motion.first_box):
            features[f"{name}_aspect_change"] = math.tanh(2 * abs(math.log(box.w * other.h / (box.h * other.w))))
        return features | _describe_deviations(deviations, 2)

    def _describe_peak(self, candidate: Candidate, peaks: Proposal | None) -> Features:
        """The filter's hypothesis that is nearest to the candidate."""
        if not (hypotheses := list_hypotheses(peaks)):
            return {}
        nearest = min(hypotheses, key=lambda peak: compute_distance(candidate.box, peak.box))
        # A peak says little about a box that it is not on.
        proximity = math.exp(-2 * compute_distance(candidate.box, nearest.box) ** 2)
        usual_confidence = self.usual_confidence or nearest.confidence
        features = {
            "filter_iou": candidate.box.iou(nearest.box),
            "filter_proximity": proximity,
            "filter_confidence_ratio": proximity * min(nearest.confidence / (usual_confidence + 1e-3), 1.3),
        }
        if "first_frame_peak" not in nearest.cues:
            return features
        other_heights = [peak.confidence for peak in hypotheses if peak is not nearest]
        second_height = max(hypotheses[0].cues.get("second_peak_score", 0.0) * (nearest is peaks), *other_heights, 0.0)
        return features | {
            "peak_is_known": 1.0,
            "peak_height": proximity * nearest.confidence,
            "peak_first_frame_height": proximity * min(nearest.cues["first_frame_peak"], 1.0),
            "peak_second_ratio": min(second_height / nearest.confidence, 1.5),
        }


def _describe_state(state: State) -> Features:
    return {
        "is_lost": float(state.status is Status.LOST),
        "is_after_cut": float(state.is_after_cut),
        "is_tentative": float(state.status is Status.TENTATIVE),
        "continuity_age": _saturate(state.continuous_count, 20),
        "rejection_age": _saturate(state.rejection_count, 10),
        "redetection_recency": 0.0 if state.acceptance_count is None else 1 - _saturate(state.acceptance_count, 10),
    }


def _describe_rivals(candidates: Sequence[Candidate]) -> None:
    observed = [candidate for candidate in candidates if candidate.is_observed]
    for candidate in candidates:
        rivals = [other.features for other in observed if other.box.iou(candidate.box) < SEPARATE_IOU]
        for name in IDENTITY_FEATURES:
            if rivals and name in candidate.features:
                lead = math.tanh(5 * (candidate.features[name] - max(other.get(name, 0.0) for other in rivals)))
                candidate.features |= {f"{name}_lead": max(lead, 0.0), f"{name}_deficit": max(-lead, 0.0)}


def _describe_appearance(scores: Features) -> Features:
    features = {f"appearance_{name}": value for name, value in scores.items() if name != "score"}
    return features | {"verifier_score": scores["score"], "appearance_is_known": float("probe" in scores)}


def _describe_mask(candidate: Candidate, masks: Proposal | None) -> Features:
    """The candidate's own mask, or else the one that overlaps it most."""
    if not (hypotheses := list_hypotheses(masks)):
        return {"segmenter_iou": 0.0, "segmenter_is_empty": float(masks is not None)}
    box = candidate.box
    if candidate.is_mask:
        nearest = hypotheses[candidate.hypothesis_index]
    else:
        nearest = max(hypotheses, key=lambda mask: mask.box.iou(box))
    coverage = box.intersection(nearest.box).area / min(box.area, nearest.box.area)
    features = {
        "segmenter_iou": box.iou(hypotheses[0].box),
        "segmenter_mean_iou": sum(box.iou(mask.box) for mask in hypotheses) / len(hypotheses),
        "segmenter_coverage": coverage,
        "segmenter_confidence": coverage * nearest.confidence,
    }
    if "probe_mean" not in nearest.cues:
        return features
    cues = nearest.cues | {
        "is_known": 1.0,
        "presence": math.tanh(nearest.cues["presence"] / 5),
        "fill_ratio": math.tanh(abs(math.log(nearest.cues["fill_ratio"]))),
        "iou": box.iou(nearest.box),
    }
    if not candidate.is_mask:
        cues["is_full_extent"] = cues["is_leak_removed"] = 0.0
    return features | {f"mask_{name}": value for name, value in cues.items() if name != "area"}


def _describe_deviations(log_ratios: Features, gain: float) -> Features:
    """Each ratio as a growth and a shrinkage from 0 to 1, of which one is 0."""
    features: Features = {}
    for name, log_ratio in log_ratios.items():
        change = math.tanh(gain * log_ratio)
        features |= {f"{name}_growth": max(change, 0.0), f"{name}_shrinkage": max(-change, 0.0)}
    return features


def _update_means(means: Features, features: Features, rate: float) -> None:
    for name in TRENDED_FEATURES:
        if name in features:
            means[name] = (1 - rate) * means.get(name, features[name]) + rate * features[name]


def _saturate(value: float, half_value: float) -> float:
    """Maps 0 to 0, `half_value` to 0.5 and infinity to 1."""
    return value / (value + half_value)

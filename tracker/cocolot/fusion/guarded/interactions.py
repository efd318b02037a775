"""Products of two features, which a small perceptron does not find in the logs of so few sequences."""

# How far a mask or the filter's peak can be trusted depends on these. Each has its typical value, which is subtracted.
SOURCE_FACTORS = {
    "appearance_grayness": 0.0,
    "first_aspect_change": 0.3,
    "flow_dispersion": 0.2,
    "mask_candidate_box_iou": 0.6,
    "mask_quality": 0.6,
    "mask_stability": 0.6,
    "member_iou": 0.6,
    "peak_first_frame_height": 0.6,
    "peak_height": 0.6,
    "resolution": 0.8,
}
# At the frame's edge, these tell how much of the target has left.
TRUNCATION_FACTORS = dict.fromkeys(
    ("first_shrinkage", "mask_usual_area_shrinkage", "reference_aspect_change", "reference_shrinkage"), 0.0
)
# Each feature that is 0 or 1, with the suffix of its products' names and their other factors.
CONDITIONS = {
    "is_mask": ("if_mask", SOURCE_FACTORS),
    "is_other_mask": ("if_mask", SOURCE_FACTORS),
    "is_peak": ("if_peak", SOURCE_FACTORS),
    "is_truncated": ("if_truncated", TRUNCATION_FACTORS),
}
INTERACTION_NAMES = frozenset(f"{name}_{suffix}" for suffix, factors in CONDITIONS.values() for name in factors)


def compute_interactions(features: dict[str, float]) -> dict[str, float]:
    return {
        f"{name}_{suffix}": features[name] - typical_value
        for condition, (suffix, factors) in CONDITIONS.items()
        if features.get(condition)
        for name, typical_value in factors.items()
        if name in features
    }

"""When the filter and the verification step are next due, and whether the budget allows a verification."""

from cocolot.fusion.guarded import rules
from cocolot.fusion.guarded.candidates import Candidate
from cocolot.fusion.guarded.state import CERTAIN_PROBABILITY
from cocolot.geometry.box import Box

# A verification that leaves the box above the first IoU doubles the interval, and above the second lengthens it. One
# that moves the box below the third came late.
UNCHANGED_IOU, UNNEEDED_IOU, LATE_IOU = 0.92, 0.86, 0.76
# A verification is due once the unverified box's predicted IoU has fallen by this much since the last one.
MAX_IOU_DROP = 0.1
# So it is once the box's size has changed by this factor, as the segmenter's memory does not bridge a large change.
MAX_SIZE_FACTOR = 1.15
# A verification gains half as much after a frame of reliable optical flow, so that frame counts as this many.
RELIABLE_FLOW_WEIGHT = 0.5
# Under this size in pixels a mask is no tighter than the filter's box, and a frame counts as this many.
MIN_SEGMENTED_SIZE, SMALL_TARGET_WEIGHT = 28.0, 0.5
# From this fraction of the filter's usual peak, with reliable flow, neither a jump nor a lower IoU is urgent.
STEADY_PEAK_RATIO = 0.9
MAX_UNCERTAIN_INTERVAL = 2
# The optical flow has drifted if its box and the filter's overlap by less than this when the filter next runs.
MIN_FLOW_AGREEMENT = 0.85
# The budget of this many frames can be saved up, and that of this many only an urgent verification may use.
CAPACITY_FRAME_COUNT, RESERVED_FRAME_COUNT = 100, 25


def compute_frame_weight(box: Box, has_reliable_flow: bool) -> float:
    """What a verification is expected to gain from one more unverified frame, as a fraction of the most."""
    size_weight = SMALL_TARGET_WEIGHT if box.side < MIN_SEGMENTED_SIZE else 1.0
    return size_weight * (RELIABLE_FLOW_WEIGHT if has_reliable_flow else 1.0)


class VerificationScheduler:
    """Verifications grow rarer, up to one in `max_interval` frames, for as long as they change the box little.

    A token bucket that gains `budget` tokens a frame limits their mean rate.
    """

    def __init__(self, max_interval: int, budget: float, skip_threshold: float) -> None:
        self.max_interval, self.budget, self.skip_threshold = max_interval, budget, skip_threshold
        self.reserved_count = max(RESERVED_FRAME_COUNT * budget, 2.0)
        self.capacity = self.reserved_count + CAPACITY_FRAME_COUNT * budget
        self.token_count = 2 * self.reserved_count
        self.verified_iou, self.verified_probability = 0.0, 1.0
        self.verified_size: float | None = None
        self.interval, self.unverified_count, self.weighted_count = 1, 0, 0.0
        self.reset_interval()

    def start_frame(self, elapsed_count: float) -> None:
        gained_count = self.capacity if self.budget == 1 else self.budget * elapsed_count
        self.token_count = min(self.token_count + gained_count, self.capacity)

    def consume_tokens(self, count: float, reserved_count: float = 0.0) -> bool:
        """Takes `count` tokens if that leaves at least `reserved_count`."""
        if is_affordable := self.token_count >= count + reserved_count:
            self.token_count -= count
        return is_affordable

    def is_due(self, frame_weight: float) -> bool:
        """Whether the next frame that `count_frame` counts is verified even if its box is not in doubt."""
        is_late = self.weighted_count + frame_weight >= self.interval or self.unverified_count + 1 >= self.max_interval
        return is_late and self.token_count >= self.reserved_count + 1

    def count_frame(self, frame_weight: float) -> None:
        self.unverified_count += 1
        self.weighted_count += frame_weight

    def request_verification(self, unverified: Candidate, has_reliable_flow: bool) -> bool:
        """Whether to verify a frame whose best candidate so far is `unverified`. Counts the frame."""
        is_steady = has_reliable_flow and unverified.features.get("filter_confidence_ratio", 0.0) >= STEADY_PEAK_RATIO
        has_changed = unverified.predicted_iou < self.verified_iou - MAX_IOU_DROP or rules.is_jump(unverified)
        is_doubtful = unverified.hit_probability < self.skip_threshold * self.verified_probability
        frame_weight = compute_frame_weight(unverified.box, has_reliable_flow)
        size_factor = unverified.box.side / (self.verified_size or unverified.box.side)
        is_resized = max(size_factor, 1 / size_factor) > MAX_SIZE_FACTOR
        is_due = is_doubtful or is_resized or (has_changed and not is_steady) or self.is_due(frame_weight)
        self.count_frame(frame_weight)
        return is_due and self.consume_tokens(1)

    def update_interval(self, verified: Candidate, change_iou: float) -> None:
        """After an accepted verification. `change_iou` is the IoU of the boxes with and without it."""
        is_uncertain = verified.hit_probability < CERTAIN_PROBABILITY
        if change_iou < LATE_IOU:
            self.interval = max(self.interval // 2, 1)
        elif change_iou > UNNEEDED_IOU or self.interval < 2:
            interval = 2 * self.interval if change_iou > UNCHANGED_IOU else self.interval + 1
            self.interval = min(interval, MAX_UNCERTAIN_INTERVAL if is_uncertain else self.max_interval)
        self.unverified_count, self.weighted_count = 0, 0.0
        self.verified_iou, self.verified_probability = verified.predicted_iou, verified.hit_probability
        self.verified_size = verified.box.side
        if is_uncertain and not rules.has_usual_peak(verified):
            self.reset_interval()

    def reset_interval(self) -> None:
        """Makes the next frame due."""
        self.interval, self.weighted_count = 1, 1.0


class FlowScheduler:
    """`remaining_count` is how many more frames the optical flow may carry alone, of at most `max_count` in a row.

    Runs grow longer for as long as the filter finds the target where the flow left it.
    """

    def __init__(self, max_count: int) -> None:
        self.max_count, self.run_length, self.remaining_count = max_count, 0, 0

    def start_run(self, agreement: float) -> None:
        """After a frame on which the filter ran. `agreement` is the IoU of its box and the flow's."""
        run_length = self.run_length + 1 if agreement >= MIN_FLOW_AGREEMENT else self.run_length // 2
        self.run_length = self.remaining_count = min(run_length, self.max_count)

    def end_run(self) -> None:
        self.remaining_count = 0

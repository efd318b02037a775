"""The choice between the forward and the backward track on the frames between two prompts."""

from array import array
from collections.abc import Iterator

from cocolot.tracker import Result

# The directions are on one object if their boxes overlap by more than the first value. A track may be taken as
# correct once they have overlapped by more than the second on MIN_AGREEMENT_COUNT consecutive frames.
SAME_OBJECT_IOU, AGREEMENT_IOU, MIN_AGREEMENT_COUNT = 0.5, 0.7, 3
# The cost of changing direction beside a frame where both are on one object or both report none, and elsewhere.
SWITCH_COST, JUMP_COST = 0.02, 10.0
FORWARD, BACKWARD = 0, 1


class DirectionSelector:
    """The Viterbi path that leaves the earlier prompt on the forward track and reaches the later on the backward one.

    On each frame, the direction with the lower predicted IoU costs the squared difference. A distractor's predicted
    IoU is about the target's, so the small differences must not outweigh a jump between objects.
    """

    def __init__(self) -> None:
        self._costs = [float("inf"), 0.0]
        self._frame_indices = array("q")
        self._later_directions = bytearray(), bytearray()
        self._agreement_count = 0
        self._switch_cost = JUMP_COST

    @property
    def has_converged(self) -> bool:
        return self._agreement_count >= MIN_AGREEMENT_COUNT

    def add_frame(self, frame_index: int, forward: Result, backward: Result, iou_difference: float) -> None:
        """Add frames in decreasing order. `iou_difference` is the backward predicted IoU minus the forward one."""
        overlap = forward.box.iou(backward.box) if forward.visible and backward.visible else 0.0
        self._agreement_count = self._agreement_count + 1 if overlap > AGREEMENT_IOU else 0
        is_continuous = overlap > SAME_OBJECT_IOU or not (forward.visible or backward.visible)
        later_switch_cost, self._switch_cost = self._switch_cost, SWITCH_COST if is_continuous else JUMP_COST
        switch_cost = min(later_switch_cost, self._switch_cost)
        frame_costs = max(iou_difference, 0.0) ** 2, min(iou_difference, 0.0) ** 2
        paths = [self._find_best_path(direction, switch_cost) for direction in (FORWARD, BACKWARD)]
        self._frame_indices.append(frame_index)
        for direction, (cost, later_direction) in enumerate(paths):
            self._costs[direction] = cost + frame_costs[direction]
            self._later_directions[direction].append(later_direction)

    def list_backward_frames(self) -> Iterator[int]:
        """Yield the frames on which the backward track is selected."""
        _, direction = self._find_best_path(FORWARD, self._switch_cost)
        for position in reversed(range(len(self._frame_indices))):
            if direction == BACKWARD:
                yield self._frame_indices[position]
            direction = self._later_directions[direction][position]

    def _find_best_path(self, direction: int, switch_cost: float) -> tuple[float, int]:
        """Return the lowest cost of continuing in `direction`, and the direction on the frame that was added last."""
        return min((self._costs[direction], direction), (self._costs[1 - direction] + switch_cost, 1 - direction))

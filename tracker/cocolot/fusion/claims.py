"""Which of several targets an object belongs to."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from cocolot.fusion.base import Decision, Neighbor
from cocolot.geometry.box import Box

# Boxes that overlap by more are on one object.
SAME_OBJECT_IOU = 0.5
# Two targets may share a box for this many frames, as when one passes in front of the other.
MAX_SHARED_COUNT = 15
CONFIDENCE_RATE = 0.05


@dataclass
class _Claim:
    """`duplicates` were started on the same object, on purpose. `shared_counts` are frames in a row on one box."""

    box: Box
    duplicates: set[Hashable]
    velocity: tuple[float, float] = (0.0, 0.0)
    is_visible: bool = True
    mean_confidence: float = 1.0
    shared_counts: dict[Hashable, int] = field(default_factory=dict)


class ObjectClaims:
    """Of two targets that stay on one object, the one with the higher running confidence keeps it."""

    def __init__(self) -> None:
        self._claims: dict[Hashable, _Claim] = {}

    def add_target(self, name: Hashable, box: Box, is_correction: bool = False) -> None:
        """After a correction, another target on `box` has drifted there, and is no duplicate."""
        nearby_names = [] if is_correction else self._find_nearby(box)
        duplicates = {other for other in nearby_names if self._claims[other].box.iou(box) > SAME_OBJECT_IOU}
        for other in duplicates:
            self._claims[other].duplicates.add(name)
        self._claims[name] = _Claim(box, duplicates | {name})

    def add_lost_target(self, name: Hashable) -> None:
        self._claims[name] = _Claim(Box(0, 0, 1, 1), {name}, is_visible=False)

    def remove_target(self, name: Hashable) -> None:
        del self._claims[name]
        for claim in self._claims.values():
            claim.duplicates.discard(name)

    def list_neighbors(self, name: Hashable) -> list[Neighbor]:
        """The other visible targets: all of them for a target that is not visible, as it may be found anywhere."""
        own, names = self._claims[name], list(self._claims)
        neighbors = []
        for other_name in self._find_nearby(own.box if own.is_visible else None):
            if other_name not in own.duplicates:
                other = self._claims[other_name]
                has_priority = own.shared_counts.get(other_name, 0) > MAX_SHARED_COUNT and (
                    (other.mean_confidence, names.index(name)) > (own.mean_confidence, names.index(other_name))
                )
                neighbors.append(Neighbor(other.box, other.velocity, has_priority))
        return neighbors

    def update(self, decisions: Mapping[Hashable, Decision]) -> None:
        for name, decision in decisions.items():
            claim = self._claims[name]
            claim.box, claim.velocity, claim.is_visible = decision.box, decision.velocity, decision.visible
            claim.mean_confidence += CONFIDENCE_RATE * (decision.confidence - claim.mean_confidence)
        for claim in self._claims.values():
            claim.shared_counts = {
                other: claim.shared_counts.get(other, 0) + 1
                for other in self._find_nearby(claim.box)
                if claim.box.iou(self._claims[other].box) > SAME_OBJECT_IOU
            }

    def _find_nearby(self, box: Box | None) -> list[Hashable]:
        """The visible targets within two sizes of `box`, or anywhere without one."""
        region = box and box.scaled(5)
        return [
            name
            for name, claim in self._claims.items()
            if claim.is_visible and (region is None or region.intersection(claim.box).area > 0)
        ]

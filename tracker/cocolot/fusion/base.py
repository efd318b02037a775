"""What every policy does. A policy sees numbers and boxes, never pixels or tensors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.motion import BoxFlow, CameraMotion
from cocolot.members.base import Proposal, Verdict


class Neighbor(NamedTuple):
    """Another visible target on the previous frame. With `has_priority`, the object in its box is its own."""

    box: Box
    velocity: tuple[float, float]
    has_priority: bool


class Evidence(Protocol):
    """What a policy can ask about one frame. Only what it asks for is computed. Members count from 0."""

    def propose(self, member: int, around: Box | None = None) -> Proposal: ...

    def search(self, member: int, size: tuple[float, float], turn: int) -> list[Proposal]: ...

    def verify(self, boxes: Sequence[Box]) -> list[float]: ...

    def describe(self, boxes: Sequence[Box]) -> list[dict[str, float]]: ...

    def estimate_camera_motion(self) -> CameraMotion: ...

    def estimate_flow(self, expected_shift: tuple[float, float]) -> BoxFlow: ...

    def get_neighbors(self) -> Sequence[Neighbor]: ...

    def get_elapsed_frame_count(self) -> float: ...

    def can_skip_frames(self, member: int) -> bool: ...


@dataclass(frozen=True)
class RatedBox:
    """A candidate box with its features and predictions. Boxes of one `group_index` competed with each other."""

    box: Box
    group_index: int
    predicted_iou: float
    hit_probability: float
    features: dict[str, float]


@dataclass(frozen=True)
class Decision:
    """What is reported, a verdict for each member, and whether the verifier may learn from the box.

    `velocity` is in pixels a frame, relative to the background. `candidates` are the boxes that were considered.
    `predicted_iou` is the box's, if the policy predicts one. With `restart`, every component and the policy start
    again on the box, as on a first frame.
    """

    box: Box
    confidence: float
    visible: bool
    verdicts: tuple[Verdict, ...]
    learn: bool = False
    velocity: tuple[float, float] = (0.0, 0.0)
    candidates: tuple[RatedBox, ...] = ()
    predicted_iou: float | None = None
    restart: bool = False


class Policy(ABC):
    """One target's run of decisions."""

    @abstractmethod
    def decide(self, evidence: Evidence) -> Decision: ...

    def start_search(self, box: Box, previous: Policy | None = None) -> None:
        """Called before the first frame if the target is from another video: it may be anywhere, sized like `box`.

        `previous` is its policy in that video.
        """
        raise CocolotError("This preset's policy cannot search for a saved target. Use the preset CoCoLoT.")


class PolicySettings(BaseModel, ABC):
    """A preset's `[policy]` table, less its `name`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @property
    def members(self) -> int:
        """How many members the policy takes."""
        return 2

    @property
    def needs_verifier(self) -> bool:
        return True

    @property
    def needs_motion(self) -> bool:
        """Whether the policy asks for the camera's motion and the optical flow."""
        return False

    @property
    def amplifies_dark_frames(self) -> bool:
        return False

    @abstractmethod
    def start(self, box: Box, frame: Box) -> Policy:
        """The policy for a target that starts at `box` in frames of the extent `frame`."""

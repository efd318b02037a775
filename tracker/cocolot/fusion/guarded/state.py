"""The track's status, and its transitions."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto

from pydantic import BaseModel, Field

# From the first hit probability the target is reported as visible, and from the second its track is not in doubt.
VISIBLE_PROBABILITY, CERTAIN_PROBABILITY = 0.5, 0.8
# After a discontinuity the track may be on another object. Model updates can be rolled back for the first number of
# frames, and other objects are compared with it for the second.
ROLLBACK_FRAME_COUNT, SUSPICION_FRAME_COUNT = 30, 100


class Status(StrEnum):
    TRACKED = auto()
    UNCERTAIN = auto()
    LOST = auto()
    TENTATIVE = auto()


class Thresholds(BaseModel):
    """The settings that govern the transitions."""

    track_threshold: float = Field(0.2, ge=0, le=1, description="The hit probability that keeps an unbroken track")
    redetection_threshold: float = Field(0.6, ge=0, le=1, description="The hit probability that ends a loss")
    similarity_threshold: float = Field(
        0.45, ge=0, le=1, description="After a loss, a box with a lower verifier score has its hit probability squared"
    )
    max_failed_verifications: int = Field(3, ge=1, description="Rejections in a row after which the target is lost")
    confirmation_frame_count: int = Field(3, ge=0, description="The fewest frames after a loss without model updates")


@dataclass(frozen=True)
class State:
    """`rejection_count` counts the frames since a box was last accepted, and `acceptance_count` the accepted frames
    since the last loss, or None if there was no loss. `is_after_cut` holds from a cut until the track is confirmed.
    `continuous_count` counts the frames in an unbroken chain of consistent boxes that began with a reliable one.
    """

    status: Status = Status.TRACKED
    rejection_count: int = 0
    acceptance_count: int | None = None
    is_after_cut: bool = False
    continuous_count: int = SUSPICION_FRAME_COUNT

    @property
    def is_continuous(self) -> bool:
        return self.continuous_count > 0

    @property
    def is_accepted(self) -> bool:
        return self.rejection_count == 0

    @property
    def is_confirmed(self) -> bool:
        return self.is_accepted and self.status in (Status.TRACKED, Status.UNCERTAIN)


def update_state(state: State, hit_probability: float, is_continuous: bool, thresholds: Thresholds) -> State:
    """The state after a frame whose best candidate has `hit_probability`.

    A continuous track is never given up: its appearance has changed, and no other object can have taken it.
    After a loss the track stays tentative until it is certain: whatever the models learn then confirms itself.
    """
    is_lost = state.status is Status.LOST
    threshold = thresholds.redetection_threshold if is_lost else thresholds.track_threshold
    if hit_probability < threshold and not (is_continuous and state.is_continuous):
        state = replace(state, rejection_count=state.rejection_count + 1, continuous_count=0)
        is_unbroken = state.status in (Status.TRACKED, Status.UNCERTAIN)
        if is_unbroken and state.rejection_count < thresholds.max_failed_verifications:
            return replace(state, status=Status.UNCERTAIN)
        return lose_track(state)
    is_certain = hit_probability >= CERTAIN_PROBABILITY
    acceptance_count = None if state.acceptance_count is None else state.acceptance_count + 1
    is_early = acceptance_count is not None and acceptance_count <= thresholds.confirmation_frame_count
    if is_early or (state.status in (Status.LOST, Status.TENTATIVE) and not is_certain):
        return State(Status.TENTATIVE, 0, acceptance_count, state.is_after_cut, 0)
    continuous_count = state.continuous_count + 1 if is_continuous else 0
    return State(Status.TRACKED if is_certain else Status.UNCERTAIN, 0, acceptance_count, False, continuous_count)


def lose_track(state: State, is_cut: bool = False) -> State:
    return State(Status.LOST, max(state.rejection_count, 1), 0, state.is_after_cut or is_cut, 0)

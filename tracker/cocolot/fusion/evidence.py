"""Answers a policy's questions about a frame: live from the components, or again from a log."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from cocolot.errors import CocolotError
from cocolot.fusion.base import Neighbor
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.motion import BoxFlow, CameraMotion, MotionEstimator
from cocolot.members.base import Member, Proposal
from cocolot.verifiers.base import Verifier

_PROPOSAL, _NEIGHBORS = TypeAdapter(Proposal), TypeAdapter(list[Neighbor])


def convert_to_json(value: Any) -> Any:
    """`value` as plain data that JSON can hold. Members that users write may give NumPy's numbers."""
    return to_jsonable_python(value, fallback=lambda number: number.tolist())


@dataclass
class LiveEvidence:
    """Runs the components. `answers` records each question with its answer."""

    frame: Frame
    members: Sequence[Member]
    verifier: Verifier | None
    motion: MotionEstimator | None = None
    neighbors: Sequence[Neighbor] = ()
    proposals: dict[int, Proposal] = field(default_factory=dict)
    answers: list[dict[str, Any]] = field(default_factory=list)

    def propose(self, member: int, around: Box | None = None) -> Proposal:
        self.proposals[member] = self.members[member].propose(self.frame, around)
        return self._record("propose", self.proposals[member], member=member, around=around)

    def search(self, member: int, size: tuple[float, float], turn: int) -> list[Proposal]:
        """Asks another member if that one cannot search."""
        searchers = (item for item in (self.members[member], *self.members) if type(item).search is not Member.search)
        hits = next(searchers, self.members[member]).search(self.frame, size, turn)
        return self._record("search", hits, member=member, size=size, turn=turn)

    def verify(self, boxes: Sequence[Box]) -> list[float]:
        assert self.verifier is not None
        return self._record("verify", self.verifier.score(self.frame, boxes), boxes=list(boxes))

    def describe(self, boxes: Sequence[Box]) -> list[dict[str, float]]:
        assert self.verifier is not None
        return self._record("describe", self.verifier.describe(self.frame, boxes), boxes=list(boxes))

    def estimate_camera_motion(self) -> CameraMotion:
        assert self.motion is not None
        return self._record("camera_motion", self.motion.estimate_camera_motion(self.frame))

    def estimate_flow(self, expected_shift: tuple[float, float]) -> BoxFlow:
        assert self.motion is not None
        return self._record("flow", self.motion.estimate_flow(self.frame, expected_shift), shift=expected_shift)

    def get_neighbors(self) -> Sequence[Neighbor]:
        return self._record("neighbors", self.neighbors)

    def get_elapsed_frame_count(self) -> float:
        return self._record("elapsed_frame_count", self.frame.elapsed_frame_count)

    def can_skip_frames(self, member: int) -> bool:
        return self._record("can_skip_frames", self.members[member].can_skip_frames, member=member)

    def _record[Answer](self, ask: str, answer: Answer, **arguments: Any) -> Answer:
        self.answers.append({"ask": ask, "member": None, **arguments, "answer": answer})
        return answer


class LoggedEvidence:
    """Replays one frame's `answers` with no network. A question that differs from the logged ones is an error."""

    def __init__(self, answers: Sequence[dict[str, Any]]) -> None:
        self._answers = list(answers)

    def propose(self, member: int, around: Box | None = None) -> Proposal:
        return _PROPOSAL.validate_python(self._pop_answer("propose", member=member, around=around))

    def search(self, member: int, size: tuple[float, float], turn: int) -> list[Proposal]:
        return list(map(_PROPOSAL.validate_python, self._pop_answer("search", member=member, size=size, turn=turn)))

    def verify(self, boxes: Sequence[Box]) -> list[float]:
        return list(self._pop_answer("verify", boxes=boxes))

    def describe(self, boxes: Sequence[Box]) -> list[dict[str, float]]:
        return list(self._pop_answer("describe", boxes=boxes))

    def estimate_camera_motion(self) -> CameraMotion:
        return CameraMotion(**self._pop_answer("camera_motion"))

    def estimate_flow(self, expected_shift: tuple[float, float]) -> BoxFlow:
        return BoxFlow(**self._pop_answer("flow", shift=expected_shift))

    def get_neighbors(self) -> Sequence[Neighbor]:
        return _NEIGHBORS.validate_python(self._pop_answer("neighbors"))

    def get_elapsed_frame_count(self) -> float:
        return float(self._pop_answer("elapsed_frame_count"))

    def can_skip_frames(self, member: int) -> bool:
        return bool(self._pop_answer("can_skip_frames", member=member))

    def _pop_answer(self, ask: str, **arguments: Any) -> Any:
        question = convert_to_json({"ask": ask, **arguments})
        for index, entry in enumerate(self._answers):
            if all(entry.get(name, value) == value for name, value in question.items()):
                return self._answers.pop(index)["answer"]
        raise CocolotError(f"The log has no answer to {question} on this frame. Record it again with this policy.")

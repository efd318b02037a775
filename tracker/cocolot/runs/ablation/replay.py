"""Members that no policy steers propose what they would alone, so their logged proposals can stand in for them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cocolot.errors import CocolotError
from cocolot.fusion.base import Decision, Evidence, Policy, PolicySettings
from cocolot.fusion.evidence import LiveEvidence, LoggedEvidence
from cocolot.fusion.preset import Preset
from cocolot.fusion.vote import VoteSettings
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.members.base import Proposal
from cocolot.runs.tracking import TrackingJob
from cocolot.tracker import Tracker


@dataclass(frozen=True, eq=False)
class ReplayJob(TrackingJob):
    """A vote that does not steer, on the logs of `member_jobs`, which ran each member alone. Only its verifier runs."""

    member_jobs: tuple[TrackingJob, ...] = ()

    def create_tracker(self, first_image: Pixels) -> Tracker:
        # The contrast of 16-bit frames follows the reported box, which therefore steers the members.
        if Frame(first_image).deep:
            return super().create_tracker(first_image)
        if unfinished := [job for job in self.member_jobs if not job.is_finished()]:
            raise CocolotError(f"It replays {unfinished[0].directory}, which has no result for this sequence.")
        policy = {
            "name": f"{__name__}.{ReplaySettings.__name__}",
            "vote": self.preset.policy_settings(),
            "logs": [job.get_path(".jsonl") for job in self.member_jobs],
        }
        return Tracker(Preset(members=[], verifier=self.preset.verifier, policy=policy, parts=self.preset.parts))


class ReplaySettings(PolicySettings):
    vote: VoteSettings
    logs: list[Path]

    @property
    def members(self) -> int:
        return 0

    @property
    def needs_verifier(self) -> bool:
        return self.vote.needs_verifier

    def start(self, box: Box, frame: Box) -> Policy:
        return Replay(self.vote.start(box, frame), self.logs)


class Replay(Policy):
    """Runs `policy` on proposals from the `logs`, and on scores from the live verifier."""

    def __init__(self, policy: Policy, logs: Sequence[Path]) -> None:
        self._policy = policy
        self._logs = [(path, iter(path.read_bytes().splitlines())) for path in logs]

    def decide(self, evidence: Evidence) -> Decision:
        assert isinstance(evidence, LiveEvidence)
        return self._policy.decide(_ReplayedEvidence(evidence.frame, (), evidence.verifier, logs=self._logs))


@dataclass
class _ReplayedEvidence(LiveEvidence):
    logs: Sequence[tuple[Path, Iterator[bytes]]] = ()

    def propose(self, member: int, around: Box | None = None) -> Proposal:
        path, lines = self.logs[member]
        try:
            return LoggedEvidence(json.loads(next(lines))["evidence"]).propose(0)
        except StopIteration, KeyError, TypeError, ValueError:
            raise CocolotError(f"{path} is damaged. Delete it, and run the command again.") from None

"""The paper's family of policies. With its defaults it makes the decisions of the paper's released code."""

from collections import deque
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from cocolot.fusion.base import Decision, Evidence, Policy, PolicySettings
from cocolot.geometry.box import Box
from cocolot.members.base import Proposal, Verdict

MAX_WINDOW = 1000


class VoteSettings(PolicySettings):
    score: Literal["fused", "verifier", "confidence"] = Field(
        "fused", description="A box's score: the verifier's, its member's confidence, or their mean"
    )
    choose: Literal["vote", "higher", "average"] = Field(
        "vote", description="Report the box with more votes, the one with the higher score, or the mean of the two"
    )
    threshold: float = Field(0.5, ge=0, le=1, description="A score above it passes")
    window: int = Field(5, ge=1, le=MAX_WINDOW, strict=True, description="The frames whose passes count as votes")
    quorum: float = Field(0.75, ge=0, lt=1, description="A member with more than this share of the votes is present")
    correct: bool = Field(True, description="While the target is present, move the other member to the reported box")
    narrow: bool = Field(True, description="While the target is present, halve the first member's search area")
    aspect_check: bool = Field(True, description="Zero the first member's confidence when its box's shape jumps")
    aspect_range: tuple[Annotated[float, Field(ge=0, le=1)], Annotated[float, Field(ge=1)]] = Field(
        (0.6, 2.35), description="The factors by which the aspect ratio may change in one frame"
    )

    @property
    def needs_verifier(self) -> bool:
        return self.score != "confidence"

    @property
    def steers(self) -> bool:
        """Whether a member can run otherwise than it would alone."""
        return self.correct or self.narrow

    def start(self, box: Box, frame: Box) -> Vote:
        return Vote(self, box)


class Vote(Policy):
    """`scores` and `votes` are those of the latest frame, one for each member."""

    def __init__(self, settings: VoteSettings, box: Box) -> None:
        self.settings = settings
        self.scores = [1.0, 1.0]
        self.votes = [float(settings.window)] * 2
        self._box = box
        self._passes = [deque[bool](maxlen=settings.window) for _ in self.scores]

    def decide(self, evidence: Evidence) -> Decision:
        settings = self.settings
        proposals = evidence.propose(0), evidence.propose(1)
        self.scores = self._score(proposals, evidence)
        self.votes = self._vote()
        winner, confidence, present = self._choose()
        self._box = proposals[0].box.blend(proposals[1].box, 0.5) if winner is None else proposals[winner].box
        first, second = (self._box if settings.correct and present and i != winner else None for i in (0, 1))
        return Decision(
            self._box,
            confidence,
            visible=confidence > settings.threshold,
            verdicts=(Verdict(first, narrow=settings.narrow and present), Verdict(second)),
            learn=proposals[1].learns or min(self.votes) == settings.window,
        )

    def _score(self, proposals: Sequence[Proposal], evidence: Evidence) -> list[float]:
        own = [0.0 if self._jumped(proposals[0].box) else proposals[0].confidence, proposals[1].confidence]
        if self.settings.score == "confidence":
            return own
        verified = evidence.verify([proposal.box for proposal in proposals])
        if self.settings.score == "verifier":
            return verified
        return [(c + v) / 2 for c, v in zip(own, verified, strict=True)]

    def _jumped(self, box: Box) -> bool:
        """Whether `box` differs in shape from the last reported one, which counts only if that had every vote."""
        last = self._box
        if not self.settings.aspect_check or max(self.votes) < self.settings.window:
            return False
        # The ratios of the last box's longer side to its shorter one, cross-multiplied so that no side divides.
        now, before = (box.w * last.h, last.w * box.h) if last.w >= last.h else (box.h * last.w, last.h * box.w)
        low, high = self.settings.aspect_range
        return not low * before <= now <= high * before

    def _vote(self) -> list[float]:
        """Each member's passes in the window. Until the window is full, its score stands in."""
        for passes, score in zip(self._passes, self.scores, strict=True):
            passes.append(score > self.settings.threshold)
        if len(self._passes[0]) < self.settings.window:
            return self.scores
        return [float(sum(passes)) for passes in self._passes]

    def _choose(self) -> tuple[int | None, float, bool]:
        """The member whose box is reported (None for their mean), the confidence, and whether the target is present."""
        settings, mean = self.settings, sum(self.scores) / 2
        if settings.choose == "average":
            return None, mean, mean > settings.threshold
        if settings.choose == "higher":
            best = max(self.scores)
            return self.scores.index(best), best, best > settings.threshold
        winner = self.votes.index(max(self.votes))
        present = len(self._passes[0]) == settings.window and self.votes[winner] > settings.quorum * settings.window
        return winner, self.scores[winner] if present else mean, present

"""The policy of a member that runs alone."""

from pydantic import Field

from cocolot.fusion.base import Decision, Evidence, Policy, PolicySettings
from cocolot.geometry.box import Box
from cocolot.members.base import Verdict


class AloneSettings(PolicySettings):
    threshold: float = Field(0.5, ge=0, le=1, description="The confidence from which the target is visible")

    @property
    def members(self) -> int:
        return 1

    @property
    def needs_verifier(self) -> bool:
        return False

    def start(self, box: Box, frame: Box) -> Policy:
        return Alone(self)


class Alone(Policy):
    def __init__(self, settings: AloneSettings) -> None:
        self.settings = settings
        self._search_box: Box | None = None
        self._tile_index = 0

    def start_search(self, box: Box, previous: Policy | None = None) -> None:
        self._search_box = box

    def decide(self, evidence: Evidence) -> Decision:
        if self._search_box:
            return self._search_target(evidence, self._search_box)
        proposal = evidence.propose(0)
        return Decision(proposal.box, proposal.confidence, proposal.confidence >= self.settings.threshold, (Verdict(),))

    def _search_target(self, evidence: Evidence, search_box: Box) -> Decision:
        hits = evidence.search(0, search_box.size, self._tile_index)
        self._tile_index += 1
        proposal = evidence.propose(0, hits[0].box if hits else search_box)
        if proposal.confidence < self.settings.threshold:
            return Decision(proposal.box, proposal.confidence, False, (Verdict(learn=False),))
        self._search_box = None
        return Decision(proposal.box, proposal.confidence, True, (Verdict(proposal.box, forget=True),))

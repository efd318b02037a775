"""SuperDiMP as a member: a filter learned online, whose peak is an honest confidence, with LTMU's meta-updater."""

from pydantic import NonNegativeInt

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.members.paper.dimp.gate import DISTANCE, Gate
from cocolot.members.paper.dimp.patches import Target
from cocolot.members.paper.dimp.track import Recipe, Track
from cocolot.nets.paper.authors import load
from cocolot.nets.paper.dimp import DimpNet
from cocolot.nets.paper.inference import in_float32
from cocolot.nets.paper.meta_updater import MetaUpdaterNet, shrink
from cocolot.nets.paper.metric import MetricNet
from cocolot.runtime.settings import Runtime

GATE_START = 200


class SuperDimp(Member):
    """Without the `meta_updater`, and in the first 199 steps with it, it learns whenever its peak is unambiguous."""

    def __init__(self, runtime: Runtime, meta_updater: bool = True, seed: NonNegativeInt = 0) -> None:
        super().__init__(runtime)
        self._net = load(DimpNet, runtime)
        self._gate_nets = (load(MetricNet, runtime), load(MetaUpdaterNet, runtime)) if meta_updater else None
        self.recipe = Recipe(seed)

    @in_float32
    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        self.track = Track(self._net, frame.rgb, box, self.recipe)
        self._gate = Gate(*self._gate_nets, frame, box, GATE_START) if self._gate_nets else None
        # The release warms up with a step on the first frame, which leaves a sample, a record and a scale behind.
        self.propose(frame)
        self.commit(frame, Verdict(box))

    @in_float32
    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        self.sighting = self.track.look(frame.rgb, self.track.target if around is None else Target.of(around))
        box, learns, scores = self.sighting.target.box, self.sighting.learns, shrink(self.sighting.scores)
        cues = {"peak": float(scores.max())}
        if self._gate:
            self._record = self._gate.record(frame, box, scores)
            cues["distance"] = float(self._record[DISTANCE])
            if logits := self._gate.logits(self._record):
                cues["keep"], cues["update"] = logits
                learns = cues["update"] > cues["keep"]
        self._learns = learns
        return Proposal(box, min(max(cues["peak"], 0.0), 1.0), learns, cues)

    @in_float32
    def commit(self, frame: Frame, verdict: Verdict) -> None:
        if self._gate:
            self._gate.append(self._record)
        self.track.advance(self.sighting, self._learns if verdict.learn is None else verdict.learn)
        if verdict.box is not None:
            self.track.target = self.track.target.corrected(verdict.box)

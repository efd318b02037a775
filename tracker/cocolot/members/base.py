"""What every member does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask
from cocolot.geometry.points import PointPrompt
from cocolot.runtime.settings import Runtime


@dataclass(frozen=True)
class Proposal:
    """Where a member sees the target, with a confidence from 0 to 1.

    `learns` is its own opinion that the frame is worth learning from. `cues` are further numbers for a policy or a log.
    `alternatives` are its other hypotheses, such as further masks or peaks. `is_emerging` says that the first box
    showed mostly an occluder, which other components have learned. On `has_emerged`, `guarded` fits them all again.
    """

    box: Box
    confidence: float
    learns: bool = False
    cues: dict[str, float] = field(default_factory=dict)
    alternatives: tuple[Proposal, ...] = ()
    is_emerging: bool = False
    has_emerged: bool = False


@dataclass(frozen=True)
class Verdict:
    """What a policy tells a member. The defaults leave it running as it would alone.

    `box` corrects it: the target is there. `learn` overrides its own opinion. `narrow` asks for a closer look.
    What it learns under `tentative` verdicts in a row may be taken back by a verdict to `forget`.
    `candidate_index` selects the hypothesis to keep: 0 is the proposal, 1 its first alternative, and so on.
    A mask is learned only inside `bounds`.
    """

    box: Box | None = None
    learn: bool | None = None
    narrow: bool = False
    tentative: bool = False
    forget: bool = False
    candidate_index: int = 0
    bounds: Box | None = None


class Member(ABC):
    """One target's state in one tracker. A subclass takes its settings as annotated keyword arguments.

    `can_skip_frames` says that it needs no frame but those on which a policy wants its proposal `around` a box.
    """

    can_skip_frames = False

    def __init__(self, runtime: Runtime) -> None:
        """Loads the networks, which members share."""
        self.runtime = runtime

    @abstractmethod
    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        """Forgets everything and takes up a target."""

    @abstractmethod
    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        """Looks around its own box, or around the one given. Changes nothing that it has learned."""

    @abstractmethod
    def commit(self, frame: Frame, verdict: Verdict) -> None:
        """Takes the verdict on its latest proposal. Not called on a frame where the policy asked it for none."""

    def rollback(self) -> None:
        """Discards its tentative updates. Called on every verdict to `forget`, even where it made no proposal."""
        return

    def search(self, frame: Frame, size: tuple[float, float], turn: int) -> list[Proposal]:
        """Places where a lost target of about `size` may be, best first. Successive turns cover the frame."""
        return []

    def segment_points(self, frame: Frame, prompt: PointPrompt) -> Mask | None:
        """The mask of the object that `prompt` marks, if it finds one. It needs no `init`, and changes no state."""
        return None

    def mask(self) -> Mask | None:
        """The mask of its latest proposal, or of the hypothesis that the verdict on it selected, if it makes masks."""
        return None

    def refine_mask(self, frame: Frame, mask: Mask) -> Mask:
        """A more exact version of its `mask()` on this frame, for a user who asked for masks. It is never learned."""
        return mask

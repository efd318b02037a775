"""What every verifier does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.runtime.settings import Runtime


class Verifier(ABC):
    """One target's look, learned online. A subclass takes its settings as annotated keyword arguments."""

    def __init__(self, runtime: Runtime) -> None:
        """Loads the networks, which verifiers share."""
        self.runtime = runtime

    @abstractmethod
    def init(self, frame: Frame, box: Box) -> None:
        """Forgets everything and takes up a target."""

    @abstractmethod
    def score(self, frame: Frame, boxes: Sequence[Box]) -> list[float]:
        """How much each box looks like the target, from 0 to 1. Changes nothing that it has learned."""

    def describe(self, frame: Frame, boxes: Sequence[Box]) -> list[dict[str, float]]:
        """Named scores of each box, for the IoU predictor. `score` is the one that every verifier gives."""
        return [{"score": score} for score in self.score(frame, boxes)]

    @abstractmethod
    def commit(self, frame: Frame, box: Box, learn: bool) -> None:
        """Takes the reported box, on every frame, and whether it may learn from it."""

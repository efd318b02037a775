"""Rollback of a member's tentative model updates."""

from copy import deepcopy

from cocolot.members.base import Verdict


class Undo[State]:
    """Holds a checkpoint of a member's learned state from before an unbroken run of tentative verdicts."""

    def __init__(self) -> None:
        self._checkpoint: State | None = None

    def get_confirmed(self, state: State) -> State:
        """The state without its tentative updates."""
        return state if self._checkpoint is None else self._checkpoint

    def rollback(self, state: State) -> State:
        """The state without its tentative updates, to go on with."""
        state, self._checkpoint = self.get_confirmed(state), None
        return state

    def apply(self, state: State, verdict: Verdict) -> State:
        """The state to go on with. Call it before learning from the frame."""
        if verdict.forget:
            return self.rollback(state)
        if verdict.learn and not verdict.tentative:
            self._checkpoint = None
        elif verdict.learn and self._checkpoint is None:
            self._checkpoint = deepcopy(state)
        return state

import pytest

from cocolot.members.base import Verdict
from cocolot.members.undo import Undo


@pytest.mark.parametrize("rollback", [Undo.rollback, lambda undo, state: undo.apply(state, Verdict(forget=True))])
def test_a_rollback_returns_to_the_last_confirmed_update(rollback):
    undo, state = Undo(), []
    for update, tentative in enumerate([True, False, True, True]):
        state = undo.apply(state, Verdict(learn=True, tentative=tentative))
        state.append(update)
    assert rollback(undo, state) == [0, 1]

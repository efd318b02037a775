import pytest

from cocolot import Box
from cocolot.fusion.base import Decision
from cocolot.fusion.claims import MAX_SHARED_COUNT, ObjectClaims

HOME, AWAY = Box(100, 100, 40, 40), Box(500, 400, 40, 40)


def create_claims(**boxes):
    claims = ObjectClaims()
    for name, box in boxes.items():
        claims.add_target(name, box)
    return claims


def report(box, confidence):
    return Decision(box, confidence, confidence >= 0.5, ())


@pytest.mark.parametrize(("second_confidence", "owner", "other"), [(0.7, "a", "b"), (0.9, "a", "b"), (0.99, "b", "a")])
def test_exactly_one_of_two_targets_keeps_an_object_that_they_share_for_long(second_confidence, owner, other):
    claims = create_claims(a=HOME, b=AWAY)
    for _ in range(MAX_SHARED_COUNT + 1):
        assert not any(neighbor.has_priority for name in "ab" for neighbor in claims.list_neighbors(name))
        claims.update({"a": report(HOME, 0.9), "b": report(HOME, second_confidence)})
    assert [claims.list_neighbors(name)[0].has_priority for name in (owner, other)] == [False, True]


def test_a_far_target_is_a_neighbor_only_of_one_that_is_not_visible():
    claims = create_claims(a=HOME, b=AWAY)
    claims.update({"a": report(HOME, 0.9), "b": report(AWAY, 0.9)})
    assert not claims.list_neighbors("a")
    claims.update({"a": report(HOME, 0.1), "b": report(AWAY, 0.9)})
    assert [neighbor.box for neighbor in claims.list_neighbors("a")] == [AWAY]


def test_targets_that_were_started_on_one_object_may_share_it():
    claims = create_claims(a=HOME, b=HOME.scaled(1.1))
    assert not claims.list_neighbors("a") and not claims.list_neighbors("b")

import numpy as np

from cocolot import Box
from cocolot.geometry.frame import Frame
from cocolot.nets.pixels import typical_picture
from cocolot.runtime.settings import Runtime
from cocolot.verifiers.background import BackgroundTemplates
from cocolot.verifiers.dino import DinoVerifier
from drawn import with_target

HOME, BESIDE = Box(140, 140, 40, 40), Box(210, 150, 40, 40)
GROUND = typical_picture(320)[0].numpy()


def test_the_background_is_matched_after_the_camera_has_moved_and_the_target_is_not_taken_for_it():
    templates = BackgroundTemplates(Frame(with_target(GROUND, HOME)), HOME)
    background_match, target_match = templates.match_box(Frame(np.roll(GROUND, -70, 1)), Box(140, 150, 40, 40))
    assert background_match > max(0.82, target_match + 0.13)
    background_match, target_match = templates.match_box(Frame(with_target(GROUND, BESIDE)), BESIDE)
    assert target_match > background_match


def test_a_blank_box_matches_nothing():
    blank = np.full_like(GROUND, 90)
    assert BackgroundTemplates(Frame(with_target(blank, HOME)), HOME).match_box(Frame(blank), BESIDE) == (0, 0)


def test_the_probe_still_rejects_the_background_after_the_regression_has_learned_it():
    verifier, frame = DinoVerifier(Runtime.create()), Frame(with_target(GROUND, HOME))
    verifier.init(frame, HOME)
    target, before = verifier.describe(frame, [HOME, BESIDE])
    for frame.number in range(10, 50, 10):
        verifier.commit(frame, BESIDE, learn=True)
    (after,) = verifier.describe(frame, [BESIDE])
    assert after["regression"] > before["regression"] + 0.4
    assert after["probe"] == before["probe"] < 0 < target["probe"]

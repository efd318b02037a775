from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cocolot.geometry.box import Box, iou
from cocolot.geometry.frame import Frame
from cocolot.verifiers import mdnet
from cocolot.verifiers.mdnet_head import Examples, Recent
from cocolot.verifiers.mdnet_samples import BORDER, crops, distinct_grids, sample_crops_on_device, upload_image
from paper_rig import scene, seeded_runtime

IMAGE, BOX = scene(0)
FRAME, ELSEWHERE = Frame(IMAGE), Box(110, 80, 32, 24)


@pytest.fixture
def verifier(tmp_path_factory, monkeypatch):
    """With few samples and iterations. The test of the whole tracker runs the published numbers."""
    for name in "POSITIVE", "NEGATIVE", "FIRST_POSITIVE", "FIRST_REMEMBERED_NEGATIVE":
        monkeypatch.setattr(mdnet, name, replace(getattr(mdnet, name), count=4))
    monkeypatch.setattr(mdnet, "FIRST_NEGATIVES", [replace(each, count=30) for each in mdnet.FIRST_NEGATIVES])
    monkeypatch.setattr(mdnet, "FIRST_ITERATIONS", 15)
    monkeypatch.setattr(mdnet, "ITERATIONS", 1)
    made = mdnet.MdnetVerifier(seeded_runtime(tmp_path_factory))
    made.init(FRAME, BOX)
    return made


def test_it_prefers_the_target_and_init_forgets_everything(verifier):
    scores = verifier.score(FRAME, [BOX, ELSEWHERE, BOX])
    assert 0 < scores[1] < scores[0] == scores[2] < 1 and verifier.score(FRAME, []) == []
    verifier.commit(FRAME, ELSEWHERE, learn=False)
    assert verifier.score(FRAME, [BOX, ELSEWHERE, BOX]) != scores
    verifier.init(FRAME, BOX)
    assert verifier.score(FRAME, [BOX, ELSEWHERE, BOX]) == scores


def test_it_trains_for_as_long_as_its_collections_number_a_multiple_of_ten(verifier):
    trained = []
    for learn in [False] * 2 + [True] * 9 + [False, True, False, True]:
        before = verifier.head.weights[4].clone()
        verifier.commit(FRAME, BOX, learn)
        trained.append(not torch.equal(before, verifier.head.weights[4]))
    assert trained == [True] * 2 + [False] * 10 + [True, True, False]


@pytest.mark.parametrize(
    ("side", "box"), [(120, Box(50, 40, 2, 2)), (120, Box(-90, -90, 9, 9)), (1, Box(-5, -5, 10, 10))]
)
def test_a_box_that_yields_no_samples_is_still_scored(verifier, side, box):
    frame = Frame(IMAGE[:side, :side])
    verifier.init(frame, box)
    verifier.commit(frame, box, learn=False)
    verifier.commit(frame, box, learn=True)
    assert 0 < verifier.score(frame, [box])[0] < 1


@given(
    st.sampled_from([mdnet.POSITIVE, mdnet.NEGATIVE, *mdnet.FIRST_NEGATIVES]), st.integers(15, 90), st.integers(0, 9)
)
def test_samples_have_their_number_and_overlap(sampler, width, seed):
    target = Box(40, 30, width, 30)
    overlaps = iou(sampler(target, IMAGE.size, np.random.RandomState(seed)), target)
    assert (
        len(overlaps) == sampler.count and sampler.overlap[0] <= overlaps.min() <= overlaps.max() <= sampler.overlap[1]
    )


def test_boxes_beyond_the_frame_share_one_flat_crop():
    boxes = np.array([[500, 10, 20, 20], [161, 10, 20, 20], [10, -90, 30, 40], [-22.5, 10, 20, 20], BOX, BOX])
    grids, rows = distinct_grids(boxes, 160, 120)
    assert len(grids) == 4 and rows[0] == rows[2] and rows[4] == rows[5]
    assert (crops(IMAGE, grids)[rows] == BORDER).all((1, 2, 3)).tolist() == [True, False, True, False, False, False]


def test_the_gpus_crops_are_opencvs_within_one_level():
    boxes = np.vstack(
        [mdnet.NEGATIVE(BOX, IMAGE.size, np.random.RandomState(0))[:8], [[-9, -9, 200, 150], [500, 9, 9, 9]]]
    )
    grids, image = distinct_grids(boxes, 160, 120)[0], IMAGE.copy()
    image.flags.writeable = False
    errors = sample_crops_on_device(upload_image(image, torch.device("cpu")), grids).numpy() - crops(image, grids)
    assert np.abs(errors).max() <= 1 and np.abs(errors).mean() < 0.01


def test_the_ring_holds_exactly_the_latest_sets():
    recent, sizes = Recent(3, 12, torch.device("cpu")), [4, 0, 3, 4, 4, 4, 1, 4, 2]
    for number, size in enumerate(sizes):
        recent.add(Examples(torch.full((size, 4608), float(number)), np.arange(size).repeat(2)))
        examples = recent.examples()
        wanted = [n for n in range(max(number - 2, 0), number + 1) for _ in range(2 * sizes[n])]
        assert examples.take(examples.rows)[:, 0].tolist() == wanted

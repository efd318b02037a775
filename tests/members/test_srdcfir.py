import math

import numpy as np
import pytest

from cocolot import Tracker
from cocolot.data.labels import read_boxes
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.media.frames import read_frames
from cocolot.members.base import Verdict
from cocolot.members.thermal.srdcfir import SrdcfIr
from cocolot.members.thermal.srdcfir.features import INTENSITY_WEIGHT, features
from cocolot.members.thermal.srdcfir.solver import RegularisedFilter
from cocolot.runtime.settings import Runtime
from warm_scene import draw, follow

BOX = Box(60, 40, 24, 24)


def test_features_of_an_edge_that_appears():
    before = np.full((32, 32), 50, np.uint8)
    grey = before.copy()
    grey[:, 16:] = 200
    maps = features(grey, before)
    assert (maps.shape, maps.dtype) == ((8, 8, 43), np.float32)
    assert np.flatnonzero(maps[4, 4, :27]).tolist() == [0, 18]
    assert np.flatnonzero(features(255 - grey, before)[4, 4, :27]).tolist() == [9, 18]
    assert not maps[:, 0, :31].any()
    np.testing.assert_allclose(maps[..., 31:42].sum(-1), INTENSITY_WEIGHT, rtol=1e-5)
    assert (maps[4, 0, 31:42].argmax(), maps[4, 7, 31:42].argmax()) == (2, 8)
    assert maps[4, :, 42].tolist() == [0] * 4 + [1] * 4


def test_the_solver_finds_the_least_squares_filter():
    cells, size, shares = 7, (3.0, 4.0), (0.7, 0.3)
    *samples, probe = np.random.default_rng(0).normal(size=(3, cells, cells, 2)).astype(np.float32)
    solver = RegularisedFilter(cells, size)
    solver.learn(samples[0], 1.0, 5)
    solver.learn(samples[1], shares[1], 150)

    # The same problem, written out among the cells.
    offsets = np.arange(cells) - cells // 2
    y, x = (axis.ravel() for axis in np.meshgrid(offsets, offsets, indexing="ij"))
    taper = np.sin(np.pi * np.arange(1, cells + 1) / (cells + 1)) ** 2

    def shifts(sample):
        tapered = sample * np.outer(taper, taper)[..., None]
        return np.array([np.roll(tapered, (-down, -right), (0, 1)).ravel() for down, right in zip(y, x, strict=True)])

    label = np.exp(-(x**2 + y**2) / (2 * size[0] * size[1] / 16**2))
    penalty = np.repeat(0.1 + 2.9 * ((2 * x / size[0]) ** 2 + (2 * y / size[1]) ** 2), 2)
    terms = list(zip(shares, map(shifts, samples), strict=True))
    weights = np.linalg.solve(
        np.diag(penalty**2) + sum(share * rows.T @ rows for share, rows in terms),
        sum(share * rows.T @ label for share, rows in terms),
    )
    for sample in *samples, probe:
        spectrum = np.fft.fft2(np.fft.ifftshift((shifts(sample) @ weights).reshape(cells, cells)))
        peak, right, down = solver.locate(sample)
        waves = np.exp(2j * np.pi / cells * np.add.outer(*(np.fft.ifftshift(offsets) * at for at in (down, right))))
        assert peak == pytest.approx((spectrum * waves).mean().real, abs=1e-4)
        assert peak >= (shifts(sample) @ weights).max() - 1e-4


@pytest.mark.parametrize("shift", [(0.7, -1.3), (-4.0, 6.6), (13.4, 0.0)])
def test_locates_to_a_fraction_of_a_cell(shift):
    moved = Box(BOX.x + shift[0], BOX.y + shift[1], *BOX.size)
    (result,) = follow(Tracker("SRDCFir"), [draw(BOX), draw(moved, seed=1)], BOX)
    assert math.dist(result.box.centre, moved.centre) < 0.6  # A cell is 2.7 pixels.


@pytest.mark.parametrize(("learn", "changes"), [(None, True), (True, True), (False, False)])
def test_learns_unless_forbidden(learn, changes):
    member, frame = SrdcfIr(Runtime.create(), rate=0.2), Frame(draw(BOX, target=150, seed=1))
    member.init(Frame(draw(BOX)), BOX)
    peaks = []
    for _ in range(6):
        peaks.append(member.propose(frame).cues["peak"])
        member.commit(frame, Verdict(BOX, learn))
    assert peaks[-1] > peaks[1] if changes else peaks[-1] == peaks[1]


def test_keeps_no_view_of_the_callers_buffer():
    tracker, buffer = Tracker("SRDCFir"), draw(BOX)
    images = [draw(Box(BOX.x + 4 * t, *BOX[1:]), seed=t) for t in range(5)]
    expected = follow(tracker, images, BOX)
    tracker.init(buffer, BOX)
    for image, result in zip(images[1:], expected, strict=True):
        buffer[:] = image
        assert tracker.update(buffer) == result


def test_follows_a_bird_of_the_thermal_challenge(reference):
    folder = reference / "data/thermal/tir_birds"
    boxes = read_boxes(folder / "groundtruth.txt")
    results = follow(Tracker("SRDCFir"), list(read_frames(folder / "video.mp4")), boxes[0])
    assert np.mean([result.box.iou(box) for result, box in zip(results, boxes[1:], strict=True)]) > 0.7

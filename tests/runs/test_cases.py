import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cocolot import Box
from cocolot.data.discovery import load_targets
from cocolot.data.scenes import THERMAL
from cocolot.runs.cases import CASES, derive_start, insert_foreign_shot
from user_data import write_lines, write_sequence


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    return load_targets(replace(THERMAL[1], length=50).write(tmp_path_factory.mktemp("data"))).sequences[0]


@pytest.mark.parametrize(
    ("case", "frame_count", "absent_count"),
    [("cut", 40, 0), ("occluder", 50, 20), ("thermal", 50, 0), ("third-rate", 17, 0)],
)
def test_derived_labels_stay_on_the_target(sequence, case, frame_count, absent_count):
    derived = pickle.loads(pickle.dumps(CASES[case](sequence)))
    images = list(derived.read_frames())
    assert (len(images), len(derived), (~derived.labels.visible).sum()) == (frame_count, frame_count, absent_count)
    for image, box in zip(images, derived.labels.boxes, strict=True):
        if not np.isnan(box[0]):
            x, y, w, h = map(round, box)
            assert image[y : y + h, x : x + w].mean() > 1.2 * image.mean()


def test_a_pan_takes_the_target_out_of_the_image(sequence):
    derived = CASES["exit"](sequence)
    images = list(derived.read_frames())
    assert derived.labels.visible[:12].all() and not derived.labels.visible[-10:].any()
    assert images[0].max() > 230 > images[-1][:, 60:].max()


@pytest.mark.parametrize("case", CASES)
def test_a_hot_pixel_does_not_flatten_a_case_made_from_raw_frames(tmp_path, case):
    raw = np.full((90, 120), 8000, np.uint16)
    raw[30:50, 40:60], raw[80, 5] = 8100, 65535
    for index in range(90):
        cv2.imwrite(str(tmp_path / f"{index}.png"), raw)
    write_lines(tmp_path / "groundtruth.txt", ["40,30,20,20"] * 90)
    images = list(CASES[case](load_targets(tmp_path).sequences[0]).read_frames())
    assert {(image.dtype, image.shape) for image in images} == {(raw.dtype, raw.shape)}
    contrast = images[-1][35:45, 45:55].mean() - images[-1][:20].mean()
    assert contrast == pytest.approx(50 if case == "thermal" else 100, abs=1)


def test_a_later_start_has_a_slightly_moved_box(sequence):
    later = derive_start(sequence, 2)
    assert (later.source_indices[0], len(later), len(list(later.read_frames()))) == (10, 40, 40)
    assert 0.75 < later.start_box.iou(Box(*sequence.labels.boxes[10])) < 1


def test_third_rate_takes_every_third_of_180_frames_from_the_start(tmp_path):
    (sequence,) = load_targets(write_sequence(tmp_path / "long", 250)).sequences
    assert CASES["third-rate"](sequence).source_indices == tuple(range(0, 180, 3))
    later = derive_start(sequence, 1)
    derived = CASES["third-rate"](later)
    assert (derived.source_indices, derived.start_box) == (tuple(range(25, 205, 3)), later.start_box)


def test_a_foreign_shot_shows_the_other_target_in_this_ones_position_and_is_labelled_absent(sequence, tmp_path):
    donor = load_targets(write_sequence(tmp_path / "donor")).sequences[0]
    derived = pickle.loads(pickle.dumps(insert_foreign_shot(sequence, donor)))
    first, *_ = absent_indices = np.flatnonzero(~derived.labels.visible).tolist()
    assert absent_indices == [7, 8, 9] and len(derived) > 10
    x, y = map(round, Box(*derived.labels.boxes[first - 1]).centre)
    image = list(derived.read_frames())[first]
    assert image[y, x].mean() > 3 * np.median(image)

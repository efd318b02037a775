"""The OpenCV drop-in class and the pandas table."""

import copy
import dataclasses
import pickle
import sys
from unittest import mock

import cv2
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot import Box, CocolotError, MultiTracker, Result, Tracker, TrackerCoCoLoT, tabulate_results
from cocolot.geometry.mask import Mask
from media_clips import HEIGHT, WIDTH, get_true_box, render_scenes


def run_opencv_program(tracker, frames):
    assert tracker.init(image=frames[0], boundingBox=get_true_box(0)) is None
    outputs = []
    for frame in frames[1:]:
        ok, (x, y, w, h) = output = tracker.update(frame)
        cv2.rectangle(frame.copy(), (x, y), (x + w, y + h), (0, 255, 0))
        outputs.append(output)
        assert type(ok) is bool and isinstance(tracker.getTrackingScore(), float)
    return outputs


def test_one_changed_line_moves_an_opencv_program_over():
    frames = [cv2.cvtColor(image, cv2.COLOR_RGB2BGR) for image in render_scenes(3, noise=5)]
    opencv_outputs = run_opencv_program(cv2.TrackerMIL.create(), frames)
    outputs = run_opencv_program(TrackerCoCoLoT.create("HotSpot"), frames)
    assert [type(box) for _, box in outputs] == [type(box) for _, box in opencv_outputs]
    np.testing.assert_allclose([box for _, box in outputs], [get_true_box(1), get_true_box(2)], atol=1)


@pytest.mark.parametrize("code", [cv2.COLOR_RGB2BGR, cv2.COLOR_RGB2BGRA])
@pytest.mark.parametrize("wrap", [np.asarray, cv2.UMat])
def test_the_tracker_receives_rgb(code, wrap):
    (image,) = render_scenes(1)
    with mock.patch.object(Tracker, "init") as init:
        TrackerCoCoLoT("HotSpot").init(wrap(cv2.cvtColor(image, code)), get_true_box(0))
    np.testing.assert_array_equal(init.call_args.args[0], image)


def test_a_lost_target_and_a_missing_frame():
    tracker = TrackerCoCoLoT("HotSpot")
    assert tracker.getTrackingScore() == -1
    tracker.init(render_scenes(1)[0][..., 0], get_true_box(0))
    assert [tracker.update(np.full((HEIGHT, WIDTH), 50, np.uint8)) for _ in range(8)][-1] == (False, (0, 0, 0, 0))
    with pytest.raises(CocolotError, match="not a frame"):
        tracker.update(None)


@given(st.tuples(*[st.integers(-4, 300).map(lambda value: value / 2)] * 4))
def test_integer_boxes_are_inside_the_frame_and_not_empty(values):
    result = Result(Box(*values).clipped(WIDTH, HEIGHT), 1.0, True)
    with mock.patch.object(Tracker, "update", return_value=result):
        _, (x, y, w, h) = TrackerCoCoLoT("HotSpot").update(None)
    assert 0 <= x < x + w <= WIDTH and 0 <= y < y + h <= HEIGHT
    np.testing.assert_allclose((x, y, w, h), result.box, atol=1)


def test_results_become_a_flat_table():
    first_image, *images = render_scenes(3)
    tracker = MultiTracker("HotSpot")
    results = [{name: tracker.add(name, first_image, get_true_box(0, index)) for index, name in enumerate("ab")}]
    results += map(tracker.update, images)
    table = tabulate_results(results, start=5)
    assert list(table) == ["frame", "target", "x", "y", "w", "h", "confidence", "visible"]
    assert table.iloc[-1].tolist() == [7, "b", *results[2]["b"].box, results[2]["b"].confidence, True]
    single_table = tabulate_results(item["b"] for item in results)
    assert single_table.x.tolist() == table.x[table.target == "b"].tolist()
    assert tabulate_results([]).visible.dtype == bool
    with pytest.raises(CocolotError, match="got a str for frame 0"):
        tabulate_results(results[0])
    with mock.patch.dict(sys.modules, pandas=None), pytest.raises(CocolotError, match="pip install pandas"):
        tabulate_results(results)


def test_a_result_has_no_private_fields_and_its_copies_keep_the_mask():
    pixels = np.eye(4, dtype=bool)
    result = Result(Box(0, 0, 4, 4), 0.5, True, Mask.of(pixels), (4, 4))
    assert list(pandas.DataFrame([result])) == ["box", "confidence", "visible"]
    for duplicate in (dataclasses.replace(result), copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert duplicate == result and (duplicate.mask == pixels).all()

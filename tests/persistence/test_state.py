"""Corrections, prompts and saved state in the Python API."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from safetensors.numpy import load, load_file, save, save_file

from cocolot import Box, CocolotError, MultiTracker, Tracker
from cocolot.persistence.codec import StateCodec, decode_json, encode_json
from cocolot.runtime.settings import Runtime
from drawn import drifting, follow, ground
from media_clips import get_true_box, render_scene


@pytest.mark.parametrize("preset", ["HotSpot", "SRDCFir", "CoCoLoT"])
def test_a_loaded_state_continues_exactly(preset):
    frames, boxes = drifting(8)
    original, restored = Tracker(preset), Tracker(preset)
    follow(original, frames[:3], boxes[0])
    restored.load_state_dict(load(save(original.state_dict())))
    assert [restored.update(frame) for frame in frames[3:]] == [original.update(frame) for frame in frames[3:]]


def test_a_saved_target_is_found_in_a_video_of_another_size(tmp_path):
    frames, boxes = drifting(2)
    tracker = Tracker()
    follow(tracker, frames, boxes[0])
    tracker.save_target(tmp_path / "a.safetensors")
    tracker.load_target(tmp_path / "a.safetensors")
    assert not tracker.update(ground(480, 360, seed=1)).visible
    frames, boxes = drifting(6, (330, 240, 1.5 * boxes[0].w, 1.5 * boxes[0].h), ground(480, 360, seed=1))
    result = [tracker.update(frame) for frame in frames][-1]
    assert result.visible and result.box.iou(boxes[-1]) > 0.6


@pytest.mark.parametrize("saving_preset", ["HotSpot", "SRDCFir"])
def test_any_preset_can_load_a_saved_target(saving_preset, tmp_path):
    tracker, loaded = Tracker(saving_preset), MultiTracker("HotSpot")
    tracker.init(render_scene(0), get_true_box(0))
    tracker.save_target(tmp_path / "a.safetensors")
    loaded.load_target("a", tmp_path / "a.safetensors")
    image = np.full((192, 256, 3), 40, np.uint8)
    assert not loaded.update(image)["a"].visible
    image[150:174, 200:224] = 230
    result = loaded.update(image)["a"]
    assert result.visible and result.box.iou(Box(200, 150, 24, 24)) > 0.7


def test_a_file_that_is_no_target_is_rejected(tmp_path):
    tracker, path = Tracker("HotSpot"), tmp_path / "a.safetensors"
    with pytest.raises(CocolotError, match="cannot be read"):
        tracker.load_target(path)
    tracker.init(render_scene(0), get_true_box(0))
    tracker.save_target(path)
    arrays = load_file(path)
    future_header = encode_json(decode_json(arrays["header"]) | {"format_version": 2})
    for data, message in [
        (path.read_bytes()[:-9], "not a saved target"),
        (save({"weight": np.zeros(3)}), "not a saved target"),
        (save(arrays | {"header": future_header}), "format version 2"),
    ]:
        path.write_bytes(data)
        with pytest.raises(CocolotError, match=message):
            tracker.load_target(path)
    assert tracker.update(render_scene(1)).box == pytest.approx(get_true_box(1), abs=1)


def test_format_version_1_keeps_opening(tmp_path):
    header = {"format": "cocolot-target", "format_version": 1, "reference_box": [10, 20, 12, 12]}
    header_bytes = json.dumps(header | {"relative_size": [0.108, 0.108]}).encode()
    save_file({"header": np.frombuffer(header_bytes, np.uint8), "image": render_scene(0)}, tmp_path / "a")
    tracker = Tracker("HotSpot")
    tracker.load_target(tmp_path / "a")
    assert tracker.update(render_scene(9)[:, :64]).box.iou(Box(*get_true_box(9))) > 0.5


@pytest.mark.parametrize(
    "class_path",
    [["pathlib", "Path"], ["cocolot.fusion.preset", "Path"], ["cocolot.members.unloaded", "A"], ["this", "A"]],
)
def test_only_loaded_classes_of_the_tracker_are_decoded(class_path):
    codec, module_names = StateCodec(Runtime.create()), set(sys.modules)
    structure = encode_json({"key": "", "root": ["instance", class_path, ["dict", []]]})
    with pytest.raises(CocolotError, match="cannot hold"):
        codec.decode_state({"structure": structure})
    assert set(sys.modules) == module_names
    with pytest.raises(CocolotError, match="cannot hold"):
        codec.encode_state(Path())


def test_a_correction_keeps_the_name_and_holds():
    tracker = MultiTracker("HotSpot")
    assert tracker and len(tracker) == 0
    for name in "ab":
        tracker.add(name, render_scene(0), get_true_box(0))
    tracker.update(render_scene(1))
    assert tracker.correct_box("a", render_scene(1), get_true_box(1, 1)).box == get_true_box(1, 1)
    with pytest.raises(CocolotError, match="no target named 'c'"):
        tracker.correct_box("c", render_scene(1), get_true_box(1))
    with pytest.raises(CocolotError, match="the first was 128x96"):
        tracker.correct_box("a", render_scene(1)[:90], get_true_box(1))
    assert tracker.update(render_scene(2))["a"].box == pytest.approx(get_true_box(2, 1), abs=1)
    assert (len(tracker), list(tracker), "a" in tracker, "c" in tracker) == (2, ["a", "b"], True, False)


def test_a_mask_alone_gives_its_bounding_box():
    result = Tracker("HotSpot").init(render_scene(0), mask=(render_scene(0)[..., 0] > 99) & (np.arange(128) < 64))
    assert result.box == get_true_box(0) and result.mask.sum() == 144


def test_points_select_an_object_and_negative_points_exclude_a_part():
    image = cv2.rectangle(ground(), (100, 80, 40, 40), (230, 50, 40), -1)
    image = cv2.rectangle(image, (140, 80, 40, 40), (40, 60, 230), -1)
    tracker = Tracker("CoCoLoT-segmenter")
    assert tracker.init(image, points=[(120, 100), (160, 100)]).box.iou(Box(100, 80, 80, 40)) > 0.8
    assert tracker.init(image, points=(120, 100), negative_points=[(160, 100)]).box.iou(Box(100, 80, 40, 40)) > 0.8


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({}, "no target to start on"),
        ({"points": [(5, 5)]}, "no segmenter"),
        ({"points": [(500, 5)]}, "500,5 lies outside"),
        ({"points": [(1, 2, 3)]}, "not pairs of numbers"),
        ({"negative_points": [(5, 5)]}, "no point on the target"),
        ({"points": [(5, 5)], "box": (1, 2, 3, 4)}, "cannot be combined"),
    ],
)
def test_a_bad_prompt_is_rejected(prompt, message):
    with pytest.raises(CocolotError, match=message):
        Tracker("HotSpot").init(render_scene(0), **prompt)

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cocolot import Tracker
from cocolot.data.discovery import load_targets
from cocolot.errors import CocolotError
from cocolot.fusion.preset import Preset, load_preset
from cocolot.geometry.box import Box
from cocolot.runs.tracking import TrackingJob
from user_data import rows, write_lines, write_video
from warm_scene import follow, save_sequence, walk

BOXES = walk(8)


def load_sequence(directory):
    (sequence,) = load_targets(directory).sequences
    return sequence


@pytest.fixture
def job(tmp_path):
    save_sequence(tmp_path / "walk.1", BOXES)
    return TrackingJob(load_preset("HotSpot"), load_sequence(tmp_path / "walk.1"), tmp_path / "out")


def write_video_sequence(directory, label_count=8):
    write_video(directory / "video.mp4", 8)
    write_lines(directory / "groundtruth.txt", rows(label_count))
    return load_sequence(directory)


def test_writes_the_trackers_results(job):
    assert not job.is_finished()
    job.run()
    results = follow(Tracker("HotSpot"), list(job.sequence.read_frames()), BOXES[0])
    np.testing.assert_allclose(job.read_result().boxes, [BOXES[0], *(result.box for result in results)], atol=1e-3)
    np.testing.assert_allclose(job.read_result().confidence, [1, *(result.confidence for result in results)])
    assert sorted(path.name for path in job.directory.iterdir()) == ["walk.1.csv", "walk.1.json"]
    assert job.is_finished()


def test_a_result_without_its_log_is_unfinished(job):
    logged = replace(job, write_log=True)
    job.run()
    assert not logged.is_finished()
    logged.run()
    log = [json.loads(line) for line in job.get_path(".jsonl").read_text().splitlines()]
    np.testing.assert_allclose([line["decision"]["box"] for line in log], job.read_result().boxes[1:], atol=1e-3)


def test_runs_on_selected_frames_of_a_video_from_another_box(job, tmp_path):
    sequence = write_video_sequence(tmp_path / "video")
    initial_box = Box(*sequence.labels.boxes[3] + (1, 0, 0, 0))
    selected = replace(sequence.select_frames(range(1, 8)).select_frames([2, 3, 5]), initial_box=initial_box)
    assert np.array_equal(list(selected.read_frames()), np.array(list(sequence.read_frames()))[[3, 4, 6]])
    job = replace(job, sequence=selected)
    job.run()
    assert job.read_result().boxes[0] == pytest.approx(initial_box)
    assert job.read_result().overlap.min() > 0.6


@pytest.mark.parametrize("label_count", [7, 9])
def test_a_video_must_have_one_frame_per_label(job, tmp_path, label_count):
    with pytest.raises(CocolotError, match=f"has {label_count} rows, but .* has 8 frames"):
        replace(job, sequence=write_video_sequence(tmp_path / "video", label_count)).run()
    assert not job.directory.exists()


def test_results_of_other_inputs_are_rejected_and_kept(job, monkeypatch):
    job.run()
    before = job.get_path().read_bytes()
    variants = {
        "members": replace(job, preset=load_preset("SRDCFir")),
        "parts": replace(job, preset=job.preset.model_copy(update={"parts": {"hotspot": {"threshold": 0.5}}})),
        "policy": replace(job, preset=job.preset.model_copy(update={"policy": {"name": "alone", "threshold": 0.1}})),
        "first_box": replace(job, sequence=replace(job.sequence, initial_box=BOXES[1])),
        "frame_indices": replace(job, sequence=job.sequence.select_frames([0, 2])),
    }
    for key, variant in variants.items():
        with pytest.raises(CocolotError, match=f"other inputs .*{key}"):
            variant.is_finished()
    monkeypatch.setenv("COCOLOT_PRECISION", "float16")
    with pytest.raises(CocolotError, match=r"other inputs \(precision\)"):
        replace(job).run()
    job.get_path(".json").unlink()
    with pytest.raises(CocolotError, match="no readable record"):
        job.is_finished()
    assert job.get_path().read_bytes() == before


def test_a_changed_frame_of_the_same_size_is_detected_and_a_copy_is_not(job, tmp_path):
    for path in job.sequence.source.tracked_channel:
        cv2.imwrite(str(path.with_suffix(".bmp")), cv2.imread(str(path)))
        path.unlink()
    replace(job, sequence=load_sequence(job.sequence.directory)).run()
    copy = shutil.copytree(job.sequence.directory, tmp_path / "copy/walk.1")
    assert replace(job, sequence=load_sequence(copy)).is_finished()
    first, *_, last = sorted(copy.glob("color/*"))
    shutil.copyfile(first, last)
    with pytest.raises(CocolotError, match=r"other inputs \(frames\)"):
        replace(job, sequence=load_sequence(copy)).is_finished()


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [("my_member.py", "code of my_member.Mine"), ("my_helper.py", "code of"), ("my.weights", "weights of .*model")],
)
def test_a_change_to_a_users_member_is_detected(job, tmp_path, monkeypatch, file_name, expected):
    write_lines(tmp_path / "my.weights", [])
    write_lines(tmp_path / "unrelated.py", [])
    write_lines(tmp_path / "my_helper.py", ["from cocolot.members.thermal.hotspot import HotSpot"])
    source = ["import my_helper", "class Mine(my_helper.HotSpot):", "    def __init__(self, runtime, model: str):"]
    write_lines(tmp_path / "my_member.py", [*source, "        super().__init__(runtime)"])
    monkeypatch.syspath_prepend(tmp_path)
    settings = {"my_member.Mine": {"model": str(tmp_path / "my.weights")}}
    job = replace(job, preset=Preset(members=list(settings), policy={"name": "alone"}, parts=settings))
    job.run()
    write_lines(tmp_path / "unrelated.py", ["CHANGED = True"])
    assert replace(job).is_finished()
    write_lines(tmp_path / file_name, [(tmp_path / file_name).read_text(), "CHANGED = True"])
    with pytest.raises(CocolotError, match=expected):
        replace(job).is_finished()


def test_an_error_names_its_frame(job):
    with pytest.raises(CocolotError, match=r"Frame 0: The box .* lies outside"):
        replace(job, sequence=replace(job.sequence, initial_box=Box(500, 0, 9, 9))).run()

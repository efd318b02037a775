"""Checkpoints, and batches of videos."""

import random
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from cocolot.labelling import checkpoint
from cocolot.labelling.forward import ForwardPass
from labelling_parts import write_masking_preset
from media_clips import (
    BOX,
    HOTSPOT,
    assert_true_boxes,
    launch_track,
    read_track_rows,
    render_scenes,
    run_track,
    save_video,
    wait_until,
)


def read_outputs(directory):
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("[!.]*.*")}


def list_output_options(directory):
    names = {"out": "t.csv", "log": "l.jsonl", "overlay": "o.mp4", "masks": "m", "save-targets": "s"}
    return [f"--{option}={directory}/{name}" for option, name in names.items()]


@pytest.fixture
def tracked_indices(monkeypatch):
    """The frames of the forward passes. A frame index in `failures` interrupts one, once."""

    class TrackedIndices(list):
        failures = ()

    indices, track_frame = TrackedIndices(), ForwardPass._track_frame

    def record_frame(self, frame_index, image):
        if frame_index in indices.failures:
            indices.failures = ()
            raise KeyboardInterrupt
        indices.append(frame_index)
        return track_frame(self, frame_index, image)

    monkeypatch.setattr(ForwardPass, "_track_frame", record_frame)
    monkeypatch.setattr(checkpoint, "MIN_INTERVAL_FACTOR", 0)
    save_video(Path("a.mp4"), render_scenes(16, noise=20))
    return indices


@pytest.mark.parametrize("interrupted_index", [2, 7, 11, 15])
def test_a_resumed_run_continues_from_its_checkpoint_and_writes_the_same_files(interrupted_index, tracked_indices):
    boxes = "--box=a=18,20,12,12@4", "--box=a=28,20,12,12@9", "--box=b=104,66,12,12", "--absent=b@6", "--ends=a@13"
    arguments = "a.mp4", *write_masking_preset(), *boxes, "--bidirectional", "--checkpoint-interval=0"
    assert run_track(*arguments, *list_output_options("whole")) == 0
    tracked_indices.clear()
    tracked_indices.failures = [interrupted_index]
    assert run_track(*arguments, *list_output_options("resumed")) == 130
    assert run_track(*arguments, *list_output_options("resumed"), "--resume") == 0
    assert tracked_indices == list(range(16))
    expected, actual = read_outputs("whole"), read_outputs("resumed")
    assert actual.keys() == expected.keys() and len(expected) == 3 + 14 + 16 + 2
    assert all(actual[path] == data for path, data in expected.items() if path.suffix != ".safetensors")
    assert not list(Path("resumed").glob(".*"))


def test_resume_replaces_nothing_after_a_change_of_arguments_or_a_finished_run(tracked_indices):
    arguments = "a.mp4", *HOTSPOT, "--box", BOX, "--out", "t.csv", "--resume"
    tracked_indices.failures = [5]
    assert run_track(*arguments) == 130
    assert "exists without a checkpoint" in run_track(*arguments, "--end", 9)
    assert len(read_track_rows(Path("t.csv"))) == 5
    assert run_track(*arguments) == 0
    assert "exists without a checkpoint" in run_track(*arguments)
    assert_true_boxes(read_track_rows(Path("t.csv")), range(16))


def test_a_batch_killed_at_a_seeded_time_resumes_to_the_same_files():
    """The time is measured in rows written, so that the kill lands inside a video on a machine of any speed."""
    rows = ["video,frame,target,x,y,w,h"]
    for name in "abc":
        save_video(Path(f"videos/{name}.mp4"), render_scenes(240, noise=20))
        rows += [f"videos/{name}.mp4,0,it,{BOX}", f"videos/{name}.mp4,20,it,50,20,12,12"]
    Path("b.csv").write_text("\n".join(rows))
    arguments = *HOTSPOT, "--boxes", "b.csv", "--checkpoint-interval=0"
    assert run_track(*arguments, "--out=whole", "--log=whole") == 0
    row_count = random.Random(0).randrange(260, 400)
    with launch_track(*arguments, "--out=killed", "--log=killed") as process:
        wait_until(lambda: sum(path.read_text().count("\n") for path in Path().glob("killed/*.csv")) > row_count)
        processes = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for killed_process in processes:
            with suppress(psutil.NoSuchProcess):
                killed_process.kill()
    wait_until(lambda: not any(map(is_running, processes)))
    assert read_outputs("killed") != read_outputs("whole")
    finished_time = Path("killed/a.csv").stat().st_mtime_ns
    assert "add --resume or --overwrite" in run_track(*arguments, "--out=killed", "--log=killed")
    assert run_track(*arguments, "--out=killed", "--log=killed", "--resume") == 0
    assert read_outputs("killed") == read_outputs("whole") and len(read_outputs("whole")) == 6
    assert Path("killed/a.csv").stat().st_mtime_ns == finished_time


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_one_failure_leaves_the_other_videos_to_finish(capfd):
    for name in ("day1/a.mp4", "day1/a.mkv", "day2/a.mp4"):
        save_video(Path("data", name), render_scenes(3))
    names = "day2/missing.mp4", "day1/a.mp4", "day1/a.mkv", "day2\\a.mp4"
    Path("data/b.csv").write_text("Video,x,y,w,h\n" + "".join(f"{name},{BOX}\n" for name in names))
    assert "Give --out a directory" in run_track(*HOTSPOT, "--boxes", "data/b.csv", "--out", "t.csv")
    message = run_track(*HOTSPOT, "--boxes", "data/b.csv", "--out", "tracks", "--workers", 2)
    assert "1 of 4 jobs failed" in message and "day2/missing: There is no file" in message
    assert "[4/4]" in capfd.readouterr().err
    assert sorted(map(Path.as_posix, read_outputs("tracks"))) == ["day1/a.mkv.csv", "day1/a.mp4.csv", "day2/a.csv"]
    assert_true_boxes(read_track_rows(Path("tracks/day2/a.csv")), range(3))

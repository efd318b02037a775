"""The repaired experiments, on cases small enough to work out."""

import os
import pickle

import cv2
import numpy as np
import pytest
from vot.dataset import load_sequence
from vot.region import Rectangle, Special
from vot.tracker import ObjectQuery, ObjectStatus, OnlineTrackerRuntime, TrackerException

from cocolot.geometry.box import iou
from cocolot.media.frames import read_image
from cocolot.toolkit.patches.plugin import Redetection
from cocolot.toolkit.patches.runtimes import Realtime
from trax_rig import HEIGHT, WIDTH, Painter, boxes, evaluate, lane, make_workspace


def story(trajectory):
    """A letter a frame: not run, started, failed or tracked."""
    return "".join("-SF"[region.code] if isinstance(region, Special) else "t" for region in trajectory)


def relabel(folder, changes):
    file = folder / "sequences/disc/groundtruth.txt"
    file.write_text("".join(f"{changes.get(i, line)}\n" for i, line in enumerate(file.read_text().split())))


@pytest.mark.parametrize(
    ("settings", "absent", "expected"),
    [
        ({}, [], "SttF--Sttt"),
        ({"skip_tags": ["occlusion"]}, [], "SttF----St"),
        ({}, [1, 6], "SttF---Stt"),
        ({}, [0], "-StF--Sttt"),
        ({"realtime": {"grace": 99}}, [], "SttF--Sttt"),
    ],
)
def test_supervised_starts_again_after_a_failure(tmp_path, settings, absent, expected):
    stack = {"type": "supervised", "skip_initialize": 3, **settings}
    folder = make_workspace(tmp_path / "[1]", stack, Painter(lane(10)))
    relabel(folder, {3: "100,70,9,9"} | dict.fromkeys(absent, "nan,nan,nan,nan"))
    (folder / "sequences/disc/occlusion.tag").write_text("\n".join("1000001100"))
    assert story(evaluate(folder)()) == expected


def test_multistart_runs_forwards_and_backwards(tmp_path):
    discs = Painter(lane(9))
    read = evaluate(make_workspace(tmp_path, {"type": "multistart"}, discs, anchors={2: 1, 6: -1}))
    for name, frames in [("disc_00000002", range(3, 9)), ("disc_00000006", range(5, -1, -1))]:
        assert story(read(name)) == "Stttttt"
        assert iou(boxes(read(name)), [discs.box(index) for index in frames]).min() > 0.75
        assert read(name).properties(1)["confidence"] > 0.5


def test_multistart_without_anchors_says_how_to_add_them(tmp_path):
    with pytest.raises(TrackerException, match=r"Add anchor\.value"):
        evaluate(make_workspace(tmp_path, {"type": "multistart"}, Painter(lane(2))))


def test_an_object_that_starts_late_is_recorded_from_its_own_frame(tmp_path):
    discs = Painter(lane(5), lane(5, y=60, away=(0, 1)))
    read = evaluate(make_workspace(tmp_path, {"type": "unsupervised", "multiobject": True}, discs))
    assert (story(read("disc_0_001")), story(read("disc_1_001"))) == ("Stttt", "--Stt")


@pytest.mark.parametrize("multiobject", [False, True])
def test_only_a_multi_object_experiment_gets_an_empty_mask_for_absence(tmp_path, multiobject):
    stack = {"type": "unsupervised", "multiobject": multiobject}
    trajectory = evaluate(make_workspace(tmp_path, stack, Painter(lane(4, away=[3])), labels="mask"))()
    assert trajectory.region(3).is_empty() == multiobject
    assert trajectory.properties(3)["confidence"] < 0.5


@pytest.mark.parametrize(("chosen", "blank"), [("", "ir"), ("ir", "color")])
def test_of_two_channels_colour_is_tracked_unless_the_user_chooses(tmp_path, chosen, blank):
    discs = Painter(lane(6))
    folder = make_workspace(tmp_path, {"type": "unsupervised"}, discs, channels=["color", "ir"])
    for file in (folder / "sequences/disc" / blank).iterdir():
        cv2.imwrite(str(file), np.zeros((HEIGHT, WIDTH), np.uint8))
    with (folder / "trackers.ini").open("a") as registry:
        registry.write(f"env_COCOLOT_CHANNEL = {chosen}\n")
    assert iou(boxes(evaluate(folder)())[-1], discs.box(5)) > 0.75


def test_real_time_repeats_the_last_answer_on_frames_that_a_slow_tracker_misses():
    class Slow(OnlineTrackerRuntime):
        stop = restart = None

        def initialize(self, frame, new=None):
            return new, 0.0

        def update(self, frame, new=None):
            return [ObjectStatus(Rectangle(frame, 0, 1, 1), {})], 2.5

    run = Realtime(Slow(None), grace=0, interval=1.0).run(range(6), [ObjectQuery(Rectangle(0, 0, 1, 1), {}, 0)])
    assert [status.region.x for status in run.objects[0]] == [0, 1, 1, 3, 3, 5]


@pytest.mark.parametrize("corner", [(20, 20), (112, 80), (0, 0)])
def test_redetection_moves_a_tapered_square_patch_to_the_far_corner(tmp_path, corner):
    moved = 3 * WIDTH - 24, 3 * HEIGHT - 24
    discs = Painter([corner])
    source = load_sequence(str(discs.write(tmp_path / "disc")))
    (jump,) = pickle.loads(pickle.dumps(Redetection(None, length=200, initialization=5, padding=2, scaling=3)(source)))
    assert (jump.name, len(jump), jump.size) == ("disc", 200, (3 * WIDTH, 3 * HEIGHT))
    assert [(label.x, label.y) for label in jump.groundtruth()] == [corner] * 5 + [moved] * 195

    before, after = (read_image(jump.frame(index).filename("color")) for index in (4, 5))
    np.testing.assert_array_equal(before, np.pad(discs.image(0), [(0, 2 * HEIGHT), (0, 2 * WIDTH)]))
    (x, y), (left, top) = corner, moved
    taper = ((1 - np.abs(np.linspace(-1, 1, 32)) ** 7) ** 7)[8:24]
    expected = before[y : y + 16, x : x + 16] * np.outer(taper, taper)
    np.testing.assert_allclose(after[top : top + 16, left : left + 16], expected, atol=0.501)
    assert not after[:-32].any() and not after[:, :-32].any()
    if corner == (20, 20):
        assert after[top + 8, -1] < after[top + 8, -4] < after[top + 8, -8]


def test_the_tracker_keeps_the_users_folder_and_search_paths(tmp_path, monkeypatch):
    folder = make_workspace(tmp_path / "work", {"type": "unsupervised"}, Painter(lane(2)), ["spy.toml"])
    (folder / "spy.toml").write_text('members = ["spy.HotSpot"]\n[policy]\nname = "alone"\n')
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "spy.py").write_text(
        "import os, pathlib\nfrom cocolot.members.thermal.hotspot import HotSpot\n"
        "pathlib.Path('seen.txt').write_text(os.environ['LD_LIBRARY_PATH'])\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", "parts")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "cuda"), prepend=os.pathsep)
    evaluate(folder, "spy")
    assert str(tmp_path / "cuda") in (tmp_path / "seen.txt").read_text().split(os.pathsep)

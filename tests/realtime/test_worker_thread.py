"""Real-time mode with its thread, synchronized by events."""

import gc
import threading

import pytest

from cocolot import CocolotError, RealTimeMultiTracker, RealTimeTracker, Tracker
from drawn import drifting
from media_clips import get_true_box, render_scene, wait_until


def list_worker_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("cocolot-realtime")]


def test_update_does_not_wait_for_the_worker(monkeypatch):
    gate, init = threading.Event(), Tracker.init
    monkeypatch.setattr(Tracker, "init", lambda *args, **options: gate.wait(60) and init(*args, **options))
    images, boxes = drifting(5)
    with RealTimeTracker("HotSpot") as tracker:
        assert tracker.init(images[0], boxes[0]).box == boxes[0]
        results = list(map(tracker.update, images[1:]))
        assert results[-1].box.iou(boxes[-1]) > 0.8 and tracker.explain()["correction"] is None
        gate.set()
        wait_until(lambda: tracker.update(images[-1]) and tracker.explain()["correction"])
    assert not list_worker_threads()
    with pytest.raises(CocolotError, match="closed"):
        tracker.update(images[0])


@pytest.mark.parametrize("is_updated", [True, False])
def test_worker_error_reaches_the_caller(monkeypatch, is_updated):
    failed = threading.Event()
    monkeypatch.setattr(Tracker, "init", lambda *_, **__: failed.set() or 1 / 0)
    tracker = RealTimeTracker("HotSpot")
    tracker.init(render_scene(0), get_true_box(0))
    assert failed.wait(60)
    with pytest.raises(ZeroDivisionError):
        wait_until(lambda: not tracker.update(render_scene(0))) if is_updated else tracker.close()
    tracker.close()
    assert not list_worker_threads()


def test_thread_of_an_unclosed_tracker_ends_with_it():
    tracker = RealTimeTracker("HotSpot")
    tracker.init(render_scene(0), get_true_box(0))
    assert list_worker_threads()
    del tracker
    wait_until(lambda: gc.collect() >= 0 and not list_worker_threads())


def test_saved_target_is_found_again(tmp_path):
    image = render_scene(20)[:48]
    with RealTimeMultiTracker("HotSpot") as tracker:
        tracker.add("a", render_scene(0)[:48], get_true_box(0))
        tracker.save_target("a", tmp_path / "a.safetensors")
        tracker.remove("a")
        tracker.load_target("a", tmp_path / "a.safetensors")
        assert not tracker.update(image)["a"].visible
        wait_until(lambda: tracker.update(image)["a"].visible)
        assert tracker.update(image)["a"].box.iou(get_true_box(20)) > 0.7


@pytest.mark.parametrize("prompt", [{"box": (100, 80, 40, 30)}, {"points": [(104, 95), (120, 95)]}])
def test_default_preset_gives_boxes_and_masks(prompt):
    images, boxes = drifting(6)
    with RealTimeMultiTracker() as tracker:
        assert (tracker.add("a", images[0], **prompt).mask is None) == ("box" in prompt)
        for image in images[1:]:
            tracker.wait_until_idle()
            result = tracker.update(image)["a"]
    assert result.visible and result.box.iou(boxes[-1]) > 0.6
    assert result.mask[round(boxes[-1].centre[1]), round(boxes[-1].centre[0])]

"""Real-time mode without its thread: each test decides when the worker takes a job and when it finishes."""

import json
import weakref
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cocolot import Box, CocolotError, MultiTracker, RealTimeMultiTracker, RealTimeTracker, Result, Tracker
from cocolot.geometry.mask import Mask
from cocolot.realtime import propagation, worker
from drawn import ground

FRAME_SIZE = 320, 240
TEXTURE = cv2.resize(np.random.default_rng(0).integers(150, 256, (10, 10, 3), np.uint8), (40, 40))


def get_box(frame_index, y=50):
    return Box(20 + 3 * frame_index, y, 40, 40)


def render_image(*boxes):
    image = ground(*FRAME_SIZE)
    for x, y, w, h in boxes:
        image[y : y + h, x : x + w] = TEXTURE
    return image


class ControlledWorker:
    """`tracker` has the target "a" on frame 0, and its worker has not started."""

    def __init__(self, monkeypatch):
        executor = SimpleNamespace(submit=lambda _: None, shutdown=lambda: None)
        monkeypatch.setattr(worker, "ThreadPoolExecutor", lambda *_: executor)
        self._monkeypatch, self.frame_index = monkeypatch, 0
        self.tracker = RealTimeMultiTracker("HotSpot")
        self.take_job, self.run_job = self.tracker._worker.take_job, self.tracker._worker.run_job
        self.tracker.add("a", render_image(get_box(0)), get_box(0))

    def advance_frames(self, frame_count=1):
        """Return the last result. A distractor below the target moves the other way."""
        for _ in range(frame_count):
            self.frame_index += 1
            image = render_image(get_box(self.frame_index), get_box(80 - self.frame_index, 160))
            result = self.tracker.update(image)["a"]
        return result

    def run_all_jobs(self):
        while job := self.take_job():
            self.run_job(job)

    def finish_job(self, job, box, confidence=1.0, visible=True):
        result = Result(box, confidence, visible, Mask(np.ones((40, 40), np.float32), box), FRAME_SIZE)
        with self._monkeypatch.context() as patch:
            patch.setattr(MultiTracker, "update", lambda *_: {"a": result})
            self.run_job(job)

    def start_update(self):
        self.run_all_jobs()
        self.advance_frames()
        return self.take_job()


@pytest.fixture
def control(monkeypatch):
    return ControlledWorker(monkeypatch)


def test_flow_follows_the_target_during_initialization(control):
    results = [control.advance_frames() for _ in range(45)]
    assert min(result.box.iou(get_box(index)) for index, result in enumerate(results, 1)) > 0.8
    assert all(result.visible for result in results)
    assert (np.diff([1, *(result.confidence for result in results)]) < 0).all()


@pytest.mark.parametrize("arrival_count", [0, 1, 2, 5])
def test_worker_catches_up_after_initialization_without_losing_the_target(control, arrival_count):
    job, times = control.take_job(), [0]
    control.advance_frames(30)
    control.run_job(job)
    while times[-1] < control.frame_index - arrival_count or len(times) == 1:
        job = control.take_job()
        times.append(job.time)
        if arrival_count:
            control.advance_frames(arrival_count)
        control.run_job(job)
        assert len(times) < 35
    assert max(np.diff(times)) <= max(worker.FRAME_STRIDE, 2 * arrival_count)
    result = control.advance_frames()
    assert result.visible and result.box.iou(get_box(control.frame_index)) > 0.7


def test_slow_worker_takes_the_newest_frame(control):
    job = control.start_update()
    for _ in range(3):
        control.advance_frames(10)
        control.run_job(job)
        job = control.take_job()
        assert job.time == control.frame_index


def test_late_result_and_its_mask_are_composed_with_the_motion_since(control):
    job = control.start_update()
    control.advance_frames(5)
    control.finish_job(job, get_box(1).shifted((0, 8)), 0.8)
    result = control.advance_frames()
    assert result.box == pytest.approx(get_box(7).shifted((0, 8)), abs=1.5)
    assert cv2.boundingRect(result.mask.view(np.uint8)) == pytest.approx(result.box, abs=2)
    assert 0.7 < result.confidence < 0.8


def test_redetection_takes_the_motion_of_its_own_object(control):
    job = control.start_update()
    control.advance_frames(2)
    control.finish_job(job, get_box(79, 160))
    assert control.advance_frames().box == pytest.approx(get_box(76, 160), abs=1.5)
    assert control.advance_frames(3).box == pytest.approx(get_box(73, 160), abs=1.5)


def test_absent_target_stays_absent(control):
    control.finish_job(control.start_update(), get_box(1), 0.7, visible=False)
    result = control.advance_frames()
    assert not result.visible and result.mask is None


def test_visible_target_of_a_preset_with_a_low_threshold_stays_visible(control):
    control.finish_job(control.start_update(), get_box(1), 0.3)
    assert control.advance_frames().visible


def test_failed_flow_ends_visibility(control):
    results = [control.tracker.update(ground(*FRAME_SIZE) * 0 + 110)["a"] for _ in range(10)]
    assert results[0].confidence < 0.95
    assert not results[-1].visible and results[-1].confidence < 0.4


def test_result_from_before_a_cut_is_not_propagated_over_it(control):
    job = control.start_update()
    control.advance_frames(10)
    new_shot = ground(*FRAME_SIZE, seed=5) // 4
    assert control.tracker.update(new_shot)["a"].confidence == 0
    control.finish_job(job, get_box(1))
    result = control.tracker.update(new_shot)["a"]
    assert (result.confidence, result.visible, result.mask) == (0, False, None)
    control.finish_job(control.take_job(), get_box(1))
    assert control.tracker.update(new_shot)["a"].visible


def test_result_from_before_a_correction_is_ignored(control):
    job = control.start_update()
    control.tracker.correct_box("a", render_image(get_box(1), get_box(79, 160)), get_box(79, 160))
    control.finish_job(job, get_box(1))
    assert control.advance_frames().box.iou(get_box(78, 160)) > 0.9


def test_raw_thermal_frames_are_propagated(control):
    images = [8000 + render_image(get_box(index))[..., 0].astype(np.uint16) for index in range(6)]
    control.tracker.start_target("a", images[0], get_box(0))
    results = [control.tracker.update(image)["a"] for image in images[1:]]
    assert results[-1].visible and results[-1].box.iou(get_box(5)) > 0.9


def test_removed_target_releases_its_frame(control):
    reference = weakref.ref((job := control.take_job()).image)
    control.tracker.remove("a")
    control.run_job(job)
    del job
    control.run_all_jobs()
    assert reference() is None


@pytest.mark.parametrize("conversion", [cv2.COLOR_RGB2BGR, cv2.COLOR_RGB2BGRA])
def test_caller_may_overwrite_its_buffer(control, conversion):
    control.run_all_jobs()
    buffer = cv2.cvtColor(render_image(get_box(1)), conversion)
    control.tracker.update(buffer[..., 2::-1])
    buffer[:] = 0
    np.testing.assert_array_equal(control.take_job().image, render_image(get_box(1)))


def test_memory_is_bounded_while_the_worker_is_stalled(control, monkeypatch):
    image, references, submit_job = render_image(get_box(0)), [], control.tracker._worker.submit_job
    monkeypatch.setattr(worker, "MAX_QUEUED_BYTES", 8 * image.nbytes)
    monkeypatch.setattr(propagation, "MAX_STEP_COUNT", 20)
    job = control.start_update()
    control.tracker._worker.submit_job = lambda job: references.append(weakref.ref(job.image)) or submit_job(job)
    for frame_index in range(60):
        control.tracker.update(image)
        control.tracker.start_target("b", image, get_box(0))
        control.tracker.add(frame_index, image, get_box(0))
        control.tracker.remove(frame_index)
    assert sum(reference() is not None for reference in references) <= 10
    control.finish_job(job, get_box(0))
    assert control.tracker.update(image)["a"].confidence == 0
    assert len(control.tracker.trackers["a"]._steps) == 20


def test_targets_are_added_and_removed_in_order(control):
    control.advance_frames(2)
    control.tracker.add("b", render_image(get_box(2), get_box(78, 160)), get_box(78, 160))
    control.advance_frames(2)
    control.run_all_jobs()
    control.tracker.remove("a")
    results = control.tracker.update(render_image(get_box(5), get_box(75, 160)))
    assert list(results) == ["b"] and results["b"].box.iou(get_box(75, 160)) > 0.7
    log = json.loads(json.dumps(control.tracker.trackers["b"].explain()))
    assert log["correction"]["age"] == 1 and log["correction"]["evidence"]
    assert log["decision"]["box"] == list(results["b"].box)
    control.run_all_jobs()
    assert list(control.tracker._worker.wait_until_idle()) == ["b"]


def test_restart_on_another_frame_size_discards_the_old_target(control):
    control.start_update()
    for size in (200, 100):
        image = render_image(get_box(0))[:size, :size]
        control.tracker.start_target("a", image, get_box(0))
        control.tracker.update(image)
    control.run_all_jobs()
    assert control.tracker.update(image)["a"].visible


def test_worker_receives_elapsed_frame_counts(control, monkeypatch):
    counts, commit = [], Tracker.commit_decision
    monkeypatch.setattr(
        Tracker, "commit_decision", lambda *args: counts.append(args[1].frame.elapsed_frame_count) or commit(*args)
    )
    control.run_all_jobs()
    for timestamps in ([0.1], [0.2, 0.3], [0.6]):
        for timestamp in timestamps:
            control.tracker.update(render_image(get_box(0)), timestamp)
        control.run_all_jobs()
    assert counts == [1, 2, 3]


def test_invalid_input_raises_at_once_and_changes_nothing(control):
    tracker, image = control.tracker, render_image(get_box(1))
    tracker.update(image, 5)
    for message, call in {
        "already a target": lambda: tracker.add("a", image, get_box(1)),
        "outside": lambda: tracker.add("b", image, (900, 0, 5, 5)),
        "no segmenter": lambda: tracker.add("b", image, points=[(5, 5)]),
        "no target named": lambda: tracker.correct_box("b", image, get_box(1)),
        "but the first was": lambda: tracker.update(image[:100]),
        "earlier": lambda: tracker.update(image, 4),
        "Call init": lambda: RealTimeTracker("HotSpot").update(image),
    }.items():
        with pytest.raises(CocolotError, match=message):
            call()
    control.run_all_jobs()
    assert list(tracker) == ["a"] and tracker.update(image, 6)["a"].visible

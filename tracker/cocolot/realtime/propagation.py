"""Propagates one target's late results to the current frame by optical flow, at a cost that is bounded."""

from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from cocolot.fusion.guarded.state import VISIBLE_PROBABILITY
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.levels import Levels
from cocolot.geometry.motion import BoxFlow, CameraMotion, MotionEstimator
from cocolot.realtime.worker import Correction
from cocolot.tracker import Result

# A result that is older than this many updates has confidence 0.
MAX_STEP_COUNT = 300
# The flow that was measured in one box is valid for another from this IoU.
MIN_FLOW_IOU = 0.3
RETRY_INLIER_FRACTION = 0.6
# The probability that a box stays on its target for one frame interval, if all of its flow is consistent or none is.
# With labels as corrections, the mean confidence is within 0.02 of the hit rate at delays of 3 and of 20 frames.
FLOW_RETENTION, FAILED_FLOW_RETENTION = 0.995, 0.9


class MotionStep(NamedTuple):
    """The motion onto the frame of job `job_index`. `flow` was measured in `box`, on the frame before."""

    job_index: int
    elapsed_frame_count: float
    camera: CameraMotion
    box: Box
    flow: BoxFlow


class ResultPropagator:
    """Corrections from jobs before `job_index` are for an earlier target of the same name.

    It starts from `result` on `frame`. Without those, the target is not visible until a correction finds it.
    """

    def __init__(self, job_index: int, frame: Frame | None = None, result: Result | None = None) -> None:
        self.frame_size: tuple[int, int] | None = None
        self._first_job_index = job_index
        # The job of the newest step that has left `_steps`: no earlier result can be propagated.
        self._expired_job_index = job_index
        self._steps: deque[MotionStep] = deque()
        self._velocity = 0.0, 0.0
        self._correction_log: Callable[[], dict[str, Any]] | None = None
        self._levels = Levels()
        if frame and result:
            self._start_from_result(frame, result)

    def _start_from_result(self, frame: Frame, result: Result) -> None:
        self.frame_size = frame.width, frame.height
        # `_box` is the box of `_source_result` on the current frame, unclipped. `_retention` scales its confidence.
        self._source_result, self._box, self._retention = result, result.box, 1.0
        self.result = result.move_to(result.box, result.confidence, result.visible)
        self._levels.apply(frame, self.result.box)
        self._motion = MotionEstimator(frame, self.result.box)

    def propagate_result(self, frame: Frame, job_index: int, correction: Correction | None) -> Result:
        """Return the result on `frame`, from `correction` if there is one, or else from the previous result."""
        if self.frame_size is None:
            self._start_from_result(frame, Result(frame.box, 0.0, False, None, (frame.width, frame.height)))
        self._levels.apply(frame, self.result.box)
        self._steps.append(step := self._measure_step(frame, job_index))
        if len(self._steps) > MAX_STEP_COUNT:
            self._expired_job_index, self._retention = self._steps.popleft().job_index, 0.0
        self._correction_log = None
        if correction and correction.job.index >= self._first_job_index:
            self._apply_correction(frame, correction)
        else:
            self._apply_step(step)
        if not self._box.intersection(frame.box).area:
            self._box, self._retention = self._box.clipped(frame.width, frame.height), 0.0
        source, confidence = self._source_result, self._source_result.confidence * self._retention
        # A preset may report a target as visible below VISIBLE_PROBABILITY.
        is_likely = (confidence if source.confidence >= VISIBLE_PROBABILITY else self._retention) >= VISIBLE_PROBABILITY
        self.result = source.move_to(self._box, confidence, source.visible and is_likely)
        self._motion.commit(frame, self.result.box)
        return self.result

    def explain(self) -> dict[str, Any]:
        """The latest result. If the worker corrected it, also that `Tracker.explain()` and its age in updates."""
        correction = {"age": len(self._steps), **self._correction_log()} if self._correction_log else None
        return {"evidence": [], "decision": asdict(self.result), "correction": correction}

    def get_predicted_iou(self) -> float:
        return self.result.confidence

    def _measure_step(self, frame: Frame, job_index: int) -> MotionStep:
        """Search the flow where the box's velocity leads, and if that fails, where the camera's motion does."""
        camera, elapsed_count = self._motion.estimate_camera_motion(frame), frame.elapsed_frame_count
        expected_shift = self._velocity[0] * elapsed_count, self._velocity[1] * elapsed_count
        flow = BoxFlow() if camera.is_cut else self._motion.estimate_flow(frame, expected_shift)
        if flow.inlier_fraction < RETRY_INLIER_FRACTION and not camera.is_cut:
            retried_flow = self._motion.estimate_flow(frame, camera.shift)
            flow = retried_flow if retried_flow.inlier_fraction >= flow.inlier_fraction else flow
        if flow.inlier_fraction:
            self._velocity = flow.shift[0] / elapsed_count, flow.shift[1] / elapsed_count
        return MotionStep(job_index, elapsed_count, camera, self.result.box, flow)

    def _apply_step(self, step: MotionStep) -> bool:
        """Move the box and decay its confidence. Return whether the step's flow was measured on that box."""
        assert self.frame_size
        is_measured = self._box.clipped(*self.frame_size).iou(step.box) >= MIN_FLOW_IOU
        flow = step.flow if is_measured else BoxFlow(step.camera.shift)
        self._box = flow.transform_box(self._box)
        self._retention *= 0.0 if step.camera.is_cut else compute_retention(flow, step.elapsed_frame_count)
        return is_measured

    def _apply_correction(self, frame: Frame, correction: Correction) -> None:
        """Compose the correction with the motion since its frame."""
        while self._steps[0].job_index <= correction.job.index:
            self._steps.popleft()
        is_expired = correction.job.index < self._expired_job_index
        self._source_result, self._box = correction.result, correction.result.box
        self._retention = float(not is_expired)
        self._correction_log = correction.explain
        is_measured = all([self._apply_step(step) for step in self._steps])  # noqa: C419  # Every step is applied.
        if not is_measured and self._retention:
            self._measure_direct_flow(frame, correction)

    def _measure_direct_flow(self, frame: Frame, correction: Correction) -> None:
        """After a redetection the steps hold another object's flow, so measure it from the correction's own frame."""
        source_frame, source_box = Frame(correction.job.image), correction.result.box
        source_frame.levels = frame.levels
        expected_shift = self._box.centre[0] - source_box.centre[0], self._box.centre[1] - source_box.centre[1]
        flow = MotionEstimator(source_frame, source_box).estimate_flow(frame, expected_shift)
        if flow.inlier_fraction:
            self._box = flow.transform_box(source_box)
            self._retention = compute_retention(flow, sum(step.elapsed_frame_count for step in self._steps))


def compute_retention(flow: BoxFlow, elapsed_frame_count: float) -> float:
    """Return the probability that a box on its target is still on it after `flow`."""
    failure_weight = (1 - flow.inlier_fraction) ** 2
    return float((FLOW_RETENTION + failure_weight * (FAILED_FLOW_RETENTION - FLOW_RETENTION)) ** elapsed_frame_count)

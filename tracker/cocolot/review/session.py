"""One open track: applies the page's edits, tracks on a thread, and describes the state to the page."""

import os
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset
from cocolot.geometry.box import Box
from cocolot.labelling.editing.editor import TrackEditor
from cocolot.labelling.editing.runner import Step
from cocolot.labelling.editing.scheduler import PassScheduler
from cocolot.labelling.editing.target import Target, next_serial
from cocolot.labelling.editing.track_file import TrackFile
from cocolot.media.targets import Annotation, check_annotations
from cocolot.review.errors import ConflictError, describe_error
from cocolot.review.export_job import ExportJob
from cocolot.review.frames import FrameServer
from cocolot.review.messages import Edit, ExportRequest, SegmentRequest
from cocolot.review.previews import PreviewCache
from cocolot.review.worker import TrackerProcess
from cocolot.runtime.settings import Runtime

# Tracked rows are saved this often, or less often if saving would take over 1 / MIN_INTERVAL_FACTOR of the time.
SAVE_INTERVAL_SECONDS, MIN_INTERVAL_FACTOR = 1.0, 20
CLICK_NAME = "click"


class ReviewSession:
    """Its methods may be called from any thread, and may block."""

    def __init__(
        self,
        video_path: str | os.PathLike[str],
        track_path: Path,
        *,
        fps: float | None = None,
        preset: str = "CoCoLoT",
        tracker_options: Mapping[str, Any] | None = None,
    ) -> None:
        load_preset(preset)
        Runtime.create(**(tracker_options or {}))
        with ExitStack() as stack:
            self.file = stack.enter_context(closing(TrackFile(track_path, video_path, fps)))
            self.editor = TrackEditor(self.file)
            self._scheduler = PassScheduler(self.editor)
            self.frames = stack.enter_context(closing(FrameServer(self.file.video)))
            self.previews = stack.enter_context(closing(PreviewCache(self.file.video, self.frames)))
            self._tracker = TrackerProcess(self.file.video, preset, tracker_options or {})
            self._resources = stack.pop_all()
        self._condition, self._is_closed = threading.Condition(), False
        self._preset, self._error, self._save_time = preset, "", 0.0
        self._is_loading, self._accepts_points = True, True
        self._export: ExportJob | None = None
        self._thread = threading.Thread(target=self._run_passes, daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._resources:
            with self._condition:
                self._is_closed = True
                self._condition.notify_all()
            self._tracker.close()
            self._thread.join()
            self.cancel_export()
            with self._condition:
                self._save_rows()

    def describe_video(self) -> dict[str, Any]:
        video = self.file.video
        return {
            "name": video.path.resolve().name,
            "track_name": self.file.path.name,
            "track_path": str(self.file.path.absolute()),
            "width": video.width,
            "height": video.height,
            "times": video.times.round(4).tolist(),
            "preview_size": self.previews.size,
            "is_file": bool(video.source.video),
            "notice": video.truncation_error or video.source.notice,
        }

    def describe_state(self, since_revision: int) -> dict[str, Any]:
        """Rows are included only if they have changed after `since_revision`, an earlier state's `revision`."""
        with self._condition:
            editor, stopped_ids = self.editor, self._scheduler.stopped_ids
            passes = [
                {
                    "target_id": target.id,
                    "start_index": state.start_index,
                    "frame_index": state.frame_index,
                    "limit_index": target.find_limit(cursor),
                    "direction": cursor.direction,
                    "is_running": pass_id not in stopped_ids,
                }
                for pass_id, target, cursor, state in self._scheduler.list_passes()
            ]
            return {
                "revision": next_serial(),
                "version": editor.version,
                "targets": [_describe_target(target, since_revision) for target in editor.targets.values()],
                "passes": passes,
                "undo": editor.undo_stack[-1].description if editor.undo_stack else None,
                "redo": editor.redo_stack[-1].description if editor.redo_stack else None,
                "is_loading": self._is_loading,
                "is_saved": not self._scheduler.has_unsaved_rows,
                "accepts_points": self._accepts_points,
                "error": self._error,
                "preview_count": self.previews.frame_count,
                "is_writing_previews": self.previews.is_writing,
                "export": self._export and self._export.describe_state(),
            }

    def apply_edit(self, edit: Edit) -> dict[str, Any]:
        with self._condition:
            if edit.version != self.editor.version:
                raise ConflictError("The track was changed in another tab, so this change was not made. Try it again.")
            change = edit.apply_to(self.editor)
            self._error, self._scheduler.has_unsaved_rows = "", False
            self._condition.notify_all()
            return {"version": self.editor.version, "target_id": change.target_id, "frame_index": change.frame_index}

    def segment_points(self, request: SegmentRequest) -> Box:
        """Return the box of the object at the points. Changes nothing."""
        self.editor.check_frame(request.frame_index)
        prompt = Annotation(
            CLICK_NAME,
            request.frame_index,
            points=request.points,
            negative_points=request.negative_points,
            location="The click",
        )
        check_annotations([prompt], self.file.video.width, self.file.video.height)
        if not self._accepts_points:
            raise CocolotError(f"{self._preset} has no segmenter, which a click needs. Drag a box instead.")
        return self._tracker.segment_points(prompt)

    def stop_tracking(self) -> None:
        with self._condition:
            self._scheduler.stop_passes()
            self._save_rows()

    def resume_tracking(self) -> None:
        with self._condition:
            self._scheduler.resume_passes()
            self._error = ""
            self._condition.notify_all()

    def start_export(self, request: ExportRequest) -> None:
        with self._condition:
            if self._export and self._export.status == "running":
                raise ConflictError("An export is running. Wait for it, or cancel it.")
            if not self.editor.targets:
                raise CocolotError("There is nothing to export. Add a target first.")
            self._save_rows()
            self._export = ExportJob(self.file, request.format, request.include_images)

    def cancel_export(self) -> None:
        if self._export:
            self._export.cancel()

    def _run_passes(self) -> None:
        try:
            self._accepts_points = self._tracker.load_tracker()
        except Exception as error:
            self._report_error(error)
        self._is_loading = False
        with self._condition:
            while not self._is_closed:
                try:
                    step = self._scheduler.plan_step()
                    if step is None or time.monotonic() >= self._save_time:
                        self._save_rows()
                except Exception as error:  # Nothing more is tracked while it cannot be saved.
                    self._scheduler.stop_passes()
                    self._report_error(error)
                    step = None
                if step:
                    self._run_step(step)
                else:
                    self._condition.wait()

    def _run_step(self, step: Step) -> None:
        """Is called with the lock held, and releases it while the tracker runs."""
        self._condition.release()
        try:
            try:
                self.frames.wait_until_idle(timeout=0.25)
                results = self._tracker.run_step(step)
            finally:
                self._condition.acquire()
            self._scheduler.apply_results(step, results)
        except Exception as error:
            self._scheduler.stopped_ids |= step.prompts.keys()
            self._report_error(error)

    def _save_rows(self) -> None:
        if self._scheduler.has_unsaved_rows:
            start_time = time.monotonic()
            self.editor.save_track()
            self._scheduler.has_unsaved_rows = False
            duration = time.monotonic() - start_time
            self._save_time = start_time + max(SAVE_INTERVAL_SECONDS, MIN_INTERVAL_FACTOR * duration)

    def _report_error(self, error: Exception) -> None:
        if not self._is_closed:
            self._error = describe_error(error)
            print(f"cocolot: {self._error}", file=sys.stderr)


def _describe_target(target: Target, since_revision: int) -> dict[str, Any]:
    """`values` holds x, y, w, h, confidence, visible and status for each of `frame_indices`."""
    is_complete = target.restored_revision > since_revision
    frame_indices = np.flatnonzero(target.rows["revision"] > (0 if is_complete else since_revision))
    rows = target.rows[frame_indices]
    values = np.column_stack([rows[name] for name in ("box", "confidence", "visible", "status")])
    return {
        "id": target.id,
        "name": target.name,
        "class_name": target.class_name,
        "is_complete": is_complete,
        "frame_indices": frame_indices.tolist(),
        "values": np.nan_to_num(values).round(4).ravel().tolist(),
    }

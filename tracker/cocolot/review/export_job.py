"""An export of the saved track, on a thread, to a new path beside the track."""

import threading
from typing import Any

from cocolot.errors import CocolotError
from cocolot.exports.blur import Blur
from cocolot.exports.export import FORMATS, export_tracks
from cocolot.exports.render import render_video
from cocolot.exports.tracked_video import open_tracked_video
from cocolot.labelling.editing.track_file import TrackFile, find_unused_path
from cocolot.review.errors import describe_error

VIDEO_FORMATS = ("overlay", "blur")
SUFFIXES = {"cvat": ".xml", "trajectory": ".csv", "overlay": ".mp4", "blur": ".mp4"}


class _CancelledError(Exception):
    pass


class ExportJob:
    """`status` goes from "running" to "done", "failed" or "cancelled". Only "done" leaves any file."""

    def __init__(self, file: TrackFile, format_name: str, include_images: bool) -> None:
        if format_name not in (*FORMATS, *VIDEO_FORMATS):
            raise CocolotError(f"format must be one of {', '.join((*FORMATS, *VIDEO_FORMATS))}, got {format_name!r}.")
        self._file, self._format_name, self._include_images = file, format_name, include_images
        base_path = file.path.absolute().with_name(f"{file.path.stem}-{format_name}")
        self._path = find_unused_path(base_path, SUFFIXES.get(format_name, ""))
        self.status, self._error, self._progress, self._is_cancelled = "running", "", 0.0, False
        self._thread = threading.Thread(target=self._run_export, daemon=True)
        self._thread.start()

    def describe_state(self) -> dict[str, Any]:
        return {"status": self.status, "path": str(self._path), "progress": self._progress, "error": self._error}

    def cancel(self) -> None:
        """Return once the partial output is removed."""
        self._is_cancelled = True
        self._thread.join()

    def _run_export(self) -> None:
        try:
            self._write_output()
        except _CancelledError:
            self.status = "cancelled"
        except Exception as error:
            self._error, self.status = describe_error(error), "failed"
        else:
            self.status = "done"

    def _write_output(self) -> None:
        video = open_tracked_video(self._file.path, self._file.video.path, fps=self._file.video.fps)
        is_video = self._format_name in VIDEO_FORMATS

        def set_progress(frame_count: int) -> None:
            if self._is_cancelled:
                raise _CancelledError
            self._progress = frame_count / (len(video.times) if is_video else video.last_frame_index + 1)

        set_progress(0)
        if is_video:
            blur = Blur(video) if self._format_name == "blur" else None
            render_video(video, self._path, blur=blur, report_progress=set_progress)
        else:
            export_tracks(
                video, self._format_name, self._path, include_images=self._include_images, report_progress=set_progress
            )

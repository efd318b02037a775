"""Saved tracks and masks, checked against the video that they were made on."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cocolot.data.masks import read_object_ids
from cocolot.errors import CocolotError
from cocolot.exports.classes import assign_classes, list_class_names
from cocolot.exports.indexed_video import MISMATCH_HINT, IndexedVideo
from cocolot.exports.tracks import Track, read_tracks
from cocolot.geometry.box import Box, iou
from cocolot.measures.arrays import Flags
from cocolot.media.write.masks import get_mask_directory


class Row(NamedTuple):
    """One target on one frame. `track_index` is its position in `TrackedVideo.tracks`."""

    track_index: int
    track: Track
    frame_index: int
    box: Box
    confidence: float
    visible: bool


class TrackedVideo(IndexedVideo):
    """`tracks` on the video file or directory of frames at `video_path`. Raises if they do not fit it.

    `mask_directory` is what `cocolot track --masks` wrote, and `fps` the rate of a directory of frames. `classes` and
    `class_names` are as in `assign_classes` and `list_class_names`. No output may replace the video, the masks or
    `protected_paths`.
    """

    def __init__(
        self,
        tracks: Sequence[Track],
        video_path: str | os.PathLike[str],
        *,
        mask_directory: str | os.PathLike[str] | None = None,
        fps: float | None = None,
        classes: Mapping[str | None, str] | None = None,
        class_names: Sequence[str] = (),
        protected_paths: Sequence[Path] = (),
    ) -> None:
        self.tracks = assign_classes(tracks, classes or {})
        self.class_names = list_class_names(self.tracks, class_names)
        self.last_frame_index = max(int(track.frame_indices[-1]) for track in tracks)
        super().__init__(video_path, fps, min(int(track.frame_indices[0]) for track in tracks), self.last_frame_index)
        self.mask_directory = Path(mask_directory).expanduser() if mask_directory else None
        self.input_paths += protected_paths
        for track in self.tracks:
            self._check_track(track)
            self.input_paths += self._list_mask_files(track)[:1]

    @cached_property
    def rows_by_frame(self) -> dict[int, list[Row]]:
        """The rows of each frame that has any, in frame order."""
        rows: dict[int, list[Row]] = {}
        for track_index in range(len(self.tracks)):
            for row in self.list_rows(track_index):
                rows.setdefault(row.frame_index, []).append(row)
        return dict(sorted(rows.items()))

    def list_rows(self, track_index: int) -> list[Row]:
        track = self.tracks[track_index]
        columns = (column.tolist() for column in (track.frame_indices, track.boxes, track.confidences, track.visible))
        return [
            Row(track_index, track, frame_index, Box(*box), confidence, visible)
            for frame_index, box, confidence, visible in zip(*columns, strict=True)
        ]

    def read_mask(self, row: Row) -> Flags | None:
        """Return the HxW mask, or None if there are no masks, the target is not visible, or its mask is empty."""
        if self.mask_directory is None or not row.visible:
            return None
        path = get_mask_directory(self.mask_directory, row.track.name) / f"{row.frame_index:08d}.png"
        mask = read_object_ids(path) != 0
        if mask.shape != (self.height, self.width):
            raise CocolotError(
                f"{path} is {mask.shape[1]}x{mask.shape[0]}, but the video is {self.width}x{self.height}. "
                "Give --masks the masks of this video."
            )
        return mask if mask.any() else None

    def _check_track(self, track: Track) -> None:
        is_outside = track.visible & (iou(track.boxes, (0, 0, self.width, self.height)) == 0)
        if is_outside.any():
            raise CocolotError(
                f"The box of {track.name!r} on frame {track.frame_indices[is_outside][0]} is outside the "
                f"{self.width}x{self.height} frame of {self.path}. {MISMATCH_HINT}"
            )
        if self.source.series:
            missing_indices = np.setdiff1d(track.frame_indices, self.stored_frame_indices)
            if len(missing_indices):
                raise CocolotError(
                    f"{track.name!r} has a row on frame {missing_indices[0]}, whose file is missing from {self.path}. "
                    "Restore the file; or, for a track that counts files and ignores gaps, renumber the files."
                )

    def _list_mask_files(self, track: Track) -> list[Path]:
        """Return the mask files of the visible rows. Raises if one is missing."""
        if self.mask_directory is None:
            return []
        directory = get_mask_directory(self.mask_directory, track.name)
        paths = [directory / f"{frame_index:08d}.png" for frame_index in track.frame_indices[track.visible].tolist()]
        if missing_path := next((path for path in paths if not path.is_file()), None):
            raise CocolotError(f"{missing_path} is missing. Give --masks the directory that `track --masks` wrote.")
        return paths


def open_tracked_video(
    track_path: str | os.PathLike[str], video_path: str | os.PathLike[str], **options: Any
) -> TrackedVideo:
    """Return the tracks in the CSV file at `track_path` on their video. `options` are those of `TrackedVideo`."""
    path = Path(track_path).expanduser()
    return TrackedVideo(read_tracks(path), video_path, protected_paths=[path], **options)

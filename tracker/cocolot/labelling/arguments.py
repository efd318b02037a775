"""The arguments of `cocolot track` for one source, and their validation."""

import os
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from cocolot.errors import CocolotError
from cocolot.fusion.preset import load_preset
from cocolot.labelling.checkpoint import CheckpointFile
from cocolot.labelling.tracks import require_seekable
from cocolot.media.frames import DEFAULT_RECONNECT_TIMEOUT, Source, is_camera_name
from cocolot.media.read.box_table import BoxTable
from cocolot.media.target_options import parse_options
from cocolot.media.targets import Annotation, list_target_names, organize_annotations
from cocolot.media.times import parse_frame_index, parse_time
from cocolot.media.view.window import has_screen
from cocolot.media.write.outputs import STANDARD_OUTPUT, Outputs
from cocolot.runtime.settings import Runtime


@dataclass(frozen=True)
class TrackPlan:
    """The parsed annotations and frame range. `end_time` replaces `end` on a source that cannot seek."""

    annotations: list[Annotation]
    start: int
    end: int | None
    end_time: float | None = None


@dataclass(frozen=True)
class TrackArguments:
    """`annotation_options` maps options such as "--box" to their values. `tracker_options` go to `MultiTracker`."""

    source: str
    outputs: Outputs
    annotation_options: dict[str, list[str]] = field(default_factory=dict)
    table: BoxTable | None = None
    start: str | None = None
    end: str | None = None
    bidirectional: bool = False
    preset: str = "CoCoLoT"
    tracker_options: dict[str, Any] = field(default_factory=dict)
    show: bool = False
    fps: float | None = None
    drop: bool | None = None
    quiet: bool = False
    resume: bool = False
    checkpoint_seconds: float = 30.0
    reconnect_timeout: float = DEFAULT_RECONNECT_TIMEOUT

    @property
    def is_real_time(self) -> bool:
        return is_camera_name(self.source) if self.drop is None else self.drop

    def open_source(self) -> Source:
        if self.fps is not None and not 0.01 <= self.fps <= 1000:
            raise CocolotError(f"--fps {self.fps:g} is not a frame rate. Give one from 0.01 to 1000.")
        source = Source(self.source, self.reconnect_timeout)
        if source.series and self.fps:
            source.frame_rate = Fraction(self.fps)
        return source

    def create_plan(self, source: Source) -> TrackPlan:
        for option, is_set in (("--bidirectional", self.bidirectional), ("--resume", self.resume)):
            if is_set:
                require_seekable(source, option)
                if self.drop:
                    raise CocolotError(f"{option} needs every frame. Remove --drop.")
        start = None if self.start is None else parse_frame_index(self.start, "--start", source)
        end, end_time = None, parse_time(self.end or "")
        if self.end is not None and (end_time is None or source.is_seekable):
            end, end_time = parse_frame_index(self.end, "--end", source), None
        annotations = parse_options(self.annotation_options, start or 0, source)
        if self.table:
            annotations += self.table.parse_annotations(start or 0, source)
        annotations = organize_annotations(annotations)
        if start is None:
            start = 0 if self.bidirectional else min((item.frame_index for item in annotations), default=0)
        elif end is not None and end < start:
            raise CocolotError(f"--end {self.end} is before --start {self.start}. Both count from the source's start.")
        for annotation in annotations:
            if annotation.frame_index < start or (end is not None and annotation.frame_index > end):
                limit = f"before --start {start}" if annotation.frame_index < start else f"after --end {end}"
                raise CocolotError(
                    f"{annotation.location} is on frame {annotation.frame_index}, {limit}. Change one of the two."
                )
        return TrackPlan(annotations, start, end, end_time)

    def check_plan(self, source: Source, plan: TrackPlan, is_resumed: bool = False) -> None:
        """Raise for what would fail later or lose data. A resumed run replaces its own outputs."""
        if not plan.annotations and not has_screen():
            raise CocolotError(
                "There is no box, and no screen to draw one on. Give --box X,Y,W,H or --boxes FILE, "
                "or pick it in a browser with `cocolot review`."
            )
        if self.show and not has_screen():
            raise CocolotError("--show needs a screen, and DISPLAY is not set. Write a video with --overlay instead.")
        outputs = replace(self.outputs, overwrite=self.outputs.overwrite or is_resumed)
        outputs.check_paths(self._list_inputs(source, plan), list_target_names(plan.annotations))
        last_index = max((annotation.frame_index for annotation in plan.annotations), default=0)
        if source.frame_count and last_index >= source.frame_count:
            # A header may understate the frame count, so only reading that frame can tell.
            next(source.read_frames(last_index))

    def locate_checkpoint(self, source: Source, plan: TrackPlan) -> CheckpointFile | None:
        """Return None for a run that cannot be repeated, or that has no output beside which to keep a file."""
        paths = {
            option: Path(os.path.realpath(path))
            for option, path in self.outputs.paths.items()
            if path != STANDARD_OUTPUT and (path.is_file() or path.is_dir() or not path.exists())
        }
        if not (paths and plan.annotations and source.is_seekable) or self.drop:
            return None
        first_path = next(iter(paths.values()))
        if first_path == first_path.parent or not os.access(next(filter(Path.exists, first_path.parents)), os.W_OK):
            return None
        input_paths = [
            *source.files,
            None if source.series else source.path,
            *(annotation.input_path for annotation in plan.annotations),
        ]
        file_states = [(status.st_size, status.st_mtime_ns) for status in (path.stat() for path in input_paths if path)]
        runtime = Runtime.create(**self.tracker_options)
        tracker_settings = load_preset(self.preset), runtime.precision, runtime.weights
        return CheckpointFile(first_path, (paths, plan, self.bidirectional, self.fps, tracker_settings, file_states))

    def _list_inputs(self, source: Source, plan: TrackPlan) -> list[Path]:
        weights_directory = self.tracker_options.get("weights")
        other_paths = [
            Path("/dev/stdin") if self.source == "-" else source.path,
            self.table.path if self.table else None,
            *(annotation.input_path for annotation in plan.annotations),
            *_list_preset_files(Path(self.preset).expanduser()),
            *(Path(weights_directory).expanduser().rglob("*") if weights_directory else ()),
        ]
        return [*source.files, *(path for path in other_paths if path and path.is_file())]


def _list_preset_files(path: Path) -> list[Path]:
    """Return `path` and each file that it extends, directly or not."""
    paths = []
    with suppress(OSError, ValueError, KeyError):
        while (path := path.resolve()) not in paths:
            paths.append(path)
            path = path.parent / Path(str(tomllib.loads(path.read_text("utf-8-sig"))["extends"])).expanduser()
    return paths

"""`cocolot export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from cocolot.cli.options import FrameRate, MaskDirectory, Overwrite, Quiet, TrackedSource, TrackFile


def export(
    track_file: TrackFile,
    video: TrackedSource,
    format_name: Annotated[
        str, Option("--format", metavar="NAME", help="coco, yolo, cvat, label-studio, mot, vot or trajectory.")
    ],
    out: Annotated[Path, Option(help="F.xml for cvat, F.csv for trajectory, and otherwise a directory.")],
    masks: MaskDirectory = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="[TARGET=]CLASS", help="A target's class, or that of all others. Repeatable."),
    ] = None,
    class_names: Annotated[
        str | None, Option(metavar="A,B,...", help="All classes, in order of their ids. Default: sorted.")
    ] = None,
    images: Annotated[bool, Option(help="Write the frames of coco, yolo, mot and vot.")] = True,
    scale: Annotated[
        float | None, Option(metavar="LENGTH", help="For trajectory: a pixel's height in your unit, such as metres.")
    ] = None,
    video_url: Annotated[
        str | None, Option(metavar="URL", help="For label-studio: where it loads the video. Default: local storage.")
    ] = None,
    fps: FrameRate = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Convert a saved track to labels or to trajectories, without tracking again."""
    from cocolot.exports.classes import parse_class_options
    from cocolot.exports.export import FORMATS_WITH_MASKS, export_tracks, validate_format_name
    from cocolot.exports.tracked_video import open_tracked_video
    from cocolot.media.view.progress import show_progress

    format_name = validate_format_name(format_name)
    tracked_video = open_tracked_video(
        track_file,
        video,
        mask_directory=masks,
        fps=fps,
        classes=parse_class_options(classes or []),
        class_names=[name.strip() for name in class_names.split(",")] if class_names else (),
    )
    with show_progress(tracked_video.last_frame_index + 1, not quiet) as set_progress:
        export_tracks(
            tracked_video,
            format_name,
            out,
            include_images=images,
            scale=scale,
            video_url=video_url,
            overwrite=overwrite,
            report_progress=set_progress,
        )
    if not quiet:
        box_count = sum(int(track.visible.sum()) for track in tracked_video.tracks)
        note = " This format has no masks." if masks and format_name not in FORMATS_WITH_MASKS else ""
        print(f"Wrote {out}. Targets: {len(tracked_video.tracks)}; visible rows: {box_count}.{note}", file=sys.stderr)

"""`cocolot render`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from cocolot.cli.options import FrameRate, MaskDirectory, Overwrite, Quiet, TrackedSource, TrackFile
from cocolot.errors import CocolotError


def render(
    track_file: TrackFile,
    video: TrackedSource,
    out: Annotated[Path, Option(metavar="F.mp4", help="The video to write. Also .mov, .mkv or .webm.")],
    blur: Annotated[bool, Option("--blur", help="Blur the targets instead of drawing them.")] = False,
    when_lost: Annotated[
        str | None,
        Option(
            metavar="frame|path",
            help="What to blur while a target is lost or not tracked: the whole frame (the default), or only its "
            "likely path, which can miss it.",
        ),
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="FRACTION", help="The blur's margin, in box sizes. Default: 0.3.")
    ] = None,
    masks: MaskDirectory = None,
    audio: Annotated[bool, Option(help="Keep the audio.")] = True,
    fps: FrameRate = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Write the video with a saved track drawn on it, or with its targets blurred."""
    from cocolot.exports.blur import DEFAULT_MARGIN, Blur
    from cocolot.exports.render import render_video
    from cocolot.exports.tracked_video import open_tracked_video
    from cocolot.media.view.progress import show_progress

    if not blur and (when_lost is not None or margin is not None):
        raise CocolotError("--when-lost and --margin apply to a blur. Add --blur.")
    if blur and masks:
        raise CocolotError("--blur covers whole boxes, since a mask can miss part of a target. Remove --masks.")
    tracked_video = open_tracked_video(track_file, video, mask_directory=masks, fps=fps)
    margin = DEFAULT_MARGIN if margin is None else margin
    effect = Blur(tracked_video, (when_lost or "frame").lower(), margin) if blur else None
    frame_count = len(tracked_video.times)
    with show_progress(frame_count, not quiet) as set_progress:
        render_video(
            tracked_video,
            out,
            blur=effect,
            include_audio=audio,
            overwrite=overwrite,
            report_progress=set_progress,
        )
    summary = f"Wrote {out}. Frames: {frame_count}."
    if effect and (whole_count := effect.is_whole_frame.sum()):
        summary += f" Blurred whole, as a target is lost or not tracked: {whole_count}; see --when-lost."
    if not quiet:
        print(summary, file=sys.stderr)

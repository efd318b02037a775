"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

LabelledData = Annotated[
    Path,
    typer.Option("--data", help="A data set, a workspace, or a directory of labelled sequences or of groups of them."),
]
WorkerCount = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, help="Jobs to run at a time.", show_default="one for each GPU, or 1"),
]
TrackFile = Annotated[Path, typer.Argument(metavar="TRACK.csv", help="What `cocolot track --out` wrote.")]
TrackedSource = Annotated[
    str, typer.Option("--video", metavar="SOURCE", help="The video or the directory of frames that was tracked.")
]
MaskDirectory = Annotated[Path | None, typer.Option("--masks", metavar="DIR", help="What `track --masks` wrote.")]
FrameRate = Annotated[float | None, typer.Option("--fps", metavar="RATE", help="The rate of a directory of frames.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an output that exists.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="No progress bar or summary.")]

"""`cocolot review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cocolot.cli.options import FrameRate


def review(
    video: Annotated[str, Argument(metavar="VIDEO", help="A video file or a directory of frames.")],
    track: Annotated[
        Path | None,
        Option(metavar="F.csv", help="The track to open or to create. Default: the video's name followed by .csv."),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, show_default=False, help="Default: any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser, if there is a screen.")] = True,
    fps: FrameRate = None,
    tracker: Annotated[str, Option(metavar="NAME", help="A preset or a TOML file.")] = "CoCoLoT",
    device: Annotated[str | None, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, Option(metavar="NAME", help="auto, or a type such as float32.")] = None,
    threads: Annotated[int | None, Option(metavar="N", help="How many CPU threads the networks use.")] = None,
    weights: Annotated[Path | None, Option(metavar="DIR", help="A directory of weights, replacing the hub.")] = None,
) -> None:
    """Pick targets, check the doubtful frames and correct them, in a browser."""
    from cocolot.review.command import serve_review

    tracker_options = {"device": device, "precision": precision, "threads": threads, "weights": weights}
    serve_review(video, track, port, browser, fps=fps, preset=tracker, tracker_options=tracker_options)

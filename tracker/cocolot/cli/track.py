"""`cocolot track`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

TARGETS, OUTPUT, RUNS, TRACKER = "Targets and frames", "Output", "Long runs", "Tracker"
Texts = list[str] | None
INTERRUPTED, PIPE_CLOSED = 130, 141


def _make_option(panel: str, metavar: str | None, text: str, *names: str, minimum: int | None = None) -> object:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, min=minimum, show_default=False)


def track(
    source: Annotated[
        str | None,
        Argument(metavar="INPUT", help="A video, a directory of frames, camera:N, a URL, or - for a pipe."),
    ] = None,
    extra_arguments: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    box: Annotated[
        list[str] | None,
        _make_option(TARGETS, "X,Y,W,H", "A box, in full NAME=X,Y,W,H@FRAME. A repeated name is a correction."),
    ] = None,
    boxes: Annotated[Path | None, _make_option(TARGETS, "FILE", "A table with a box or a mark on each row.")] = None,
    point: Annotated[Texts, _make_option(TARGETS, "X,Y", "A point on a target, in full NAME=X,Y@FRAME.")] = None,
    negative_point: Annotated[Texts, _make_option(TARGETS, "X,Y", "A point that is not on it, likewise.")] = None,
    mask_file: Annotated[Texts, _make_option(TARGETS, "F.png", "A target's mask, in full NAME=FILE@FRAME.")] = None,
    find: Annotated[Texts, _make_option(TARGETS, "FILE", "A saved target to search for, likewise.")] = None,
    absent: Annotated[Texts, _make_option(TARGETS, "NAME@FRAME", "It is absent from here to its next box.")] = None,
    ends: Annotated[Texts, _make_option(TARGETS, "NAME@FRAME", "The target's last frame.")] = None,
    start: Annotated[str | None, _make_option(TARGETS, "FRAME", "The first frame: from 0, or 1.5s or 2:03.")] = None,
    end: Annotated[str | None, _make_option(TARGETS, "FRAME", "The last frame, which is included.")] = None,
    bidirectional: Annotated[bool, _make_option(TARGETS, None, "Track backward too.", "--bidirectional")] = False,
    drop: Annotated[
        bool | None,
        _make_option(TARGETS, None, "Real-time mode. Default: for a camera.", "--drop/--no-drop"),
    ] = None,
    out: Annotated[Path | None, _make_option(OUTPUT, "F.csv", "The tracks. Default: standard output.")] = None,
    mot: Annotated[Path | None, _make_option(OUTPUT, "F.txt", "The tracks in the MOTChallenge format.")] = None,
    masks: Annotated[Path | None, _make_option(OUTPUT, "DIR", "A PNG mask for each target and frame.")] = None,
    overlay: Annotated[Path | None, _make_option(OUTPUT, "F.mp4", "The video with boxes and masks drawn.")] = None,
    fps: Annotated[float | None, _make_option(OUTPUT, "RATE", "The rate of the overlay, and of images.")] = None,
    log: Annotated[Path | None, _make_option(OUTPUT, "F.jsonl", "The evidence behind every decision.")] = None,
    save_targets: Annotated[Path | None, _make_option(OUTPUT, "DIR", "A file for each target, for --find.")] = None,
    show: Annotated[bool, _make_option(OUTPUT, None, "Watch in a window.", "--show")] = False,
    overwrite: Annotated[bool, _make_option(OUTPUT, None, "Replace outputs that exist.", "--overwrite")] = False,
    quiet: Annotated[bool, _make_option(OUTPUT, None, "No progress bar or summary.", "--quiet", "-q")] = False,
    resume: Annotated[bool, _make_option(RUNS, None, "Continue a run that was stopped.", "--resume")] = False,
    checkpoint_interval: Annotated[float, _make_option(RUNS, "SECONDS", "Default: 30.", minimum=0)] = 30.0,
    reconnect: Annotated[
        float, _make_option(RUNS, "SECONDS", "How long a broken stream is retried. Default: 30.", minimum=0)
    ] = 30.0,
    workers: Annotated[int | None, _make_option(RUNS, "N", "How many videos run at once.", minimum=1)] = None,
    tracker: Annotated[str, _make_option(TRACKER, "NAME", "A preset or a TOML file. Default: CoCoLoT.")] = "CoCoLoT",
    device: Annotated[str | None, _make_option(TRACKER, "NAME", "auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, _make_option(TRACKER, "NAME", "auto, or a type such as float32.")] = None,
    threads: Annotated[int | None, _make_option(TRACKER, "N", "How many CPU threads the networks use.")] = None,
    weights: Annotated[Path | None, _make_option(TRACKER, "DIR", "A directory of weights, replacing the hub.")] = None,
) -> None:
    """Track targets in a video, a directory of frames, a camera or a stream. With no box, draw them in a window.

    With no INPUT, track every video in the table --boxes. Each output is then a directory.
    """
    from cocolot.labelling.arguments import TrackArguments
    from cocolot.labelling.command import TrackCommand
    from cocolot.media.read.box_table import read_box_table
    from cocolot.media.target_options import join_split_boxes
    from cocolot.media.write.outputs import STANDARD_OUTPUT, Outputs

    if not (out or mot or log or overlay or masks):
        out = STANDARD_OUTPUT
    out, mot, log, overlay, masks, save_targets = (
        path and path.expanduser() for path in (out, mot, log, overlay, masks, save_targets)
    )
    arguments = TrackArguments(
        source or "",
        Outputs(out, mot, log, overlay, masks, save_targets, overwrite),
        annotation_options={
            "--box": join_split_boxes(box or [], extra_arguments or []),
            "--point": point or [],
            "--negative-point": negative_point or [],
            "--mask-file": mask_file or [],
            "--find": find or [],
            "--absent": absent or [],
            "--ends": ends or [],
        },
        table=read_box_table(boxes.expanduser()) if boxes else None,
        bidirectional=bidirectional,
        start=start,
        end=end,
        preset=tracker,
        tracker_options={"device": device, "precision": precision, "threads": threads, "weights": weights},
        show=show,
        fps=fps,
        drop=drop,
        quiet=quiet,
        resume=resume,
        checkpoint_seconds=checkpoint_interval,
        reconnect_timeout=reconnect,
    )
    command = TrackCommand(arguments)
    try:
        with _interrupt_on_termination():
            if source is None:
                from cocolot.labelling.batch import track_videos

                track_videos(arguments, workers)
            else:
                command.run()
    except KeyboardInterrupt:
        with suppress(OSError):  # After SIGHUP the terminal is gone.
            print(f"cocolot: Interrupted. {command.describe_progress()}".strip(), file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    except BrokenPipeError:
        raise typer.Exit(PIPE_CLOSED) from None


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Make SIGTERM and SIGHUP close the outputs as Ctrl-C does, unless they are ignored, as under `nohup`."""

    def raise_interrupt(*_: object) -> None:
        # A closing terminal sends SIGHUP twice, and the second must not interrupt the cleanup.
        for signal_number in previous_handlers:
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous_handlers = {
        signal_number: signal.getsignal(signal_number)
        for signal_number in signal.Signals
        if signal_number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(signal_number) != signal.SIG_IGN
    }
    for signal_number in previous_handlers:
        signal.signal(signal_number, raise_interrupt)
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)

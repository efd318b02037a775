"""`cocolot track` as a process: signals, closed pipes, full disks, concurrent runs and terminals."""

import os
import pty
import re
import resource
import signal
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import av
import pytest

from cocolot import MultiTracker
from cocolot.labelling import command
from cocolot.media.frames import read_frames
from media_clips import (
    BOX,
    DEFAULT_ARGUMENTS,
    HOTSPOT,
    OUT,
    assert_true_boxes,
    launch_track,
    read_track_rows,
    render_scenes,
    run_track,
    save_video,
    wait_until,
)


def launch_on_open_pipe(*arguments, **options):
    """The command on a pipe that has sent 270 frames and stays open."""
    process = launch_track("-", *HOTSPOT, "--box", BOX, *arguments, stdin=subprocess.PIPE, bufsize=0, **options)
    process.stdin.write(save_video(Path("a.h264"), render_scenes(90)).read_bytes() * 3)
    return process


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_rows_appear_as_it_goes_and_ctrl_c_closes_the_files(signal_number):
    restore_default_handler = partial(signal.signal, signal_number, signal.SIG_DFL)
    with launch_on_open_pipe("--out", OUT, "--overlay", "o.mp4", preexec_fn=restore_default_handler) as process:
        wait_until(lambda: OUT.exists() and OUT.read_text().count("\n") > 20)
        process.send_signal(signal_number)
        assert process.wait(120) == 130
        errors = process.stderr.read().decode()
    count = len(read_track_rows(OUT))
    assert errors == f"cocolot: Interrupted. Frames 0 to {count - 1} are written to t.csv, o.mp4.\n"
    assert_true_boxes(read_track_rows(OUT), range(count))
    assert len(list(read_frames("o.mp4"))) == count


def test_a_closed_pipe_ends_the_run_quietly():
    with launch_on_open_pipe("--out", "-", "--mot", "m.txt", "--overlay", "o.mp4", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"frame,")
        process.stdout.close()
        with suppress(BrokenPipeError):
            process.stdin.write(Path("a.h264").read_bytes())
        assert (process.wait(120), process.stderr.read()) == (141, b"")
    assert len(list(read_frames("o.mp4"))) == Path("m.txt").read_text().count("\n") > 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    assert "/dev/full cannot be written: No space left" in run_track(
        "a.mkv", *HOTSPOT, "--box", BOX, "--out", "/dev/full"
    )


@pytest.mark.parametrize(
    ("size_limit", "full_output"), [(1000, "t.csv"), (20_000, "o.mp4"), (20_000, "o.mkv"), (15_000, "o.webm")]
)
def test_a_disk_that_fills_reports_the_frames_that_each_output_holds(size_limit, full_output):
    save_video(Path("long.mp4"), render_scenes(400))
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size_limit, size_limit))
    overlay = ["--overlay", full_output] * (full_output != "t.csv")
    with launch_track("long.mp4", *DEFAULT_ARGUMENTS, *overlay, preexec_fn=limit_file_size) as process:
        errors = process.stderr.read().decode()
    assert process.returncode == 1 and errors.count("\n") == 1
    assert errors.startswith(f"cocolot: {full_output} cannot be written")
    rows = read_track_rows(OUT)
    assert len(rows) > 10 and f"Frames 0 to {len(rows) - 1} are written to t.csv" in errors
    assert_true_boxes(rows, range(len(rows)))
    if overlay:
        with av.open(full_output) as container:
            packets = [packet for packet in container.demux() if not packet.is_corrupt]
            frame_count = sum(len(packet.decode()) for packet in packets)
        assert frame_count >= 60 and f"Frames 0 to {frame_count - 1} are written to {full_output}" in errors


@pytest.mark.parametrize("option", ["--out", "--mot"])
def test_a_second_run_on_the_same_output_is_refused(option):
    Path("old.txt").write_text("old")
    with launch_on_open_pipe("--out", OUT) as process:
        wait_until(lambda: OUT.exists() and OUT.read_text().count("\n") > 20)
        arguments = ("--log", "old.txt", option, OUT, "--mot" if option == "--out" else "--out", "new.txt")
        assert "being written by another run" in run_track("a.mkv", *HOTSPOT, "--box", BOX, *arguments, "--overwrite")
        process.stdin.close()
        assert process.wait(120) == 0
    assert_true_boxes(read_track_rows(OUT), range(270))
    assert Path("old.txt").read_text() == "old" and not Path("new.txt").exists()


def test_an_output_that_appears_while_the_tracker_loads_is_not_replaced(monkeypatch):
    monkeypatch.setattr(command, "MultiTracker", lambda name, **_: (OUT.write_text("other"), MultiTracker(name))[1])
    assert "t.csv exists" in run_track("a.mkv", *DEFAULT_ARGUMENTS)
    assert OUT.read_text() == "other"


def test_with_standard_error_closed_the_csv_holds_only_rows():
    with OUT.open("wb") as file:
        process = launch_track(
            "a.mkv", *HOTSPOT, "--box", BOX, stdout=file, stderr=None, preexec_fn=lambda: os.close(2)
        )
        assert process.wait(120) == 0
    assert_true_boxes(read_track_rows(OUT), range(10))


def test_a_terminal_gets_the_rate_and_the_time_left():
    terminal, child_terminal = pty.openpty()
    with launch_track(
        "a.mkv", *DEFAULT_ARGUMENTS, stderr=child_terminal, env={**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    ):
        os.close(child_terminal)
        terminal_output = b""
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                terminal_output += chunk
    os.close(terminal)
    assert re.search(r"10/10 [\d.]+ frames/s 0:00:00 left", re.sub(r"\x1b\[[\d;?]*\w", "", terminal_output.decode()))

"""Real-time mode in the command, the frame-dropping reader, and live streams from a loopback server."""

import json
import os
import socket
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cocolot import CocolotError, Tracker
from cocolot.labelling import command
from cocolot.media import live
from cocolot.media.frames import Source, is_stream_name, read_frames
from cocolot.media.read import reconnect
from drawn import drifting
from media_clips import (
    DEFAULT_ARGUMENTS,
    HOTSPOT,
    OUT,
    assert_true_boxes,
    format_box,
    get_true_box,
    read_track_rows,
    render_scene,
    render_scenes,
    run_track,
    save_video,
    wait_until,
)


def encode_stream(frame_indices):
    return save_video(Path("part.ts"), list(map(render_scene, frame_indices))).read_bytes()


def wrap_in_http_chunk(data):
    return b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)


@pytest.fixture
def serve(monkeypatch):
    """Returns the URL of a server that answers each connection with the next response, then closes every later one."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(reconnect, "RETRY_INTERVAL", 0.01)

    def send_responses(scheme, responses):
        while True:
            try:
                with server.accept()[0] as connection:
                    if scheme == "http":
                        connection.recv(4096)
                    connection.sendall(next(responses, b""))
            except ConnectionError:
                continue
            except OSError:
                return

    def start_server(scheme, *responses):
        threading.Thread(target=send_responses, args=(scheme, iter(responses)), daemon=True).start()
        return f"{scheme}://127.0.0.1:{server.getsockname()[1]}"

    with socket.create_server(("127.0.0.1", 0)) as server:
        yield start_server
        server.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def all_frames_read(monkeypatch):
    """An event that is set once a source has no further frame. Recordings are not paced."""
    read_source_frames, event = Source.read_frames, threading.Event()

    def read_all_frames(*arguments, **options):
        yield from read_source_frames(*arguments, **options)
        event.set()

    monkeypatch.setattr(Source, "read_frames", read_all_frames)
    monkeypatch.setattr(live, "_pace_frames", lambda _, frames: frames)
    return event


@pytest.mark.parametrize("scheme", ["tcp", "http"])
def test_broken_stream_is_reconnected_and_then_fails(serve, scheme):
    responses = [encode_stream(range(10)), b"", encode_stream(range(10, 20))]
    url = serve(scheme, *(map(wrap_in_http_chunk, responses) if scheme == "http" else responses))
    message = run_track(url, *DEFAULT_ARGUMENTS, "--reconnect", 1)
    assert "broke off at frame 20: the connection was closed, and it did not return within 1 s" in message
    assert "Frames 0 to 19 are written" in message
    assert_true_boxes(rows := read_track_rows(OUT), range(20))
    intervals = np.diff([float(row[8]) for row in rows])
    assert np.delete(intervals, 9) == pytest.approx(0.04, abs=1e-5)
    assert intervals[9] >= 2 * reconnect.RETRY_INTERVAL


def test_stream_ends_normally_without_reconnection(serve):
    assert run_track(serve("tcp", encode_stream(range(10))), *DEFAULT_ARGUMENTS, "--reconnect", 0) == 0
    assert len(read_track_rows(OUT)) == 10


def test_recording_of_unstated_size_is_read_once(serve):
    assert len(list(read_frames(serve("http", *[wrap_in_http_chunk(encode_stream(range(10)))] * 3)))) == 10


def test_closing_the_reader_ends_reconnection(serve):
    url = serve("tcp", encode_stream(range(10)))
    threads = set(threading.enumerate())
    with closing(live.read_live_frames(url, float("inf"))) as frames:
        wait_until(lambda: next(frames).frame_index == 9)
    wait_until(lambda: set(threading.enumerate()) <= threads)


def test_negative_reconnection_timeout_is_rejected():
    with pytest.raises(CocolotError, match="timeout"):
        next(live.read_live_frames("a.mkv", -1))


@pytest.mark.parametrize("option", ["--drop", "--no-drop"])
def test_networks_are_loaded_before_a_stream_is_opened(serve, monkeypatch, option):
    constructed_classes = []
    for spied_class in (Tracker, Source):

        def record_construction(instance, *arguments, construct=spied_class.__init__, **options):
            constructed_classes.append(type(instance))
            construct(instance, *arguments, **options)

        monkeypatch.setattr(spied_class, "__init__", record_construction)
    assert run_track(serve("tcp", encode_stream(range(10))), *DEFAULT_ARGUMENTS, option, "--end", 3) == 0
    assert constructed_classes[0] is Tracker and Source in constructed_classes


def test_stream_names():
    os.mkfifo("pipe")
    assert all(map(is_stream_name, ["-", "camera:0", "rtsp://camera.test/live", "pipe"]))
    assert not any(map(is_stream_name, ["a.mkv", "frames", "missing.mp4", ""]))


def test_dropping_frames_keeps_the_numbers_and_every_start(all_frames_read, monkeypatch, capfd):
    monkeypatch.setattr(command, "REQUIRED_FRAME_COUNT", 1)
    monkeypatch.setattr(command, "check_annotations", lambda *_: all_frames_read.wait(60))
    assert run_track("a.mkv", *DEFAULT_ARGUMENTS, "--box", f"{format_box(get_true_box(4, 1))}@4", "--drop") == 0
    assert "from 0 to 9 are written to t.csv. Frames tracked: 3; dropped: 7." in capfd.readouterr().err
    assert [row[:2] for row in read_track_rows(OUT)] == [["0", "1"], ["4", "1"], ["4", "2"], ["9", "1"], ["9", "2"]]


def test_every_frame_has_a_row_while_the_worker_initializes(all_frames_read, monkeypatch):
    gate, init, save_targets = threading.Event(), Tracker.init, command.ForwardPass.save_targets
    monkeypatch.setattr(Tracker, "init", lambda *args, **options: gate.wait(60) and init(*args, **options))
    monkeypatch.setattr(command.ForwardPass, "save_targets", lambda forward: gate.set() or save_targets(forward))
    images, boxes = drifting(10)
    options = "--box", format_box(boxes[0]), "--drop", "--out", OUT, "--log", "t.jsonl", "--save-targets", "targets"
    assert run_track(save_video(Path("b.mkv"), images), *HOTSPOT, *options) == 0
    np.testing.assert_allclose(np.array(read_track_rows(OUT), float)[:, 2:6], boxes, atol=2)
    assert json.loads(Path("t.jsonl").read_text().splitlines()[-1])["correction"] is None
    assert Path("targets/1.safetensors").exists()


@pytest.mark.parametrize(("source", "frame_rate"), [("a.mkv", 25), ("frames", 30)])
def test_reader_yields_the_first_frame_and_then_the_newest(all_frames_read, source, frame_rate):
    frames = live.read_live_frames(source)
    first_frame = next(frames)
    assert all_frames_read.wait(60)
    assert [frame[:2] for frame in (first_frame, *frames)] == [(0, 0), (9, pytest.approx(9 / frame_rate))]
    np.testing.assert_array_equal(first_frame.image, render_scenes(1)[0])


def test_recording_plays_at_its_own_rate(monkeypatch):
    source, delays = Source("a.mkv"), []
    monkeypatch.setattr(live, "time", SimpleNamespace(monotonic=lambda: 100.0))
    monkeypatch.setattr(source.interrupted, "wait", delays.append)
    assert len(list(live.read_newest_frames(source, source.read_frames(5), lambda _: True))) == 5
    assert delays == pytest.approx([0, 0.04, 0.08, 0.12, 0.16], abs=1e-6)

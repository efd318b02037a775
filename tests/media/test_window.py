"""The window, on a virtual screen, with a real mouse and keyboard."""

import shutil
import subprocess

import cv2
import pytest

from media_clips import BOX, HOTSPOT, launch_track, read_track_rows, render_scenes, run_track, save_video, wait_until

pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs the packages xvfb and xdotool"
)


@pytest.fixture(scope="module")
def display():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture(autouse=True)
def screen(display, monkeypatch, tmp_path):
    monkeypatch.setenv("DISPLAY", display)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.chdir(tmp_path)


def run_xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True).stdout.split()


def focus_window(title):
    window_id = wait_until(lambda: run_xdotool("search", "--onlyvisible", "--name", title))[0]
    run_xdotool("sleep", 0.5, "windowfocus", "--sync", window_id, "mousemove", "--window", window_id, 5, 5)
    return window_id


def drag_mouse(window_id, *corners):
    for corner, button in zip(corners, ["mousedown", "mouseup"], strict=True):
        run_xdotool("mousemove", "--window", window_id, *corner, "sleep", 0.1, button, 1, "sleep", 0.3)


def test_drawn_boxes_are_tracked_in_the_frame_s_own_pixels(tmp_path):
    large = [cv2.resize(image, (1920, 1440), interpolation=cv2.INTER_NEAREST) for image in render_scenes(2)]
    save_video(tmp_path / "a.avi", large, "mpeg4")
    with launch_track("a.avi", *HOTSPOT, "--out", "t.csv") as process:
        try:
            window_id = focus_window("drag a box")
            drag_mouse(window_id, (75, 150), (165, 240))
            drag_mouse(window_id, (300, 300), (400, 400))
            run_xdotool("key", "BackSpace", "sleep", 0.5)
            drag_mouse(window_id, (870, 585), (780, 495))
            run_xdotool("key", "Return")
            errors = process.communicate(timeout=120)[1].decode()
        finally:
            process.kill()
    assert process.returncode == 0 and "--box 150,300,180,180 --box 1560,990,180,180" in errors
    rows = read_track_rows(tmp_path / "t.csv")
    assert [row[:2] for row in rows] == [["0", "1"], ["0", "2"], ["1", "1"], ["1", "2"]]
    assert [float(row[2]) for row in rows] == pytest.approx([150, 1560, 180, 1530], abs=6)


def test_giving_up_on_drawing_makes_no_file(tmp_path):
    save_video(tmp_path / "a.mp4", render_scenes(2))
    with launch_track("a.mp4", *HOTSPOT, "--out", "t.csv") as process:
        focus_window("drag a box")
        run_xdotool("key", "Escape")
        assert b"No box was drawn" in process.communicate(timeout=120)[1]
    assert process.returncode == 1 and not (tmp_path / "t.csv").exists()


def test_escape_in_the_live_window_ends_an_endless_source(tmp_path):
    data = save_video(tmp_path / "a.h264", render_scenes(90)).read_bytes()
    with launch_track(
        "-", *HOTSPOT, "--box", BOX, "--show", "--out", "t.csv", stdin=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(data * 3)
        focus_window("Esc stops")
        run_xdotool("key", "Escape")
        wait_until(lambda: not run_xdotool("search", "--name", "Esc stops"))
        with pytest.raises(BrokenPipeError):
            for _ in range(1000):
                process.stdin.write(data)
        assert process.wait(120) == 0 and b"Traceback" not in process.stderr.read()
    assert read_track_rows(tmp_path / "t.csv")


def test_a_window_that_cannot_open_is_an_error_and_not_a_crash(tmp_path, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "missing")
    assert "No window can be opened" in run_track(
        save_video(tmp_path / "a.mp4", render_scenes(2)), *HOTSPOT, "--out", "t.csv"
    )
    assert not (tmp_path / "t.csv").exists()

"""The server's guards and its answers to bad requests, over HTTP to a server that the tests start."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
import requests

from cocolot.review.command import get_default_track_path
from edited_tracks import write_drifting_track
from media_clips import HOTSPOT, render_scenes, run_command, save_video, wait_until
from review_page import launch_review


class Client(requests.Session):
    def __init__(self, process, url, directory):
        super().__init__()
        self.process, self.url, self.directory, self.trust_env = process, url, directory, False
        self.origin = self.headers["Origin"] = f"http://{urlsplit(url).netloc}"

    def get_state(self):
        return self.get(self.url + "api/state").json()

    def send_edit(self, headers=None, **edit):
        state = self.get_state()
        body = {"version": state["version"], "target_id": state["targets"][0]["id"], **edit}
        return self.post(self.url + "api/edit", json.dumps(body), headers=headers)

    def read_files(self):
        return {path: path.read_bytes() for path in self.directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("server")
    video = save_video(directory / "video.mp4", render_scenes(20))
    write_drifting_track(directory / "track.csv", 20, range(5, 9))
    with (
        launch_review(video, "--track", directory / "track.csv", *HOTSPOT) as (process, url),
        Client(process, url, directory) as client,
    ):
        wait_until(lambda: not client.get_state()["is_loading"])
        yield client


def test_it_listens_on_loopback_only(client):
    connections = psutil.Process(client.process.pid).net_connections()
    assert {item.laddr.ip for item in connections if item.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize("path", ["", "api/state", "frames/0", "main.js"])
def test_every_path_needs_the_token_the_host_and_the_origin(client, path):
    assert client.get(client.url + path).status_code == 200
    for root in (f"{client.origin}/", f"{client.url[:-2]}/", f"{client.url[:-1]}x/", f"{client.origin}/é/"):
        assert client.get(root + path).status_code == 403
    for host in ("example.invalid", "localhost.example.invalid", "example.invalid@localhost", "["):
        assert client.get(client.url + path, headers={"Host": host, "Origin": None}).status_code == 403
    assert client.get(client.url + path, headers={"Origin": "http://example.invalid"}).status_code == 403


def test_a_tunnel_may_use_another_port(client):
    response = client.get(client.url[:-1], headers={"Host": "localhost:9", "Origin": "http://localhost:9"})
    assert response.url == client.url and "default-src 'self'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("origin", [None, "null", "http://127.0.0.1:9"])
def test_an_edit_needs_the_pages_origin(client, origin):
    assert client.send_edit({"Origin": origin}, action="delete").status_code == 403
    assert client.get_state()["targets"]


@pytest.mark.parametrize(
    "path",
    [
        "track.csv",
        "..%2Fserver.py",
        "frames/..%2F..%2Fvideo.mp4",
        "frames/20",
        "frames/-1",
        "previews/0",
        "api/state?since=x",
    ],
)
def test_nothing_else_is_served(client, path):
    assert client.get(client.url + path).status_code in (400, 404)


@pytest.mark.parametrize(
    ("edit", "status", "message"),
    [
        ({"action": "delete", "version": -1}, 409, "another tab"),
        ({"action": "delete", "target_id": 0}, 400, "no target with the id 0"),
        ({"action": "explode"}, 400, "'explode'"),
        ({"action": "delete", "path": "other.csv"}, 400, "path: Extra inputs"),
        ({"action": "box", "frame_index": 20, "box": [1, 1, 5, 5]}, 400, "from 0 to 19, got 20"),
        ({"action": "box", "frame_index": -1, "box": [1, 1, 5, 5]}, 400, "from 0 to 19, got -1"),
        ({"action": "box", "frame_index": "1", "box": [1, 1, 5, 5]}, 400, "frame_index: Input should be"),
        ({"action": "box", "frame_index": 1, "box": [1, 1, 0, 5]}, 400, "is empty"),
        ({"action": "box", "frame_index": 1, "box": [500, 1, 5, 5]}, 400, "outside the 128x96 frame"),
        ({"action": "box", "frame_index": 1, "box": [float("nan"), 1, 5, 5]}, 400, "finite"),
        ({"action": "absent", "first_index": 5, "last_index": 4}, 400, "before the first"),
        ({"action": "extend", "direction": 1}, 400, "already tracked"),
        ({"action": "rename", "name": "a\nb", "class_name": ""}, 400, "not plain text"),
        ({"action": "rename", "name": "a" * 100_000, "class_name": ""}, 413, "Too Large"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(client, edit, status, message):
    files, version = client.read_files(), client.get_state()["version"]
    response = client.send_edit(**edit)
    assert response.status_code == status and message in response.text, response.text
    assert (client.read_files(), client.get_state()["version"]) == (files, version)


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("edit", "{", "Invalid JSON"),
        ("export", '{"format": "../x"}', "format must be one of"),
        ("segment", '{"frame_index": 0, "points": [[500, 1]]}', "outside the 128x96 frame"),
        ("segment", '{"frame_index": 0, "points": [[15, 25]]}', "Drag a box instead"),
    ],
)
def test_other_bad_requests(client, path, body, message):
    response = client.post(f"{client.url}api/{path}", body)
    assert response.status_code == 400 and message in response.text


def test_a_second_server_is_refused(client):
    result = run_command("review", client.directory / "video.mp4", "--track", client.directory / "track.csv")
    assert "is open in another `cocolot review`" in result


def test_each_export_is_that_of_the_command_and_replaces_nothing(client):
    def export_track(format_name):
        assert client.post(client.url + "api/export", json={"format": format_name}).ok
        job = wait_until(lambda: (job := client.get_state()["export"])["status"] != "running" and job)
        assert job["status"] == "done", job
        return Path(job["path"])

    def read_output(path):
        return {item.relative_to(path): item.read_bytes() for item in (path, *path.rglob("*")) if item.is_file()}

    inputs = client.directory / "track.csv", "--video", client.directory / "video.mp4"
    for format_name in ("coco", "yolo", "cvat", "label-studio", "mot", "vot", "trajectory"):
        path = export_track(format_name)
        assert run_command("export", *inputs, "--format", format_name, "--out", path.name) == 0
        assert read_output(path) == read_output(Path(path.name)) != {}
    names = [export_track(name).name for name in ("cvat", "overlay", "blur")]
    assert names == ["track-cvat-2.xml", "track-overlay.mp4", "track-blur.mp4"]


def test_tracking_resumes_after_the_trackers_process_has_died(client):
    (worker,) = (item for item in psutil.Process(client.process.pid).children() if "spawn_main" in str(item.cmdline()))
    worker.kill()
    assert client.send_edit(action="box", frame_index=6, box=[22, 20, 12, 12]).ok
    assert "process died" in wait_until(lambda: client.get_state()["error"])
    assert client.post(client.url + "api/resume").ok
    state = wait_until(lambda: not (state := client.get_state())["passes"] and state)
    assert not state["error"] and max(state["targets"][0]["values"][1::7]) < 22


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mp4"], "no file or directory named 'missing.mp4'"),
        (["video.mp4", "--track", "video.mp4"], "ends in .csv"),
        (["video.mp4", "--track", "notes.csv"], "frame,x,y,w,h"),
        (["video.mp4", "--tracker", "Unknown"], "Unknown"),
    ],
)
def test_bad_arguments_leave_no_file(arguments, message):
    save_video(Path("video.mp4"), render_scenes(2))
    Path("notes.csv").write_text("a,b\n1,2\n")
    assert message in run_command("review", *arguments)
    assert sorted(path.name for path in Path().glob("[!.]*")) == ["notes.csv", "video.mp4"]


def test_the_browser_gets_a_single_use_address_and_ctrl_c_stops_quietly():
    video = save_video(Path("video.mp4"), render_scenes(2))
    environment = os.environ | {"BROWSER": "echo", "DISPLAY": "unused"}
    options = {"env": environment, "stderr": subprocess.PIPE, "start_new_session": True}
    with (
        launch_review(video, "--browser", *HOTSPOT, **options) as (process, url),
        Client(process, url, Path()) as client,
    ):
        launch_url = process.stdout.readline().strip()
        assert launch_url.startswith(f"{client.origin}/") and launch_url != url
        assert client.get(launch_url).url == url
        assert client.get(launch_url).status_code == 403
        wait_until(lambda: not client.get_state()["is_loading"])
        os.killpg(process.pid, signal.SIGINT)
        assert len(process.communicate()[1].splitlines()) == 2 and process.returncode == 0
    assert [path.name for path in Path().glob("[!.]*")] == ["video.mp4"]


def test_a_port_in_use_is_named():
    video = save_video(Path("video.mp4"), render_scenes(2))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "already in use" in run_command("review", video, "--port", listener.getsockname()[1])


def test_the_default_track_is_beside_the_video():
    assert get_default_track_path(Path("clips/a.mp4")) == Path("clips/a.mp4.csv")
    assert get_default_track_path(Path()) == Path(f"{Path.cwd()}.csv")

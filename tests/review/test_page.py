"""The page in Chromium, against the real command."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from edited_tracks import write_drifting_track
from labelling_parts import write_masking_preset
from media_clips import HEIGHT, HOTSPOT, WIDTH, assert_true_boxes, get_true_box, render_scenes, save_video, wait_until
from review_page import ReviewPage, launch_browser, launch_review

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
FRAME_COUNT, MARKUP = 40, "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    pages = []

    def open_page(url, held_pattern=None):
        pages.append((ReviewPage(browser, url, (WIDTH, HEIGHT), held_pattern=held_pattern), url))
        return pages[-1][0]

    yield open_page
    for page, url in pages:
        page.page.close()
        assert not page.errors
        assert all(request_url.startswith(url) for request_url in page.request_urls)


@pytest.fixture
def launch_server():
    save_video(Path("video.mp4"), render_scenes(FRAME_COUNT), encoder_settings={"gop_size": 12})
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

    def launch_server(member="MaskingHotSpot"):
        return launch_review("video.mp4", "--track", "track.csv", *write_masking_preset(member), env=environment)

    return launch_server


def read_rows(name):
    return [row for row in csv.reader(Path("track.csv").read_text().splitlines()) if row[1] == name]


def test_from_an_empty_start_to_an_export(launch_server, open_page):
    Path("frame-limit").write_text("15")
    with launch_server("GatedHotSpot") as (process, url):
        page = open_page(url)
        expect(page["#introduction"]).to_be_visible()
        expect(page["#export"]).to_be_disabled()
        page.click_point(60, 50)
        expect(page["#message"]).to_contain_text("No object was found")

        # The tracker waits before frame 16, so the correction on frame 5 is still pending at the kill.
        page.click_point(16, 26)
        expect(page["#activity-text"]).to_have_text("Tracking target 1: frame 15")
        page.press_keys("w")
        page.wait_for_frame(15)
        page["#stop"].click()
        expect(page["#activity-text"]).to_have_text("Tracking stopped at frame 15")
        page.enter_text("#target-name", MARKUP)
        page.enter_text("#target-class", "square")
        page.wait_for_edit(f"rename {MARKUP}")
        page.seek_frame(5)
        page.drag_box(*get_true_box(5, 1))
        expect(page[".result"]).to_have_text("your box")
        page.page.wait_for_url("**#frame=5")

        page.page.reload()
        page.wait_for_frame(5)
        expect(page[".name"]).to_have_text(MARKUP)
        expect(page[".result"]).to_have_text("your box")
        expect(page["img"]).to_have_count(1)

        children = psutil.Process(process.pid).children()
        process.kill()
        expect(page["#offline-dialog"]).to_be_visible()
        wait_until(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))
    rows = read_rows(MARKUP)
    assert_true_boxes([row for row in rows if row[10] == "manual"][1:], [5], target=1)
    assert [(row[0], row[11]) for row in rows if row[11]] == [("5", "both"), ("15", "forward")]

    with launch_server() as (_, url):
        page = open_page(url)
        page.seek_frame(5)
        expect(page[".result"]).to_have_text("your box")
        page.drag_box(*get_true_box(5))
        page.wait_for_edit("box on frame 5")
        page.press_keys("t")
        page.drag_box(*get_true_box(5, 1))
        page.wait_for_edit("add target 1")
        page["#extend-backward"].click()
        page.wait_for_edit("track backward")
        page.press_keys("s", "e")
        expect(page["#activity-text"]).to_be_empty()
        page["#export-start"].click()
        expect(page["#export-status"]).to_contain_text(str(Path("track-coco").absolute()))
        expect(page["#export-status"]).to_have_attribute("data-status", "done")
    assert_true_boxes(read_rows(MARKUP), range(FRAME_COUNT))
    assert_true_boxes(read_rows("target 1"), range(FRAME_COUNT), target=1)
    labels = json.loads(Path("track-coco/annotations.json").read_text())
    assert [category["name"] for category in labels["categories"]] == ["object", "square"]
    assert len(labels["annotations"]) == 2 * FRAME_COUNT == 2 * len(list(Path("track-coco/images").iterdir()))


def test_checking_and_correcting_a_saved_track(launch_server, open_page):
    write_drifting_track("track.csv", FRAME_COUNT, [*range(5, 8), *range(18, 21), *range(33, 36)])
    with launch_server() as (_, url):
        page = open_page(url)
        expect(page["#segment-count"]).to_have_text("3")
        for key, frame_index in (
            ("End", 39),
            ("Shift+ArrowLeft", 29),
            ("ArrowRight", 30),
            ("n", 33),
            ("n", 5),
            ("p", 33),
        ):
            page.press_keys(key)
            page.wait_for_frame(frame_index)
        expect(page["#range-label"]).to_contain_text("33\N{EN DASH}35")
        page.press_keys("ArrowLeft")
        expect(page["#range-label"]).to_have_text("Frame 32:")
        page.press_keys("ArrowRight", "a")
        expect(page["#segment-count"]).to_have_text("2")

        # A click on the object replaces a box that has drifted.
        page.press_keys("n")
        page.wait_for_frame(5)
        page.click_point(26, 26)
        page.wait_for_edit("box on frame 5")
        assert_true_boxes(read_rows("it")[:18], range(18))

        # Shift-click adds a point to the click.
        page.page.keyboard.down("Shift")
        page.click_point(100, 72)
        wait_until(lambda: float(read_rows("it")[5][4]) > 80)
        page.page.keyboard.up("Shift")
        expect(page["#frame-status"]).to_be_hidden()
        page.press_keys("Control+z")
        expect(page["#redo"]).to_be_enabled()
        page.wait_until_idle()
        assert_true_boxes(read_rows("it")[:18], range(18))

        # The bottom right corner is dragged, and then the whole box.
        page.seek_frame(0)
        page.drag_pointer(page.project_point(22, 32), page.project_point(26, 34))
        page.wait_for_edit("box on frame 0")
        page.drag_pointer(page.project_point(16, 26), page.project_point(14, 25))
        wait_until(lambda: [float(cell) for cell in read_rows("it")[0][2:6]] == pytest.approx([8, 19, 16, 14], abs=0.3))

        bounds = page["#ruler"].bounding_box()
        start, end = ((bounds["x"] + bounds["width"] * index / FRAME_COUNT, bounds["y"] + 9) for index in (36.5, 39.5))
        page.page.keyboard.down("Shift")
        page.drag_pointer(start, end)
        page.page.keyboard.up("Shift")
        page.press_keys("x")
        page.wait_for_edit("absent on frames 36 to 39")
        assert [row[7] for row in read_rows("it")[35:]] == ["1", "0", "0", "0", "0"]

        page.press_keys("Home", "z")
        expect(page["#viewer"]).to_have_attribute("data-zoom", re.compile(r"^2\."))
        page.press_keys("0", "Space")
        expect(page["#viewer"]).to_have_attribute("data-zoom", "1")
        page.wait_for_frame(FRAME_COUNT - 1)
        expect(page["#play-label"]).to_have_text("Play")

        # The second tab's edit is made for a state that it has not seen.
        second_page = open_page(url, held_pattern="**/api/edit")
        second_page.press_keys("Delete")
        second_page.wait_for_request()
        page.enter_text("#target-name", "car")
        page.wait_for_edit("rename it")
        second_page.release_request()
        expect(second_page["#message"]).to_contain_text("another tab")
        expect(second_page[".name"]).to_have_text("car")

        rows = read_rows("car")
        page.press_keys("Delete")
        expect(page["#introduction"]).to_be_visible()
        assert not read_rows("car")
        page["#undo"].click()
        expect(page[".result"]).to_have_text("absent")
        assert read_rows("car") == rows


def test_a_range_selected_while_a_box_is_saved_stays_selected(launch_server, open_page):
    write_drifting_track("track.csv", FRAME_COUNT, [])
    with launch_server() as (_, url):
        page = open_page(url, held_pattern="**/api/edit")
        page.drag_pointer(page.project_point(22, 32), page.project_point(26, 34))
        page.press_keys("i", "End", "o")
        page.release_request()
        page.wait_for_edit("box on frame 0")
        expect(page["#range-label"]).to_have_text("Frames 0\N{EN DASH}39:")


def test_a_jump_shows_the_preview_until_the_frame_is_decoded(open_page):
    images = [np.full((360, 640, 3), frame_index, np.uint8) for frame_index in range(140)]
    save_video(Path("video.mp4"), images, encoder_settings={"options": {"preset": "ultrafast", "qp": "0"}})
    with launch_review("video.mp4", *HOTSPOT) as (_, url):
        page = open_page(url, held_pattern="**/frames/120")
        expect(page["#activity-text"]).to_be_empty()
        page.seek_frame(120)
        expect(page["#frame-status"]).to_contain_text("full resolution")
        read_pixel = "canvas => canvas.getContext('2d').getImageData(500, 300, 1, 1).data[0]"
        assert page["#viewer"].evaluate(read_pixel) == pytest.approx(120, abs=2)
        page.release_request()
        expect(page["#viewer"]).to_have_attribute("data-is-preview", "false")
        page.press_keys("Space")
        page.wait_for_frame(139)
        expect(page["#viewer"]).to_have_attribute("data-is-preview", "false")
        assert page["#viewer"].evaluate(read_pixel) == pytest.approx(139, abs=2)

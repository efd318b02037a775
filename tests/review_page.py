"""Starts `cocolot review`, and drives its page in the system's Chromium."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from media_clips import wait_until


@contextmanager
def launch_review(*arguments, python=sys.executable, **options):
    """Yield the server's process and the address that it printed."""
    command = [python, "-m", "cocolot", "review", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), url
            yield process, url
        finally:
            process.terminate()


@contextmanager
def launch_browser():
    expect.set_options(timeout=120_000)
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-gpu"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class ReviewPage:
    """`errors` collects uncaught exceptions and violations of the page's content security policy.

    Requests that match `held_pattern` wait for `release_request`.
    """

    def __init__(self, browser, url, frame_size, viewport=(1366, 768), held_pattern=None):
        self.page = browser.new_page(viewport={"width": viewport[0], "height": viewport[1]})
        self.frame_size, self.errors, self.request_urls = frame_size, [], []
        self.page.set_default_timeout(120_000)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda message: "Policy" in message.text and self.errors.append(message.text))
        self.page.on("request", lambda request: self.request_urls.append(request.url))
        self.held_routes = []
        # A route that is added to a loaded page can miss the next request.
        if held_pattern:
            self.page.route(held_pattern, lambda route: self.held_routes.append(route))
        self.page.goto(url)
        self.wait_for_frame(0)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def wait_for_frame(self, frame_index):
        expect(self["#viewer"]).to_have_attribute("data-frame-index", str(frame_index))

    def seek_frame(self, frame_index):
        self.enter_text("#frame-index", str(frame_index))
        self.wait_for_frame(frame_index)

    def enter_text(self, selector, text):
        self[selector].fill(text)
        self[selector].press("Enter")

    def wait_for_edit(self, description):
        """Wait until the edit that ends in `description` is saved, and the tracking that it started has ended."""
        expect(self[f"#undo[title$='{description}']"]).to_be_enabled()
        self.wait_until_idle()

    def wait_until_idle(self):
        expect(self["#save-status"]).to_have_attribute("aria-busy", "false")
        expect(self["#stop"]).to_be_hidden()

    def wait_for_request(self):
        # Playwright calls a route's handler only during another call.
        wait_until(lambda: self.page.title() and self.held_routes)

    def release_request(self):
        self.wait_for_request()
        self.held_routes.pop(0).continue_()

    def project_point(self, x, y):
        """Return where a point of the frame is on the page, while the whole frame is shown."""
        bounds, (width, height) = self["#viewer"].bounding_box(), self.frame_size
        scale_factor = min(bounds["width"] / width, bounds["height"] / height)
        return (
            bounds["x"] + bounds["width"] / 2 + (x - width / 2) * scale_factor,
            bounds["y"] + bounds["height"] / 2 + (y - height / 2) * scale_factor,
        )

    def click_point(self, x, y):
        self.page.mouse.click(*self.project_point(x, y))

    def drag_pointer(self, start, end):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end, steps=3)
        mouse.up()

    def drag_box(self, x, y, w, h):
        self.drag_pointer(self.project_point(x, y), self.project_point(x + w, y + h))

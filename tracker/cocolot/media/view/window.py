"""A window on the user's screen, kept in a process of its own.

PyAV and OpenCV each bring their own X libraries, which can hang a window in a process that has both, and Qt aborts
its process when it cannot reach a screen. In a subprocess, the window also stays responsive while networks load.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress

import cv2

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels

MAX_WINDOW_SIZE = 1280, 720


def has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


class Window:
    """Shows 8-bit RGB images, scaled down to fit a small screen."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cocolot.media.view.screen"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        if self._receive_boxes() is None:
            self.close()
            raise CocolotError(
                "No window can be opened. Check DISPLAY, and that OpenCV is opencv-python and not its headless build; "
                "or give --box, and --overlay in place of --show."
            )

    def request_boxes(self, image: Pixels) -> list[Box]:
        """Return the boxes that the user draws, in the pixels of `image`; none if they cancel."""
        displayed_image = _fit_to_window(image)
        boxes = self._receive_boxes() if self._send_request("draw", displayed_image) else None
        scale_x, scale_y = image.shape[1] / displayed_image.shape[1], image.shape[0] / displayed_image.shape[0]
        return [Box(x * scale_x, y * scale_y, w * scale_x, h * scale_y) for x, y, w, h in boxes or []]

    def show_image(self, image: Pixels) -> bool:
        """Return False once the user has closed the window."""
        return self._send_request("show", _fit_to_window(image))

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # Leaving it closes the pipes and waits.
            pass

    def _send_request(self, request: str, image: Pixels) -> bool:
        assert self._process.stdin
        try:
            pickle.dump((request, cv2.cvtColor(image, cv2.COLOR_RGB2BGR)), self._process.stdin)
            self._process.stdin.flush()
        except OSError:
            return False
        return True

    def _receive_boxes(self) -> list[list[int]] | None:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except EOFError, pickle.UnpicklingError:
            return None


def _fit_to_window(image: Pixels) -> Pixels:
    height, width = image.shape[:2]
    scale_factor = min(MAX_WINDOW_SIZE[0] / width, MAX_WINDOW_SIZE[1] / height, 1.0)
    return cv2.resize(
        image, (max(round(width * scale_factor), 1), max(round(height * scale_factor), 1)), interpolation=cv2.INTER_AREA
    )

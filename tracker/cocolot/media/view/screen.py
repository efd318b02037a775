"""The window's process. It reads requests from standard input, and ends when that or the window is closed."""

import os
import pickle
import sys
import threading
from collections import deque

import cv2

from cocolot.geometry.frame import Pixels

WINDOW_NAME = "CoCoLoT"
TITLES = {
    "draw": "CoCoLoT: drag a box round each target, then Enter. Backspace undoes, Esc quits",
    "show": "CoCoLoT: Esc stops",
}
ACCEPT_KEYS, UNDO_KEYS, QUIT_KEYS = (10, 13, ord(" ")), (8, 127), (27, ord("q"))


class BoxEditor:
    """Boxes dragged with the mouse over an image."""

    def __init__(self, image: Pixels) -> None:
        self._image = image
        self.boxes: list[list[int]] = []
        self._anchor: tuple[int, int] | None = None
        self._dragged_box = [0, 0, 0, 0]

    def handle_mouse_event(self, event: int, x: int, y: int, *_: object) -> None:
        x, y = min(max(x, 0), self._image.shape[1]), min(max(y, 0), self._image.shape[0])
        if event == cv2.EVENT_LBUTTONDOWN:
            self._anchor = x, y
        if self._anchor:
            left, top = self._anchor
            self._dragged_box = [min(left, x), min(top, y), abs(x - left), abs(y - top)]
            if event == cv2.EVENT_LBUTTONUP:
                self._anchor = None
                if min(self._dragged_box[2:]) > 1:  # Anything less was a click.
                    self.boxes.append(self._dragged_box)

    def render_image(self) -> Pixels:
        canvas = self._image.copy()
        for box in self.boxes + [self._dragged_box] * bool(self._anchor):
            cv2.rectangle(canvas, box, (40, 255, 40), 2)
        return canvas


def main() -> None:
    cv2.namedWindow(WINDOW_NAME, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
    requests: deque[tuple[str, Pixels]] = deque(maxlen=1)
    threading.Thread(target=_receive_requests, args=(requests,), daemon=True).start()
    _send_boxes([])
    editor, was_visible = None, False
    while (key := cv2.waitKey(10)) not in QUIT_KEYS:
        # The flag may lag behind the window's opening, and some back ends always give -1.
        visible = cv2.getWindowProperty(WINDOW_NAME, cv2.WND_PROP_VISIBLE)
        if was_visible and visible < 1:
            return
        was_visible = visible >= 1
        if requests:
            request, image = requests.pop()
            cv2.imshow(WINDOW_NAME, image)
            if request == "draw":
                editor = BoxEditor(image)
                cv2.setMouseCallback(WINDOW_NAME, editor.handle_mouse_event)
            cv2.setWindowTitle(WINDOW_NAME, TITLES[request])
        elif editor and key in ACCEPT_KEYS and editor.boxes:
            _send_boxes(editor.boxes)
            editor = None
        elif editor:
            if key in UNDO_KEYS:
                del editor.boxes[-1:]
            cv2.imshow(WINDOW_NAME, editor.render_image())


def _receive_requests(requests: deque[tuple[str, Pixels]]) -> None:
    try:
        while True:
            requests.append(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _send_boxes(boxes: list[list[int]]) -> None:
    pickle.dump(boxes, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
    os._exit(0)  # The receiving thread holds standard input, which an orderly exit would wait for.

"""One run's rows and tracker state in an SQLite file, which keeps memory flat and commits both atomically."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.mask import Mask
from cocolot.media.frame_result import FrameResult
from cocolot.persistence.codec import Arrays
from cocolot.tracker import Result

SCHEMA = """
CREATE TABLE IF NOT EXISTS frames (frame_index INTEGER PRIMARY KEY);
CREATE TABLE IF NOT EXISTS results (frame_index, name, data, mask, PRIMARY KEY (frame_index, name));
CREATE TABLE IF NOT EXISTS state (name, array);
CREATE TEMP TABLE alternatives (frame_index, name, data, mask, PRIMARY KEY (name, frame_index));
"""


class Row(NamedTuple):
    result: Result
    predicted_iou: float
    explanation: dict[str, Any] | None


class TrackStore:
    """Without a `path`, the file is temporary. Masks are stored only with `keep_masks`."""

    def __init__(self, path: Path | None, keep_masks: bool) -> None:
        self._connection = sqlite3.connect(path or "", autocommit=False)
        self._keep_masks = keep_masks
        self._connection.executescript(SCHEMA)

    def close(self) -> None:
        """Discards what was written since the last `commit_state`."""
        self._connection.close()

    def write_frame(self, frame_result: FrameResult) -> None:
        self._connection.execute("INSERT INTO frames VALUES (?)", [frame_result.frame_index])
        for name in frame_result.results:
            self.write_row(frame_result, name)

    def write_row(self, frame_result: FrameResult, name: str, is_alternative: bool = False) -> None:
        """An alternative is a backward result that may replace the frame's forward one."""
        result, window, png = frame_result.results[name], None, None
        if self._keep_masks and (crop := result.crop_mask()):
            x, y, pixels = crop
            window, png = (x, y, *pixels.shape[::-1]), cv2.imencode(".png", pixels.view(np.uint8))[1].tobytes()
        values = [result.box, result.confidence, result.visible, window, frame_result.image.shape[1::-1]]
        data = json.dumps([values, frame_result.predicted_ious.get(name, 1.0), frame_result.explanations.get(name)])
        self._connection.execute(
            f"INSERT INTO {'alternatives' if is_alternative else 'results'} VALUES (?, ?, ?, ?)",
            [frame_result.frame_index, name, data, png],
        )

    def select_backward_rows(self, name: str, frame_indices: Iterable[int]) -> None:
        """Replace a target's rows on `frame_indices` by their alternatives, and discard its other alternatives."""
        self._connection.executemany(
            "REPLACE INTO results SELECT * FROM alternatives WHERE name = ? AND frame_index = ?",
            ((name, frame_index) for frame_index in frame_indices),
        )
        self._connection.execute("DELETE FROM alternatives WHERE name = ?", [name])

    def read_row(self, frame_index: int, name: str) -> Row | None:
        query = "SELECT data, mask FROM results WHERE frame_index = ? AND name = ?"
        record = self._connection.execute(query, [frame_index, name]).fetchone()
        return _decode_row(*record) if record else None

    def read_frames(self, first_index: int, last_index: int) -> Iterator[tuple[int, dict[str, Row]]]:
        """Yield each stored frame from `first_index` to `last_index`, with its rows by name."""
        frame_query = "SELECT frame_index FROM frames WHERE frame_index BETWEEN ? AND ? ORDER BY frame_index"
        for (frame_index,) in self._connection.execute(frame_query, [first_index, last_index]):
            records = self._connection.execute(
                "SELECT name, data, mask FROM results WHERE frame_index = ?", [frame_index]
            )
            yield frame_index, {name: _decode_row(data, png) for name, data, png in records}

    def commit_state(self, arrays: Arrays) -> None:
        self._connection.execute("DELETE FROM state")
        records = ((name, save({name: array})) for name, array in arrays.items())
        self._connection.executemany("INSERT INTO state VALUES (?, ?)", records)
        self._connection.commit()

    def read_state(self) -> Arrays:
        return {name: load(data)[name] for name, data in self._connection.execute("SELECT name, array FROM state")}


@contextmanager
def name_store_errors(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, SafetensorError) as error:
        name = f"The checkpoint {path}" if path else "The temporary file of rows"
        raise CocolotError(
            f"{name} cannot be used: {error}. If the disk has space and no other run is active, start again with "
            "--overwrite and without --resume."
        ) from None


def _decode_row(data: str, png: bytes | None) -> Row:
    (box, confidence, visible, window, size), predicted_iou, explanation = json.loads(data)
    mask = None
    if png:
        pixels = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
        mask = Mask(np.where(np.asarray(pixels), 1, -1).astype(np.float32), Box(*window))
    return Row(Result(Box(*box), confidence, visible, mask, tuple(size)), predicted_iou, explanation)

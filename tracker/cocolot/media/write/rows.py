"""Tracks as text: CSV, the MOTChallenge format and the log of decisions."""

import csv
import io
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO

from cocolot.media.frame_result import FrameResult
from cocolot.media.read.table import TRACK_COLUMNS
from cocolot.media.write.spreadsheet import escape_formula
from cocolot.media.write.writer import Writer
from cocolot.tracker import Result

CSV_HEADER = ",".join([*TRACK_COLUMNS, "time"]) + "\n"


class RowWriter(Writer):
    """Writes each frame's rows at once and unbuffered. A file never ends in part of a frame, even on a full disk."""

    def __init__(self, file: BinaryIO, format_rows: Callable[[FrameResult], str], header: str = "") -> None:
        self._file, self._format_rows, self._header = file, format_rows, header

    def write_frame(self, frame_result: FrameResult) -> None:
        data = (self._header + self._format_rows(frame_result)).encode()
        self._header, byte_count = "", 0
        try:
            while byte_count < len(data):
                byte_count += os.write(self._file.fileno(), data[byte_count:])
        except OSError:
            if byte_count:
                with suppress(OSError):  # Pipes and devices cannot be truncated.
                    self._file.truncate(self._file.tell() - byte_count)
            raise
        self.last_saved_index = frame_result.frame_index


def format_csv_rows(frame_result: FrameResult) -> str:
    text = io.StringIO()
    time_text = "" if frame_result.time is None else f"{frame_result.time:.6f}".rstrip("0").rstrip(".")
    csv.writer(text, lineterminator="\n").writerows(
        (frame_result.frame_index, escape_formula(name), *_format_numbers(result), int(result.visible), time_text)
        for name, result in frame_result.results.items()
    )
    return text.getvalue()


def assign_mot_ids(names: Sequence[str]) -> dict[str, int]:
    """Return the names themselves if all are distinct integers, else the targets' positions from 1."""
    ids = {name: int(name) for name in names if name.isdecimal()}
    return ids if len(set(ids.values())) == len(names) else {name: index for index, name in enumerate(names, 1)}


def format_mot_rows(ids: dict[str, int], frame_result: FrameResult) -> str:
    """The format counts frames from 1, and has no row for a target that is absent."""
    return "".join(
        f"{frame_result.frame_index + 1},{ids[name]},{','.join(_format_numbers(result))},-1,-1,-1\n"
        for name, result in frame_result.results.items()
        if result.visible
    )


def format_log_rows(frame_result: FrameResult) -> str:
    """A frame with a prompt, or one that is marked absent, has no evidence."""
    lines = []
    for name, result in frame_result.results.items():
        initial = {
            "evidence": [],
            "decision": {"box": result.box, "confidence": result.confidence, "visible": result.visible},
        }
        entry = {"frame": frame_result.frame_index, "target": name, **frame_result.explanations.get(name, initial)}
        lines.append(json.dumps(entry, ensure_ascii=False) + "\n")
    return "".join(lines)


def _format_numbers(result: Result) -> list[str]:
    return [f"{value:.4f}".rstrip("0").rstrip(".") for value in (*result.box, result.confidence)]

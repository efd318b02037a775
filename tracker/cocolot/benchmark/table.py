"""The benchmark's results as Markdown and as plain data."""

import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cocolot.benchmark.peers import STOCK
from cocolot.benchmark.suite import Row
from cocolot.runs.text_tables import format_markdown_table
from cocolot.runtime.settings import Runtime

COLUMNS = {
    "tracker": ("Tracker", ""),
    "size": ("Size", ""),
    "interface": ("Through", ""),
    "frames": ("Frames", "d"),
    "mean_ms": ("Mean ms", ".1f"),
    "p99_ms": ("99% ms", ".0f"),
    "times_stock": ("Times stock", ".0f"),
    "cpu_ms": ("CPU ms, decoding aside", ".1f"),
    "cpu_times_api": ("CPU over API's", ".2f"),
    "every_part_ms": ("Every part ms", ".0f"),
    "searching_ms": ("Searching ms", ".0f"),
    "decoding_ms": ("Decoding ms", ".1f"),
    "init_s": ("Init s", ".2f"),
    "first_result_s": ("First result s", ".1f"),
    "peak_mb": ("Peak MB", ".0f"),
}


def describe_hardware() -> str:
    import torch

    from cocolot.runtime.engine import resolved_precision

    runtime, cpuinfo_path = Runtime.create(), Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo_path.read_text()) if cpuinfo_path.exists() else None
    parts = [named[1] if named else platform.processor(), torch.backends.cpu.get_cpu_capability()]
    if runtime.torch_device.type == "cuda":
        parts.append(torch.cuda.get_device_name(runtime.torch_device))
    return ", ".join([*parts, f"{runtime.threads} threads", resolved_precision(runtime), f"torch {torch.__version__}"])


def summarize_rows(rows: Sequence[Row]) -> list[dict[str, Any]]:
    stock = next((np.mean(row.timing.frames) for row in rows if row.tracker == STOCK), None)
    api_cpu_times = {(row.tracker, row.size): row.timing.cpu_time for row in rows if row.interface == "API"}
    return [
        {
            "tracker": row.tracker,
            "size": row.size,
            "interface": row.interface,
            "frames": len(row.timing.frames),
            "mean_ms": _mean(row.timing.frames, 1000),
            "p99_ms": float(1000 * np.percentile(row.timing.frames, 99)),
            "times_stock": stock and float(stock / np.mean(row.timing.frames)),
            "cpu_ms": 1000 * row.timing.cpu_time / len(row.timing.frames),
            "cpu_times_api": row.timing.cpu_time / api_cpu_times[row.tracker, row.size]
            if row.interface != "API"
            else None,
            "every_part_ms": _mean(row.timing.full, 1000),
            "searching_ms": _mean(row.timing.searching, 1000),
            "decoding_ms": _mean(row.timing.decoding, 1000),
            "init_s": _mean(row.timing.inits, 1),
            "first_result_s": row.timing.start_up + sum(row.timing.inits[:1]),
            "peak_mb": row.timing.peak_memory and row.timing.peak_memory / 1e6,
        }
        for row in rows
    ]


def format_markdown(rows: Sequence[Row]) -> str:
    lines = [[title for title, _ in COLUMNS.values()]]
    for summary in summarize_rows(rows):
        lines.append(["" if summary[key] is None else format(summary[key], spec) for key, (_, spec) in COLUMNS.items()])
    return format_markdown_table(lines)


def _mean(seconds: list[float], unit: int) -> float | None:
    return float(unit * np.mean(seconds)) if seconds else None

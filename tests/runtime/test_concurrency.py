"""Tasks on several cores, and targets that are tracked that way."""

import threading

import pytest

from cocolot import Box, MultiTracker
from cocolot.runtime.concurrency import is_sharing_cores, map_concurrently
from drawn import ground, with_target


def test_tasks_overlap_and_their_values_keep_the_order_of_the_items():
    barrier, thread_count = threading.Barrier(2, timeout=30), threading.active_count()

    def run_task(item):
        is_sharing = is_sharing_cores()
        barrier.wait()
        return item, is_sharing

    assert map_concurrently(run_task, "abcd", 2) == [(item, True) for item in "abcd"]
    assert not is_sharing_cores() and threading.active_count() == thread_count


def test_the_error_of_a_task_is_raised():
    with pytest.raises(ZeroDivisionError):
        map_concurrently(lambda item: 1 / item, [1, 0, 2], 2)


def test_the_thread_count_changes_no_targets_result():
    paths = [[Box(x + 3 * step, y + step, 40, 30) for step in range(6)] for x, y in ((20, 20), (200, 40), (110, 170))]
    frames = [
        with_target(with_target(with_target(ground(), first), second), third)
        for first, second, third in zip(*paths, strict=True)
    ]
    runs = []
    for thread_count in (1, 2):
        tracker = MultiTracker(device="cpu", threads=thread_count)
        for name, path in enumerate(paths):
            tracker.add(name, frames[0], path[0])
        runs.append([list(tracker.update(frame).items()) for frame in frames[1:]])
    assert runs[0] == runs[1]
    assert all(result.box.iou(paths[name][-1]) > 0.7 for name, result in runs[1][-1])

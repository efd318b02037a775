"""The tracker inside a host program, which has its own settings, threads, copies and child processes."""

import copy
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch

from cocolot import MultiTracker, Tracker
from cocolot.runtime.host import isolate_host_settings
from cocolot.runtime.settings import Runtime
from drawn import drifting, follow
from paper_rig import scene, seeded_runtime

FRAMES, BOXES = drifting(4)


def get_host_settings():
    mkldnn = torch.backends.mkldnn
    return (
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.is_autocast_enabled("cpu"),
        torch.is_inference_mode_enabled(),
        torch.get_num_threads(),
        torch.get_rng_state().tolist(),
        (mkldnn.enabled, mkldnn.matmul.fp32_precision, mkldnn.conv.fp32_precision),
        np.geterr(),
    )


@contextmanager
def apply_unusual_settings():
    with ExitStack() as stack:
        torch.set_default_dtype(torch.float64)
        stack.callback(torch.set_default_dtype, torch.float32)
        torch.set_float32_matmul_precision("medium")
        stack.callback(torch.set_float32_matmul_precision, "highest")
        torch.backends.mkldnn.enabled = False
        stack.callback(setattr, torch.backends.mkldnn, "enabled", True)
        with torch.autocast("cpu"), torch.device("meta"), torch.inference_mode(), np.errstate(all="raise"):
            yield


@pytest.mark.parametrize(("preset", "precision"), [("CoCoLoT", "int8"), ("CoCoLoT-filter", "float32")])
def test_the_hosts_settings_change_no_result_and_are_restored(preset, precision):
    with apply_unusual_settings():
        settings = get_host_settings()
        results = follow(Tracker(preset, device="cpu", precision=precision), FRAMES, BOXES[0])
        assert get_host_settings() == settings and torch.get_float32_matmul_precision() == "medium"
    assert results == follow(Tracker(preset, device="cpu", precision=precision), FRAMES, BOXES[0])


def test_an_inherited_float32_precision_is_overridden_and_stays_inherited():
    convolution = torch.backends.mkldnn.conv
    with torch.backends.flags(fp32_precision="bf16"):
        with isolate_host_settings():
            assert convolution.fp32_precision == "ieee"
        assert convolution.fp32_precision == "bf16"
    assert convolution.fp32_precision == "none"


def test_overlapping_threads_restore_the_default_dtype_once():
    has_entered, may_exit, dtypes = threading.Event(), threading.Event(), []

    @isolate_host_settings()
    def record_dtype():
        has_entered.set()
        may_exit.wait()
        dtypes.append(torch.get_default_dtype())

    with apply_unusual_settings():
        with isolate_host_settings():
            (thread := threading.Thread(target=record_dtype)).start()
            has_entered.wait()
        may_exit.set()
        thread.join()
        assert (dtypes, torch.get_default_dtype()) == ([torch.float32], torch.float64)


def copy_through_pickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    ("preset", "precision"), [("CoCoLoT", "int8"), ("CoCoLoT-filter", "float32"), ("SRDCFir", None), ("HotSpot", None)]
)
def test_a_copy_continues_as_its_original_does(preset, precision):
    tracker = Tracker(preset, device="cpu", precision=precision)
    follow(tracker, FRAMES[:2], BOXES[0])
    copies = [copy.deepcopy(tracker), copy_through_pickle(tracker)]
    expected = list(map(tracker.update, FRAMES[2:]))
    assert all(list(map(each.update, FRAMES[2:])) == expected for each in copies)


def test_a_copy_made_in_inference_mode_can_still_learn(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("COCOLOT_CACHE", str(seeded_runtime(tmp_path_factory).cache))
    tracker = Tracker("SuperDiMP", device="cpu")
    tracker.init(*scene(0))
    with apply_unusual_settings():
        duplicate = copy_through_pickle(copy.deepcopy(tracker))
        result = duplicate.update(scene(1)[0])
    assert result == tracker.update(scene(1)[0])
    assert duplicate._members[0]._net is tracker._members[0]._net


def test_a_copy_of_a_multi_tracker_is_independent():
    tracker = MultiTracker("CoCoLoT-filter")
    tracker.add("first", FRAMES[0], BOXES[0])
    copies = [copy.deepcopy(tracker), copy_through_pickle(tracker)]
    expected = tracker.update(FRAMES[1])
    tracker.remove("first")
    assert all(each.update(FRAMES[1]) == expected for each in copies)


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_copies_share_their_networks(precision):
    tracker = Tracker("CoCoLoT-filter", device="cpu", precision=precision)
    assert len(pickle.dumps(tracker)) < 100_000
    for duplicate in (copy.deepcopy(tracker), copy_through_pickle(tracker)):
        assert duplicate._members[0].steps == tracker._members[0].steps


FORK_PROGRAM = """
import os, sys
from cocolot import Tracker
from drawn import drifting, follow

frames, boxes = drifting(3)
trackers = [Tracker("CoCoLoT-filter", device="cpu", precision=name, threads=2) for name in ("int8", "float32")]
for tracker in trackers:
    follow(tracker, frames[:2], boxes[0])
for continues_tracking in (False, True):
    if not (child_id := os.fork()):
        sys.exit(continues_tracking and any(each.update(frames[2]).box.iou(boxes[2]) < 0.7 for each in trackers))
    assert os.waitpid(child_id, 0)[1] == 0
"""


def test_a_forked_child_tracks_and_exits():
    command = [sys.executable, "-c", FORK_PROGRAM]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], process_group=0) as process:
        try:
            assert process.wait(120) == 0
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def test_the_default_thread_count_respects_a_containers_cpu_quota(monkeypatch):
    quota_path, exists, open_file = "/sys/fs/cgroup/cpu.max", os.path.exists, open
    monkeypatch.delenv("COCOLOT_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process_id: set(range(64)))
    assert Runtime.create().threads <= 8
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota_path or exists(path))
    monkeypatch.setattr(
        "builtins.open",
        lambda path, *rest, **options: (
            io.StringIO("250000 100000") if path == quota_path else open_file(path, *rest, **options)
        ),
    )
    assert Runtime.create().threads == 3

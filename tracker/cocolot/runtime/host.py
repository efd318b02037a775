"""Isolates tracking from the host program's torch and NumPy settings, and restores them afterwards."""

import copy
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np


class _ProcessState:
    """Torch's process-wide settings are overridden by the first thread that enters, and restored by the last."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.restore_stack = ExitStack()
        self.active_thread_count = 0
        self.has_used_torch = False
        self.is_forked_after_use = False

    def reset_after_fork(self) -> None:
        self.lock = threading.Lock()
        self.is_forked_after_use = self.has_used_torch
        self.active_thread_count = int(_thread_state.is_isolated)
        if not self.active_thread_count:
            self.restore_stack.close()


class _ThreadState(threading.local):
    is_isolated = False


_process_state, _thread_state = _ProcessState(), _ThreadState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process_state.reset_after_fork)


@contextmanager
def isolate_host_settings() -> Iterator[None]:
    """Run with the default autocast state, dtype, device, float32 precision and NumPy error handling.

    Also a decorator. It does not import torch, and nested uses do nothing.
    """
    if _thread_state.is_isolated:
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(np.errstate(all="warn", under="ignore"))
        if torch := sys.modules.get("torch"):
            stack.enter_context(_share_process_overrides(torch))
            for device_type in ("cpu", "cuda"):
                if torch.is_autocast_enabled(device_type):
                    stack.enter_context(torch.autocast(device_type, enabled=False))
            if torch.get_default_device().type != "cpu":
                stack.enter_context(torch.device("cpu"))
            if _process_state.is_forked_after_use:
                stack.enter_context(override_torch_thread_count(1))
        _thread_state.is_isolated = True
        try:
            yield
        finally:
            _thread_state.is_isolated = False
            _process_state.has_used_torch = "torch" in sys.modules


@contextmanager
def override_torch_thread_count(thread_count: int) -> Iterator[None]:
    """Run torch on `thread_count` threads, or on one after a fork, where OpenMP would wait for the parent's threads."""
    import torch

    previous_count = torch.get_num_threads()
    thread_count = 1 if _process_state.is_forked_after_use else thread_count
    with ExitStack() as stack:
        if previous_count != thread_count:
            torch.set_num_threads(thread_count)
            stack.callback(torch.set_num_threads, previous_count)
        yield


def restore_instance_state(instance: object, state: dict[str, Any]) -> None:
    """A `__setstate__` for a holder of tensors. Those copied in the host's inference mode could not be trained."""
    if (torch := sys.modules.get("torch")) and torch.is_inference_mode_enabled():
        with isolate_host_settings(), torch.inference_mode(False):
            state = copy.deepcopy(state)
    vars(instance).update(state)


@contextmanager
def _share_process_overrides(torch: Any) -> Iterator[None]:
    with _process_state.lock:
        if not _process_state.active_thread_count:
            _override_process_settings(torch, _process_state.restore_stack)
        _process_state.active_thread_count += 1
    try:
        yield
    finally:
        with _process_state.lock:
            _process_state.active_thread_count -= 1
            if not _process_state.active_thread_count:
                _process_state.restore_stack.close()


def _override_process_settings(torch: Any, restore_stack: ExitStack) -> None:
    if (dtype := torch.get_default_dtype()) != torch.float32:
        torch.set_default_dtype(torch.float32)
        restore_stack.callback(torch.set_default_dtype, dtype)
    mkldnn = torch.backends.mkldnn
    if not mkldnn.enabled:
        mkldnn.enabled = True
        restore_stack.callback(setattr, mkldnn, "enabled", False)
    operations = mkldnn.matmul, mkldnn.conv, mkldnn.rnn, torch.backends.cuda.matmul
    reduced_operations = [operation for operation in operations if operation.fp32_precision not in ("none", "ieee")]
    for operation in reduced_operations:
        restore_stack.callback(_restore_fp32_precision, operation, operation.fp32_precision)
    with suppress(RuntimeError):  # This getter raises if the host has used the per-operation settings instead.
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            torch.set_float32_matmul_precision("highest")
            restore_stack.callback(torch.set_float32_matmul_precision, precision)
    for operation in reduced_operations:
        operation.fp32_precision = "ieee"


def _restore_fp32_precision(operation: Any, precision: str) -> None:
    """A precision that was inherited from the backend's setting stays inherited."""
    if operation.fp32_precision != precision:
        operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision

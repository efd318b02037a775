"""Runs compiled networks on the CPU with 8-bit products, through ONNX Runtime."""

import ctypes
import os
import weakref
from functools import cached_property
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor

from cocolot.errors import CocolotError
from cocolot.runtime.concurrency import is_sharing_cores

# The variable has no effect if the host program imported ONNX Runtime before this package.
if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    onnxruntime.disable_telemetry_events()


class Int8Step:
    """One ONNX model as a function of tensors. A forked child creates its own session on first use.

    The sessions give identical results, as threads divide the outputs between them and never a sum.
    """

    def __init__(self, path: Path, thread_count: int) -> None:
        self._path, self._thread_count = path, thread_count
        self._single_threaded_session: onnxruntime.InferenceSession | None = None
        self._input_names = [entry.name for entry in self.session.get_inputs()]
        if thread_count > 1:
            _multithreaded_steps.add(self)

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        return self._create_session(self._thread_count)

    def load_single_threaded_session(self) -> onnxruntime.InferenceSession:
        self._single_threaded_session = self._single_threaded_session or self._create_session(1)
        return self._single_threaded_session

    def _create_session(self, thread_count: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.log_severity_level = 3
        # Each step has its own thread pool, which must not spin while another step runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            # That optimizer moves a max pool into 8 bits, where it takes a fifth of a ResNet's time.
            return onnxruntime.InferenceSession(
                self._path, options, ["CPUExecutionProvider"], disabled_optimizers=["QDQPropagationTransformer"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CocolotError(
                f"ONNX Runtime cannot load {self._path}. Delete the directory {self._path.parent}."
            ) from error

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        feed = {name: x.contiguous().numpy() for name, x in zip(self._input_names, inputs, strict=True)}
        session = self.load_single_threaded_session() if is_sharing_cores() else self.session
        return tuple(map(torch.from_numpy, session.run(None, feed)))


def _leak_inherited_sessions() -> None:
    """A session's destructor joins its threads, which a forked child lacks, so the child must never run it."""
    for step in _multithreaded_steps:
        if session := vars(step).pop("session", None):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


_multithreaded_steps: weakref.WeakSet[Int8Step] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leak_inherited_sessions)

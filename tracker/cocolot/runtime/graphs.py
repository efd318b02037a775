"""CUDA graphs. Launching a small network's kernels one by one takes a GPU longer than running them."""

import threading
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, cast

import torch
from torch import Tensor


def graphed[Function: Callable[..., Any]](function: Function, device: torch.device | None = None) -> Function:
    """On a GPU, replays `function` as one graph for each set of shapes and of other arguments. On a CPU, calls it.

    It must give tensors, change none of its arguments, and never wait for the GPU. Tensors, which may lie in tuples,
    are moved to `device`, or else to that of the first. Other arguments are constants, and are kept for good.
    """
    graphs: dict[tuple[Any, ...], _Graph] = {}
    lock = threading.Lock()

    @wraps(function)
    def replayed(*arguments: Any) -> Any:
        place = device or next(_tensors(arguments)).device
        if place.type != "cuda":
            return function(*arguments)
        key = place, _mapped(lambda x: (x.shape, x.dtype), arguments)
        with lock, torch.cuda.device(place):
            if key not in graphs:
                graphs[key] = _Graph(function, _mapped(lambda x: x.to(place, copy=True), arguments))
            return graphs[key](arguments)

    return cast(Function, replayed)


class _Graph:
    def __init__(self, function: Callable[..., Any], slots: tuple[Any, ...]) -> None:
        self.slots = list(_tensors(slots))
        # Libraries make their plans and workspaces on a first call, which a graph cannot hold.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            function(*slots)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.outputs = function(*slots)

    def __call__(self, arguments: tuple[Any, ...]) -> Any:
        for slot, x in zip(self.slots, _tensors(arguments), strict=True):
            slot.copy_(x, non_blocking=True)
        self.graph.replay()
        return _mapped(Tensor.clone, self.outputs)


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors(item)


def _mapped(change: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, tuple | list):
        return getattr(value, "_make", tuple)(_mapped(change, item) for item in value)
    return change(value) if isinstance(value, Tensor) else value

"""Turns a network into steps that run on a runtime's device, in its precision."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from cocolot.errors import CocolotError
from cocolot.runtime.compiled import get_compiled_models
from cocolot.runtime.graphs import graphed
from cocolot.runtime.host import isolate_host_settings, override_torch_thread_count
from cocolot.runtime.hub import HubWeights
from cocolot.runtime.int8 import Int8Step
from cocolot.runtime.network import Network, load_network
from cocolot.runtime.settings import Runtime
from cocolot.runtime.sharing import share_between_copies

Step = Callable[..., tuple[Tensor, ...]]


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run torch in inference mode, with its default settings and `count` threads, then restore the caller's."""
    with isolate_host_settings(), override_torch_thread_count(count), torch.inference_mode():
        yield


def resolved_precision(runtime: Runtime) -> str:
    on_cpu = runtime.torch_device.type == "cpu"
    if runtime.precision == "int8" and not on_cpu:
        raise CocolotError("The precision int8 is for the CPU. Set the device to cpu, or the precision to auto.")
    if runtime.precision != "auto":
        return runtime.precision
    # These networks stay far inside float16's range, and it rounds them much less than bfloat16 does.
    return "int8" if on_cpu else "float16"


@cache
def load_steps(runtime: Runtime, kind: type[Network], weights: HubWeights, *arguments: Any) -> Mapping[str, Step]:
    """Return each step of `kind(*arguments)` by name. A step takes a batch of one and gives float32 on the device.

    Copies of a tracker share the steps, and a pickle stores this call instead of the weights.
    """
    precision, path = resolved_precision(runtime), weights.fetch(runtime.weights)
    steps: dict[str, Step]
    if precision == "int8":
        models = get_compiled_models(kind, arguments, path, runtime.cache)
        steps = {name: Int8Step(model, runtime.threads) for name, model in models.items()}
    else:
        with isolate_host_settings(), torch.inference_mode(False):
            steps = _create_torch_steps(load_network(kind, arguments, path), runtime, precision)
    loader_arguments = runtime, kind, weights, *arguments
    return {name: share_between_copies(step, _load_step, name, *loader_arguments) for name, step in steps.items()}


def _load_step(name: str, *loader_arguments: Any) -> Step:
    return load_steps(*loader_arguments)[name]


def _create_torch_steps(network: Network, runtime: Runtime, precision: str) -> dict[str, Step]:
    examples = network.examples()
    device, dtype = runtime.torch_device, getattr(torch, precision)
    network.to(device, dtype)
    # A GPU's step has no work for other threads, and the members that call it have set one thread already.
    thread_count = runtime.threads if device.type == "cpu" else 1
    steps = {name: _create_torch_step(getattr(network, name), device, dtype, thread_count) for name in examples}
    if device.type == "cuda":  # The graphs are captured now, so that no frame waits for one.
        for name, inputs in examples.items():
            steps[name](*inputs)
    return steps


def _create_torch_step(method: Step, device: torch.device, dtype: torch.dtype, thread_count: int) -> Step:
    def run_in_dtype(*inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(y.float() for y in method(*(x.to(dtype) if x.is_floating_point() else x for x in inputs)))

    # `copy` and `pickle` ignore `share_between_copies` on a plain function.
    return partial(torch_threads(thread_count)(graphed(run_in_dtype, device)))

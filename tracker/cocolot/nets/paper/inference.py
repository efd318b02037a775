"""What the paper's networks share: a convolution block, folded batch norms, and strict float32."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from itertools import pairwise
from typing import Any, cast

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights, fuse_linear_bn_weights

from cocolot.runtime.engine import torch_threads
from cocolot.runtime.settings import Runtime


def conv_block(inputs: int, outputs: int, kernel: int = 3, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, 1, padding), nn.BatchNorm2d(outputs), nn.ReLU(True))


def fold_batch_norms(net: nn.Module) -> None:
    """Merges each batch norm into the convolution or linear layer that is declared just before it."""
    for parent in list(net.modules()):
        for (_, layer), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(layer, nn.Conv2d | nn.Linear) and isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                assert norm.running_mean is not None and norm.running_var is not None
                fuse = fuse_conv_bn_weights if isinstance(layer, nn.Conv2d) else fuse_linear_bn_weights
                layer.weight, layer.bias = fuse(
                    layer.weight, layer.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
                )
                setattr(parent, name, nn.Identity())


@contextmanager
def float32(runtime: Runtime) -> Iterator[None]:
    """Runs torch on the runtime's threads in true float32, whatever modes the caller is in, and restores them.

    Gradients are off but can be switched on, which inference mode would forbid. By default a GPU convolves in TF32.
    """
    with (
        torch_threads(runtime.threads),
        torch.inference_mode(False),
        torch.no_grad(),
        torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False),
    ):
        yield


def in_float32[Method: Callable[..., Any]](method: Method) -> Method:
    """Runs a method of a member or a verifier under `float32`."""

    @wraps(method)
    def wrapped(self: Any, *args: Any, **kwargs: Any) -> Any:
        with float32(self.runtime):
            return method(self, *args, **kwargs)

    return cast(Method, wrapped)

"""Layers that SAM and DINOv2 share. Feature maps are channels-last."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
    """Multi-head attention on batches of token rows."""
    query, key, value = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    if torch.compiler.is_exporting():
        # The exported form of the fused call guards every weight against NaN, which is slow.
        mixed = (query * query.shape[-1] ** -0.5 @ key.transpose(2, 3)).softmax(-1) @ value
    else:
        mixed = F.scaled_dot_product_attention(query, key, value)
    return mixed.transpose(1, 2).flatten(2)


def convolved(layer: nn.Module, x: Tensor) -> Tensor:
    return layer(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def pointwise(layer: nn.Conv2d, x: Tensor) -> Tensor:
    """A 1x1 convolution as a matrix product."""
    return F.linear(x, layer.weight.flatten(1), layer.bias)


class Perceptron(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, depth: int, act: Callable[..., Tensor] = F.relu) -> None:
        super().__init__()
        self.proj_in = nn.Linear(inputs, hidden)
        self.layers = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(depth - 2))
        self.proj_out = nn.Linear(hidden, outputs)
        self.act = act

    def forward(self, x: Tensor) -> Tensor:
        for layer in (self.proj_in, *self.layers):
            x = self.act(layer(x))
        return self.proj_out(x)


class Projections(nn.Module):
    """Attention with a projection each for queries, keys, values and the output."""

    def __init__(self, width: int, inner: int, heads: int, source: int | None = None) -> None:
        super().__init__()
        self.q_proj = nn.Linear(width, inner)
        self.k_proj = nn.Linear(source or width, inner)
        self.v_proj = nn.Linear(source or width, inner)
        self.o_proj = nn.Linear(inner, width)
        self.heads = heads

    def forward(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self.o_proj(attend(self.q_proj(query), self.k_proj(key), self.v_proj(value), self.heads))

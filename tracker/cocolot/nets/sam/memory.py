"""Writing a masked frame to memory, and reading memories into a new frame's features."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.nets.blocks import Projections, attend, convolved, pointwise


def _grid(cells: int) -> tuple[Tensor, Tensor]:
    """The column and the row of each cell, as column vectors in reading order."""
    index = torch.arange(cells * cells)[:, None]
    return (index % cells).float(), (index // cells).float()


def _rates(count: int) -> Tensor:
    return 10000 ** -(torch.arange(count) / count)


def sine_code(cells: int, channels: int) -> Tensor:
    """The position code of each cell of a square map."""
    x, y = ((axis + 1) * (2 * math.pi / cells) * _rates(channels // 4) for axis in _grid(cells))
    angles = torch.cat([y, x], 1)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def age_code(ages: Tensor) -> Tensor:
    """The code of each object pointer's age, given as a share of the oldest's."""
    angles = ages[:, None] * _rates(64).repeat_interleave(2)
    return torch.cat([angles.sin(), angles.cos()], 1)


def _rotated(x: Tensor, turn: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * turn[0] + torch.cat([second, first], -1) * turn[1]


class ReadLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn = Projections(256, 256, 1)
        self.cross_attn_image = Projections(256, 256, 1, 64)
        self.linear1, self.linear2 = nn.Linear(256, 2048), nn.Linear(2048, 256)
        self.layer_norm1, self.layer_norm2, self.layer_norm3 = (nn.LayerNorm(256) for _ in range(3))

    def prepare(self) -> None:
        for attention in (self.self_attn, self.cross_attn_image):
            # With even channels before odd ones, the rotary code swaps two halves instead of 128 pairs.
            for layer in (attention.q_proj, attention.k_proj):
                layer.weight = nn.Parameter(torch.cat([layer.weight[0::2], layer.weight[1::2]]))
                layer.bias = nn.Parameter(torch.cat([layer.bias[0::2], layer.bias[1::2]]))
            # One head's weights sum to 1, so values can be mixed raw and projected afterwards, in one product.
            value, output = attention.v_proj, attention.o_proj
            output.bias = nn.Parameter(output(value.bias))
            output.weight = nn.Parameter(output.weight @ value.weight)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, turn: Tensor, key_turn: Tensor) -> Tensor:
        own, cross = self.self_attn, self.cross_attn_image
        y = self.layer_norm1(x)
        x = x + own.o_proj(attend(_rotated(own.q_proj(y), turn), _rotated(own.k_proj(y), turn), y, 1))
        query = _rotated(cross.q_proj(self.layer_norm2(x)), turn)
        x = x + cross.o_proj(attend(query, _rotated(cross.k_proj(keys), key_turn), values, 1))
        return x + self.linear2(self.linear1(self.layer_norm3(x)).relu())


class MemoryReader(nn.Module):
    position: Tensor
    turn: Tensor
    key_turn: Tensor
    key_code: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(ReadLayer() for _ in range(4))
        self.layer_norm = nn.LayerNorm(256)

    def prepare(self, cells: int, frame_codes: Tensor, pointer_codes: Tensor) -> None:
        """Fixes the memory's layout: a row of `frame_codes` for each frame, then four tokens for each pointer."""
        for layer in self.layers:
            assert isinstance(layer, ReadLayer)
            layer.prepare()
        angles = torch.cat([axis * _rates(64) for axis in _grid(cells)], 1)
        angles = torch.cat([angles.repeat(len(frame_codes), 1), torch.zeros(4 * len(pointer_codes), 128)])
        turn = torch.stack([angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)])
        codes = (frame_codes[:, None] + sine_code(cells, 64)).flatten(0, 1), pointer_codes.repeat_interleave(4, 0)
        self.register_buffer("position", 0.1 * sine_code(cells, 256))
        self.register_buffer("turn", turn[:, : cells * cells].contiguous())
        self.register_buffer("key_turn", turn)
        self.register_buffer("key_code", torch.cat(codes))

    def forward(self, features: Tensor, memory: Tensor) -> Tensor:
        x, keys = features + self.position, memory + self.key_code
        for layer in self.layers:
            x = layer(x, keys, memory, self.turn, self.key_turn)
        return self.layer_norm(x)


class FuseLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.depthwise_conv = nn.Conv2d(256, 256, 7, padding=3, groups=256)
        self.layer_norm = nn.LayerNorm(256, 1e-6)
        self.pointwise_conv1, self.pointwise_conv2 = nn.Linear(256, 1024), nn.Linear(1024, 256)
        self.scale = nn.Parameter(torch.empty(256))

    def forward(self, x: Tensor) -> Tensor:
        y = self.layer_norm(convolved(self.depthwise_conv, x))
        return x + self.scale * self.pointwise_conv2(F.gelu(self.pointwise_conv1(y)))


class ShrinkLayer(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, 4 * inputs, 3, 2, 1)
        self.layer_norm = nn.LayerNorm(4 * inputs, 1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(self.layer_norm(convolved(self.conv, x)))


class MemoryWriter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mask_downsampler = nn.ModuleDict(
            {"layers": nn.Sequential(*(ShrinkLayer(4**i) for i in range(4))), "final_conv": nn.Conv2d(256, 256, 1)}
        )
        self.feature_projection = nn.Conv2d(256, 256, 1)
        self.memory_fuser = nn.ModuleDict({"layers": nn.Sequential(FuseLayer(), FuseLayer())})
        self.projection = nn.Conv2d(256, 64, 1)

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """A frame's stride-16 map and its full-size mask of zeros and ones, as 64-channel tokens."""
        shrunk = self.mask_downsampler["layers"]((mask.to(features.dtype) * 20 - 10)[..., None])
        x = convolved(self.mask_downsampler["final_conv"], shrunk) + pointwise(self.feature_projection, features)
        return pointwise(self.projection, self.memory_fuser["layers"](x)).flatten(1, 2)

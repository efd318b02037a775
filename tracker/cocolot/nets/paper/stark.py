"""STARK-ST50 (Yan et al., ICCV 2021): a transformer over two templates and a search crop. Keys are its checkpoint's."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.nets.paper.inference import conv_block
from cocolot.nets.pixels import imagenet_scaled
from cocolot.nets.resnet import ResNet
from cocolot.runtime.graphs import graphed

WIDTH, HEADS, HIDDEN, DEPTH, STRIDE = 256, 8, 2048, 6, 16


class Tokens(NamedTuple):
    """N tokens, row by row: Nx256 values, their Nx256 position code, and which of them are padding."""

    values: Tensor
    position: Tensor
    padding: Tensor


def position_code(padding: Tensor) -> Tensor:
    """Sines and cosines of each token's place within the unpadded part of an HxW grid."""
    channels = torch.arange(WIDTH // 2, device=padding.device)
    periods = 10000 ** (channels // 2 * 2 / (WIDTH // 2))
    codes = []
    for axis in (0, 1):
        place = (~padding).cumsum(axis) / ((~padding).sum(axis, keepdim=True) + 1e-6)
        angles = place.reshape(-1, 1) * (2 * math.pi) / periods
        codes.append(torch.where(channels % 2 == 0, angles.sin(), angles.cos()))
    return torch.cat(codes, 1)


class Attention(nn.Module):
    """The keys of torch's MultiheadAttention, whose checks on a mask import two seconds' worth of modules."""

    def __init__(self) -> None:
        super().__init__()
        self.in_proj_weight = nn.Parameter(torch.empty(3 * WIDTH, WIDTH))
        self.in_proj_bias = nn.Parameter(torch.empty(3 * WIDTH))
        self.out_proj = nn.Linear(WIDTH, WIDTH)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, padding: Tensor | None = None) -> Tensor:
        parts = zip((queries, keys, values), self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        query, key, value = (F.linear(*part).view(1, -1, HEADS, WIDTH // HEADS).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(query, key, value, None if padding is None else ~padding[None])
        return self.out_proj(mixed.transpose(1, 2).reshape(-1, WIDTH))


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn = Attention()
        self.linear1, self.linear2 = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor, position: Tensor, padding: Tensor) -> Tensor:
        placed = x + position
        x = self.norm1(x + self.self_attn(placed, placed, x, padding))
        return self.norm2(x + self.linear2(self.linear1(x).relu_()))


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn, self.multihead_attn = Attention(), Attention()
        self.linear1, self.linear2 = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(WIDTH) for _ in range(3))

    def forward(self, x: Tensor, query: Tensor, keys: Tensor, memory: Tensor, padding: Tensor) -> Tensor:
        x = self.norm1(x + self.self_attn(x + query, x + query, x))
        x = self.norm2(x + self.multihead_attn(x + query, keys, memory, padding))
        return self.norm3(x + self.linear2(self.linear1(x).relu_()))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(DEPTH))

    def forward(self, tokens: Tokens) -> Tensor:
        x = tokens.values
        for layer in self.layers:
            x = layer(x, tokens.position, tokens.padding)
        return x


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(DEPTH))
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, query: Tensor, memory: Tensor, tokens: Tokens) -> Tensor:
        x, keys = torch.zeros_like(query), memory + tokens.position
        for layer in self.layers:
            x = layer(x, query, keys, memory, tokens.padding)
        return self.norm(x)[0]


class CornerHead(nn.Module):
    """Finds the top left and the bottom right corner, each as the expectation of a softmax over the cells."""

    def __init__(self) -> None:
        super().__init__()
        for corner in ("tl", "br"):
            for index, (inputs, outputs) in enumerate(pairwise((WIDTH, 256, 128, 64, 32)), 1):
                self.add_module(f"conv{index}_{corner}", conv_block(inputs, outputs))
            self.add_module(f"conv5_{corner}", nn.Conv2d(32, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        side = features.shape[-1]
        places = torch.arange(side, device=features.device) / side
        corners = []
        for corner in ("tl", "br"):
            x = features
            for index in range(1, 6):
                x = getattr(self, f"conv{index}_{corner}")(x)
            chances = x.flatten().softmax(0).view(side, side)
            corners += [chances.sum(0) @ places, chances.sum(1) @ places]
        return torch.stack(corners)


class ScoreHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(WIDTH, outputs) for outputs in (WIDTH, WIDTH, 1))

    def forward(self, query: Tensor) -> Tensor:
        return self.layers[2](self.layers[1](self.layers[0](query).relu_()).relu_())


class StarkNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = nn.ModuleDict({"0": nn.ModuleDict({"body": ResNet(50, 3)})})
        self.bottleneck = nn.Conv2d(1024, WIDTH, 1)
        self.transformer = nn.ModuleDict({"encoder": Encoder(), "decoder": Decoder()})
        self.query_embed = nn.ParameterDict({"weight": torch.empty(1, WIDTH)})
        self.box_head, self.cls_head = CornerHead(), ScoreHead()

    @graphed
    def tokens(self, crop: Tensor, padding: Tensor) -> Tokens:
        """The tokens of an HxWx3 RGB crop, whose HxW `padding` marks the pixels that are not the frame's."""
        features = self.bottleneck(self.get_submodule("backbone.0.body")(imagenet_scaled(crop[None]))[-1])
        padding = padding[::STRIDE, ::STRIDE]
        return Tokens(features[0].flatten(1).T, position_code(padding), padding.flatten())

    @graphed
    def forward(self, templates: Sequence[Tokens], search: Tokens) -> Tensor:
        """Left, top, right and bottom as fractions of the search crop, then the confidence."""
        tokens = Tokens(*map(torch.cat, zip(*templates, search, strict=True)))
        memory = self.transformer["encoder"](tokens)
        query = self.transformer["decoder"](self.query_embed["weight"], memory, tokens)
        seen, side = memory[-len(search.values) :], math.isqrt(len(search.values))
        features = (seen * (seen @ query)[:, None]).view(1, side, side, WIDTH).permute(0, 3, 1, 2)
        return torch.cat([self.box_head(features), self.cls_head(query).sigmoid()])

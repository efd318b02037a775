"""The image encoder: a Hiera backbone and its feature pyramid."""

from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.nets.blocks import Perceptron, attend, convolved, pointwise

WINDOWS = (8, 4, 14, 7)


def _halved(x: Tensor) -> Tensor:
    """A 2x2 max pool."""
    rows = torch.maximum(x[:, 0::2], x[:, 1::2]).unflatten(2, (-1, 2)).flatten(3)
    return torch.maximum(*rows.chunk(2, -1))


class Block(nn.Module):
    """Attention inside windows (over the whole map if `window` is 0). One that widens also halves the map."""

    def __init__(self, inputs: int, width: int, window: int) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(inputs, 1e-6)
        self.layer_norm2 = nn.LayerNorm(width, 1e-6)
        self.attn = nn.ModuleDict({"qkv": nn.Linear(inputs, 3 * width), "proj": nn.Linear(width, width)})
        self.proj = nn.Linear(inputs, width) if inputs != width else None
        self.mlp = Perceptron(width, 4 * width, width, 2, F.gelu)
        self.window, self.heads = window, width // 96

    def forward(self, x: Tensor) -> Tensor:
        y = self.layer_norm1(x)
        across = max(x.shape[1] // self.window, 1) if self.window else 1
        side = x.shape[1] // across
        windows = y.unflatten(2, (across, side)).unflatten(1, (across, side)).transpose(2, 3).flatten(0, 2)
        query, key, value = self.attn["qkv"](windows).chunk(3, -1)
        if self.proj is not None:
            x, query, side = _halved(self.proj(y)), _halved(query), side // 2
        mixed = attend(query.flatten(1, 2), key.flatten(1, 2), value.flatten(1, 2), self.heads)
        mixed = mixed.reshape(-1, across, across, side, side, x.shape[3]).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        x = x + self.attn["proj"](mixed)
        return x + self.mlp(self.layer_norm2(x))


class Shortcut(nn.Module):
    """A widening `Block` without its attention and its perceptron."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layer_norm1, self.proj = nn.LayerNorm(inputs, 1e-6), nn.Linear(inputs, width)

    def forward(self, x: Tensor) -> Tensor:
        return _halved(self.proj(self.layer_norm1(x)))


class Hiera(nn.Module):
    """If `is_pruned`, only the shortcut is left of the last stage, which holds half of the weights."""

    position: Tensor

    def __init__(self, depths: tuple[int, ...], global_blocks: tuple[int, ...], is_pruned: bool) -> None:
        super().__init__()
        self.patch_embed = nn.ModuleDict({"projection": nn.Conv2d(3, 96, 7, 4, 3)})
        self.pos_embed = nn.Parameter(torch.empty(1, 96, 7, 7))
        self.pos_embed_window = nn.Parameter(torch.empty(1, 96, 8, 8))
        self.blocks = nn.ModuleList()
        for stage, depth in enumerate(depths[:-1] if is_pruned else depths):
            for index in range(depth):
                before = stage - 1 if stage and not index else stage
                window = 0 if len(self.blocks) in global_blocks else WINDOWS[before]
                self.blocks.append(Block(96 << before, 96 << stage, window))
        if is_pruned:
            self.blocks.append(Shortcut(384, 768))
        self.ends = [*accumulate(depths[:-1]), len(self.blocks)]

    def prepare(self, side: int) -> None:
        cells = side // 4
        position = F.interpolate(self.pos_embed, (cells, cells), mode="bicubic")
        position = position + self.pos_embed_window.tile(cells // 8, cells // 8)
        self.register_buffer("position", position.permute(0, 2, 3, 1).contiguous())

    def forward(self, image: Tensor) -> list[Tensor]:
        x = convolved(self.patch_embed["projection"], image.permute(0, 2, 3, 1)) + self.position
        stages = []
        for count, block in enumerate(self.blocks, 1):
            x = block(x)
            if count in self.ends:
                stages.append(x)
        return stages


class Encoder(nn.Module):
    """Gives maps at strides 4, 8 and 16, with 32, 64 and 256 channels."""

    def __init__(self, depths: tuple[int, ...], global_blocks: tuple[int, ...], is_pruned: bool) -> None:
        super().__init__()
        self.backbone = Hiera(depths, global_blocks, is_pruned)
        self.neck = nn.Module()
        self.lateral = [nn.Conv2d(96 << stage, 256, 1) for stage in range(4)]
        self.neck.convs = nn.ModuleList(reversed(self.lateral))

    def prepare(self, side: int, narrowing: tuple[nn.Conv2d, nn.Conv2d]) -> None:
        """Fixes the input size, and folds the decoder's narrowing of the two fine maps into the pyramid."""
        self.backbone.prepare(side)
        for lateral, narrow in zip(self.lateral, narrowing, strict=False):
            assert lateral.bias is not None
            lateral.bias = nn.Parameter(pointwise(narrow, lateral.bias))
            lateral.weight = nn.Parameter((narrow.weight.flatten(1) @ lateral.weight.flatten(1))[..., None, None])

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse, top = map(pointwise, self.lateral, self.backbone(image), strict=True)
        side = top.shape[1]
        coarse = coarse.unflatten(2, (side, 2)).unflatten(1, (side, 2)) + top[:, :, None, :, None]
        return fine, middle, coarse.flatten(3, 4).flatten(1, 2)

"""The first layers of DINOv2-small at a fixed input size, with the key names of its checkpoint on the model hub."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.nets.blocks import attend
from cocolot.nets.pixels import imagenet_scaled, typical_picture
from cocolot.runtime.network import Network

WIDTH, PATCH = 384, 14
# Of 12. Later layers describe the class more than the instance, and tell misses from hits no better.
LAYER_COUNT = 8


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.inputs = {name: nn.Linear(WIDTH, WIDTH) for name in ("query", "key", "value")}
        self.outputs = {"dense": nn.Linear(WIDTH, WIDTH)}
        self.attention = nn.ModuleDict({"attention": nn.ModuleDict(self.inputs), "output": nn.ModuleDict(self.outputs)})
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)})
        self.layer_scale1, self.layer_scale2 = (nn.ParameterDict({"lambda1": torch.empty(WIDTH)}) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm1(x)
        query, key, value = (layer(y) for layer in self.inputs.values())
        x = x + self.layer_scale1["lambda1"] * self.outputs["dense"](attend(query, key, value, 6))
        return x + self.layer_scale2["lambda1"] * self.mlp["fc2"](F.gelu(self.mlp["fc1"](self.norm2(x))))


class Dino(Network):
    position: Tensor
    summary: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.cells = side // PATCH
        self.embeddings = nn.ParameterDict(
            {"cls_token": torch.empty(1, 1, WIDTH), "position_embeddings": torch.empty(1, 1 + 37 * 37, WIDTH)}
        )
        self.patches = {"projection": nn.Conv2d(3, WIDTH, PATCH, PATCH)}
        self.embeddings.add_module("patch_embeddings", nn.ModuleDict(self.patches))
        self.encoder = nn.ModuleDict({"layer": nn.Sequential(*(Layer() for _ in range(LAYER_COUNT)))})
        self.layernorm = nn.LayerNorm(WIDTH, 1e-6)

    def prepare(self) -> None:
        codes = self.embeddings["position_embeddings"]
        grid = F.interpolate(codes[:, 1:].mT.unflatten(2, (37, 37)), (self.cells, self.cells), mode="bicubic")
        self.register_buffer("position", grid.flatten(2).mT.contiguous())
        self.register_buffer("summary", self.embeddings["cls_token"] + codes[:, :1])

    def examples(self) -> dict[str, tuple[Tensor, ...]]:
        return {"describe": (typical_picture(self.cells * PATCH),)}

    def describe(self, pixels: Tensor) -> tuple[Tensor]:
        """Each crop's patch tokens."""
        x = self.patches["projection"](imagenet_scaled(pixels).to(self.position.dtype)).flatten(2).mT + self.position
        x = self.encoder["layer"](torch.cat([self.summary.expand(x.shape[0], -1, -1), x], 1))
        return (self.layernorm(x[:, 1:]),)

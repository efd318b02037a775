"""SAM 2.1 as four stateless steps: encode, prompt, follow and remember."""

import math

import torch
from torch import Tensor, nn

from cocolot.nets.blocks import Perceptron
from cocolot.nets.pixels import imagenet_scaled, typical_picture
from cocolot.nets.sam.decoder import Decoder
from cocolot.nets.sam.encoder import Encoder
from cocolot.nets.sam.memory import MemoryReader, MemoryWriter, age_code
from cocolot.runtime.network import Network

# Blocks in each stage, and the blocks that attend to the whole map.
SIZES = {"tiny": ((1, 2, 7, 2), (5, 7, 9)), "small": ((1, 2, 11, 2), (7, 10, 13))}
POINTERS = 16

Masks = tuple[Tensor, Tensor, Tensor]


class Sam(Network):
    """For square crops of `side` pixels, and a memory of the first frame, `recent` others and 16 object pointers.

    A memory is one run of 64-channel tokens: the first frame, the others from the newest, then the pointers alike.
    """

    position: Tensor

    def __init__(self, size: str, side: int, recent: int, is_pruned: bool = False) -> None:
        super().__init__()
        self.side, self.recent = side, recent
        self.vision_encoder = Encoder(*SIZES[size], is_pruned)
        self.memory_attention, self.memory_encoder = MemoryReader(), MemoryWriter()
        self.mask_decoder = Decoder()
        self.object_pointer_proj = Perceptron(256, 256, 256, 3)
        self.temporal_positional_encoding_projection_layer = nn.Linear(256, 64)
        self.memory_temporal_positional_encoding = nn.Parameter(torch.empty(7, 1, 1, 64))
        self.no_memory_embedding = nn.Parameter(torch.empty(1, 1, 256))
        self.shared_image_embedding = nn.ParameterDict({"positional_embedding": torch.empty(2, 128)})
        self.embeddings = {"no_mask_embed": nn.Embedding(1, 256), "not_a_point_embed": nn.Embedding(1, 256)}
        self.embeddings["point_embed"] = nn.Embedding(4, 256)
        self.prompt_encoder = nn.ModuleDict(self.embeddings)

    def prepare(self) -> None:
        """Computes all that depends on the weights and the sizes alone."""
        cells = self.side // 16
        self.vision_encoder.prepare(self.side, (self.mask_decoder.conv_s0, self.mask_decoder.conv_s1))
        frame_codes = self.memory_temporal_positional_encoding[[6, *range(self.recent)], 0, 0]
        ages = torch.arange(POINTERS).roll(1).add(1).clamp(max=POINTERS - 1) / (POINTERS - 1)
        pointer_codes = self.temporal_positional_encoding_projection_layer(age_code(ages))
        self.memory_attention.prepare(cells, frame_codes, pointer_codes)
        centres = (torch.arange(cells) + 0.5) / cells
        self.register_buffer("position", self._place(torch.cartesian_prod(centres, centres).flip(1)))

    def examples(self) -> dict[str, tuple[Tensor, ...]]:
        cells = self.side // 16
        maps = tuple(torch.zeros(1, cells * zoom, cells * zoom, width) for zoom, width in ((4, 32), (2, 64), (1, 256)))
        return {
            "encode": (typical_picture(self.side),),
            "prompt": (*maps, torch.zeros(1, 2, 2)),
            "follow": (*maps, torch.zeros(1, (1 + self.recent) * cells * cells + 4 * POINTERS, 64)),
            "remember": (maps[2], torch.zeros(1, self.side, self.side, dtype=torch.uint8)),
        }

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.vision_encoder(imagenet_scaled(pixels).to(self.position.dtype))

    def prompt(self, fine: Tensor, middle: Tensor, coarse: Tensor, corners: Tensor) -> Masks:
        """Segments the object in a box, given by its two corners in the crop's pixels."""
        points = self._place((corners + 0.5) / self.side) + self.embeddings["point_embed"].weight[2:]
        points = torch.cat([points, self._no_points(coarse, 1)], 1)
        return self._decode(coarse.flatten(1, 2) + self.no_memory_embedding, points, fine, middle)

    def follow(self, fine: Tensor, middle: Tensor, coarse: Tensor, memory: Tensor) -> Masks:
        """Segments the object that the memory holds."""
        image = self.memory_attention(coarse.flatten(1, 2), memory)
        return self._decode(image, self._no_points(coarse, 2), fine, middle)

    def remember(self, coarse: Tensor, mask: Tensor) -> tuple[Tensor]:
        return (self.memory_encoder(coarse, mask),)

    def _decode(self, image: Tensor, points: Tensor, fine: Tensor, middle: Tensor) -> Masks:
        """Four masks; their predicted IoUs followed by the presence logit; and each mask's pointer as four tokens."""
        image = image + self.embeddings["no_mask_embed"].weight
        masks, quality, tokens, presence = self.mask_decoder(image, self.position, points, fine, middle)
        return masks, torch.cat([quality, presence], 1), self.object_pointer_proj(tokens).unflatten(2, (4, 64))

    def _no_points(self, like: Tensor, count: int) -> Tensor:
        return self.embeddings["not_a_point_embed"].weight.expand(like.shape[0], count, -1)

    def _place(self, points: Tensor) -> Tensor:
        """The Fourier code of x, y points from 0 to 1."""
        basis = self.shared_image_embedding["positional_embedding"]
        angles = (2 * points.float() - 1) @ basis.float() * (2 * math.pi)
        return torch.cat([angles.sin(), angles.cos()], -1).to(basis.dtype)

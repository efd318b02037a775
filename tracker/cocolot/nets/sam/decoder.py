"""The mask decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.nets.blocks import Perceptron, Projections


class TwoWayLayer(nn.Module):
    def __init__(self, first: bool) -> None:
        super().__init__()
        self.self_attn = Projections(256, 256, 8)
        self.cross_attn_token_to_image = Projections(256, 128, 8)
        self.cross_attn_image_to_token = Projections(256, 128, 8)
        self.mlp = Perceptron(256, 2048, 256, 2)
        self.layer_norm1, self.layer_norm2, self.layer_norm3, self.layer_norm4 = (nn.LayerNorm(256) for _ in range(4))
        self.first = first

    def forward(self, tokens: Tensor, image: Tensor, prompt: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        if self.first:
            tokens = self.layer_norm1(self.self_attn(tokens, tokens, tokens))
        else:
            tokens = self.layer_norm1(tokens + self.self_attn(tokens + prompt, tokens + prompt, tokens))
        placed = image + position
        tokens = self.layer_norm2(tokens + self.cross_attn_token_to_image(tokens + prompt, placed, image))
        tokens = self.layer_norm3(tokens + self.mlp(tokens))
        return tokens, self.layer_norm4(image + self.cross_attn_image_to_token(placed, tokens + prompt, tokens))


class TwoWay(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([TwoWayLayer(True), TwoWayLayer(False)])
        self.final_attn_token_to_image = Projections(256, 128, 8)
        self.layer_norm_final_attn = nn.LayerNorm(256)

    def forward(self, prompt: Tensor, image: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        tokens = prompt
        for layer in self.layers:
            tokens, image = layer(tokens, image, prompt, position)
        tokens = tokens + self.final_attn_token_to_image(tokens + prompt, image + position, image)
        return self.layer_norm_final_attn(tokens), image


def _doubled(layer: nn.ConvTranspose2d, x: Tensor) -> Tensor:
    """A transposed 2x2 convolution of stride 2, as a matrix product."""
    y = (x @ layer.weight.permute(0, 2, 3, 1).flatten(1)).unflatten(3, (2, -1)).transpose(2, 3)
    return y.flatten(1, 2).flatten(2).unflatten(2, (-1, layer.out_channels)) + layer.bias


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.obj_score_token, self.iou_token, self.mask_tokens = (nn.Embedding(count, 256) for count in (1, 1, 4))
        self.transformer = TwoWay()
        self.conv_s0, self.conv_s1 = nn.Conv2d(256, 32, 1), nn.Conv2d(256, 64, 1)
        self.upscale_conv1, self.upscale_conv2 = nn.ConvTranspose2d(256, 64, 2, 2), nn.ConvTranspose2d(64, 32, 2, 2)
        self.upscale_layer_norm = nn.LayerNorm(64, 1e-6)
        self.output_hypernetworks_mlps = nn.ModuleList(Perceptron(256, 256, 32, 3) for _ in range(4))
        self.iou_prediction_head = Perceptron(256, 256, 4, 3)
        self.pred_obj_score_head = Perceptron(256, 256, 1, 3)

    def forward(
        self, image: Tensor, position: Tensor, points: Tensor, fine: Tensor, middle: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Four masks' logits at stride 4, their predicted IoUs, their tokens, and the object's presence logit."""
        asked = torch.cat([self.obj_score_token.weight, self.iou_token.weight, self.mask_tokens.weight])
        tokens, image = self.transformer(torch.cat([asked.expand(image.shape[0], -1, -1), points], 1), image, position)
        x = _doubled(self.upscale_conv1, image.unflatten(1, (middle.shape[1] // 2, -1))) + middle
        x = F.gelu(_doubled(self.upscale_conv2, F.gelu(self.upscale_layer_norm(x))) + fine)
        kernels = torch.stack([head(tokens[:, 2 + i]) for i, head in enumerate(self.output_hypernetworks_mlps)], 1)
        masks = (kernels @ x.flatten(1, 2).transpose(1, 2)).unflatten(2, (fine.shape[1], -1))
        quality = self.iou_prediction_head(tokens[:, 1]).sigmoid()
        return masks, quality, tokens[:, 2:6], self.pred_obj_score_head(tokens[:, 0])

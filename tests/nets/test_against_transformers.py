"""Our SAM and DINOv2 compute what the reference implementations in `transformers` do, on the real weights."""

import pytest
import torch
from torch.nn import functional as F
from transformers import Dinov2Config, Dinov2Model, Sam2VideoConfig, Sam2VideoModel

from cocolot import Box
from cocolot.nets.dino import LAYER_COUNT, Dino
from cocolot.nets.pixels import imagenet_scaled, typical_picture
from cocolot.nets.sam.memory import age_code
from cocolot.nets.sam.model import POINTERS, Sam
from cocolot.runtime import hub
from cocolot.runtime.network import load_network
from drawn import ground, with_target

SIDE, CELLS = 224, 14


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs.reshape(ours.shape), atol=2e-3, rtol=1e-3)


def test_dino():
    pixels = typical_picture(84)
    theirs = Dinov2Model.from_pretrained(hub.DINOV2.fetch().parent, config=Dinov2Config(
        hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14, num_hidden_layers=LAYER_COUNT
    ))  # fmt: skip
    (ours,) = load_network(Dino, (84,), hub.DINOV2.fetch()).describe(pixels)
    close(ours, theirs(imagenet_scaled(pixels)).last_hidden_state[:, 1:])


def test_a_pruned_sam_gives_nearly_the_same_mask():
    pixels = torch.from_numpy(with_target(ground(SIDE, SIDE), Box(60, 70, 80, 80)))[None]
    networks = (load_network(Sam, ("tiny", SIDE, 1, is_pruned), hub.SAM_TINY.fetch()) for is_pruned in (False, True))
    whole, pruned = (sam.prompt(*sam.encode(pixels), torch.tensor([[[60.0, 70], [140, 150]]]))[0] for sam in networks)
    assert not torch.equal(whole, pruned)
    assert ((whole > 0) & (pruned > 0)).sum() > 0.9 * ((whole > 0) | (pruned > 0)).sum() > 0


def test_sam_encodes_prompts_remembers_and_follows():
    config = Sam2VideoConfig(image_size=SIDE, memory_attention_rope_feat_sizes=[CELLS, CELLS])
    config.prompt_encoder_config.image_size = SIDE
    config.vision_config.backbone_feature_sizes = [[CELLS * zoom] * 2 for zoom in (4, 2, 1)]
    theirs = Sam2VideoModel.from_pretrained(hub.SAM_TINY.fetch().parent, config=config)
    ours = load_network(Sam, ("tiny", SIDE, 1), hub.SAM_TINY.fetch())
    pixels = typical_picture(SIDE)

    maps = ours.encode(pixels)
    features = theirs.get_image_features(imagenet_scaled(pixels), return_dict=True)
    for our_map, their_map in zip(maps, features.fpn_hidden_states, strict=True):
        close(our_map, their_map)

    corners = torch.tensor([[[60.0, 70.0], [140.0, 150.0]]])
    masks, scores, pointers = ours.prompt(*maps, corners)
    prompted = theirs._single_frame_forward(imagenet_scaled(pixels), corners[None], torch.tensor([[[2, 3]]]))
    best = 1 + scores[0, 1:4].argmax()
    close(scores[:, 1:4], prompted.iou_scores)
    close(masks[:, best], prompted.pred_masks)
    close(pointers[:, best], prompted.object_pointer)

    mask = F.interpolate(masks, SIDE, mode="bilinear")[:, best] > 0
    planes = [x.permute(0, 3, 1, 2) for x in maps]
    (remembered,) = ours.remember(maps[2], mask)
    their_memory, their_code = theirs.memory_encoder(planes[2], mask[None] * 20.0 - 10)
    close(remembered, their_memory.permute(0, 2, 3, 1))

    memory = torch.cat([remembered, remembered.roll(3, 1), pointers[:, best].repeat(1, POINTERS, 1)], 1)
    ages = torch.tensor([15, *range(1, 16)]) / 15
    codes = [their_code.flatten(2).permute(2, 0, 1) + theirs.memory_temporal_positional_encoding[i] for i in (6, 0)]
    codes.append(theirs.temporal_positional_encoding_projection_layer(age_code(ages)).repeat_interleave(4, 0)[:, None])
    conditioned = theirs.memory_attention(
        features.fpn_hidden_states[2], memory.transpose(0, 1), features.fpn_position_encoding[2], torch.cat(codes), 64
    )
    followed = theirs._single_frame_forward(
        image_embeddings=[*planes[:2], conditioned.reshape(1, CELLS, CELLS, 256).permute(0, 3, 1, 2).contiguous()]
    )
    masks, scores, _ = ours.follow(*maps, memory)
    close(scores[:, 1:4], followed.iou_scores)
    close(scores[:, 4], followed.object_score_logits)
    close(masks[:, 1 + scores[0, 1:4].argmax()], followed.pred_masks)

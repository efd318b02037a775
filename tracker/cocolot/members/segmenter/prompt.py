"""The first frame's mask, from a box prompt."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask
from cocolot.geometry.windows import fit_window, to_crop
from cocolot.members.segmenter.masks import TRIMMED, split_mask
from cocolot.runtime.engine import Step

# On a 224-pixel crop a box prompt often gives the whole box, ground included, and every later mask then leaks.
PROMPT_CROP_SIZE = 448
# The prompt's window is as near to the crop's own size as these search factors allow, since magnification blurs edges.
MIN_SEARCH_FACTOR, MAX_SEARCH_FACTOR = 3.0, 7.0
# Magnified further, a tiny target is a blur with no edge, and its mask grows with the crop.
MIN_TARGET_SIZE = 20.0


def convert_to_corners(box: Box) -> Tensor:
    return torch.tensor([[[box.x, box.y], [box.x + box.w, box.y + box.h]]]).float()


def score_prompted_masks(masks: Tensor, qualities: Tensor, box: Box) -> NDArray[np.float64]:
    """Each of the four masks' predicted IoU, lowered where its own box differs from the prompt's `box`."""
    prompt_scores = np.zeros(4)
    for index, (logits, quality) in enumerate(zip(masks[0].cpu().numpy(), qualities[0].tolist(), strict=False)):
        if whole := next(split_mask(logits, index), None):
            prompt_scores[index] = quality * whole.trimmed_box.scaled(TRIMMED.usual_size_ratio).iou(box) ** 0.5
    return prompt_scores


def encode_window(steps: Mapping[str, Step], frame: Frame, window: Box) -> tuple[Tensor, ...]:
    """Return the feature maps of `window`. `steps` are those of a `SamPrompter`."""
    return steps["encode"](torch.from_numpy(frame.crop(window, (PROMPT_CROP_SIZE, PROMPT_CROP_SIZE), "edge"))[None])


def segment_box(steps: Mapping[str, Step], frame: Frame, box: Box) -> Mask:
    """The object in `box`: the consensus of the four masks that `SamPrompter.prompt` gives."""
    search_factor = min(max(PROMPT_CROP_SIZE / box.side, MIN_SEARCH_FACTOR), MAX_SEARCH_FACTOR)
    window = fit_window(box, search_factor, MIN_TARGET_SIZE / 2, frame.box)
    box_in_crop = to_crop(box, window, PROMPT_CROP_SIZE)
    masks, qualities, _ = steps["prompt"](*encode_window(steps, frame, window), convert_to_corners(box_in_crop))
    weights = score_prompted_masks(masks, qualities, box_in_crop) ** 4
    return Mask((weights[:, None, None] * np.tanh(masks[0].cpu().numpy() / 2)).sum(0).astype(np.float32), window)

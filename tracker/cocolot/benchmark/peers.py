"""Other trackers behind our `init` and `update`, so that one loop times them all."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels

STOCK = "stock SAM 2.1-tiny"
# Its memory holds seven frames, so its frame time is steady from the eighth.
STOCK_WARM_UP, STOCK_TIMED = 7, 3
MODELS = {
    "Nano": {"backbone": "nanotrack_backbone_sim.onnx", "neckhead": "nanotrack_head_sim.onnx"},
    "Vit": {"net": "object_tracking_vittrack_2023sep.onnx"},
    "CSRT": {},
}


def list_installed_peers(models: Path | None) -> list[str]:
    """OpenCV's neural trackers also need their ONNX files in the directory `models`."""
    return [STOCK] * bool(find_spec("transformers")) + [
        name
        for name, files in MODELS.items()
        if hasattr(cv2, f"Tracker{name}") and all(models and (models / file).is_file() for file in files.values())
    ]


class OpenCvPeer:
    def __init__(self, name: str, models: Path) -> None:
        self.kind = getattr(cv2, f"Tracker{name}")
        self.settings = self.kind.Params()
        for key, file in MODELS[name].items():
            setattr(self.settings, key, str(models / file))

    def init(self, bgr: Pixels, box: Box) -> None:
        self.tracker = self.kind.create(self.settings)
        self.tracker.init(bgr, [round(value) for value in box])

    def update(self, bgr: Pixels) -> Any:
        return self.tracker.update(bgr)


class StockSam:
    """Video tracking as `transformers` ships it: the whole frame at 1024 pixels, in float32."""

    SIDE = 1024

    def __init__(self) -> None:
        from transformers import Sam2VideoConfig, Sam2VideoModel

        from cocolot.runtime import hub
        from cocolot.runtime.settings import Runtime

        runtime = Runtime.create()
        self.device = runtime.torch_device
        directory = hub.SAM_TINY.fetch(runtime.weights).parent
        self.model: Any = Sam2VideoModel.from_pretrained(directory, config=Sam2VideoConfig())
        self.model.to(self.device).eval()

    def init(self, rgb: Pixels, box: Box) -> None:
        import torch
        from transformers import Sam2VideoInferenceSession

        height, width = rgb.shape[:2]
        self.session: Any = Sam2VideoInferenceSession(
            video_height=height, video_width=width, inference_device=self.device, dtype=torch.float32
        )
        corners = np.array([box[:2], np.add(box[:2], box.size)]) * self.SIDE / (width, height)
        points = {"point_coords": torch.tensor(corners).float()[None, None], "point_labels": torch.tensor([[[2, 3]]])}
        self.session.add_point_inputs(self.session.obj_id_to_idx(0), 0, points)
        self.session.obj_with_new_inputs = [0]
        self.update(rgb)

    def update(self, rgb: Pixels) -> Any:
        import torch

        from cocolot.nets.pixels import imagenet_scaled

        pixels = imagenet_scaled(torch.from_numpy(cv2.resize(rgb, (self.SIDE, self.SIDE)))[None].to(self.device))
        logits = self.model(self.session, frame=pixels[0]).pred_masks[0, 0].cpu().numpy()
        return cv2.boundingRect((cv2.resize(logits, (rgb.shape[1], rgb.shape[0])) > 0).astype(np.uint8))

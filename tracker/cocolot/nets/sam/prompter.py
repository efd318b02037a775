"""SAM 2.1 on a single image."""

from torch import Tensor

from cocolot.nets.sam.model import Sam


class SamPrompter(Sam):
    """The steps `encode` and `prompt`, for a larger crop than tracking can afford on every frame. It has no memory."""

    def __init__(self, size: str, crop_size: int) -> None:
        super().__init__(size, crop_size, 1)

    def examples(self) -> dict[str, tuple[Tensor, ...]]:
        return {name: inputs for name, inputs in super().examples().items() if name in ("encode", "prompt")}

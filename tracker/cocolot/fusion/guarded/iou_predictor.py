"""Predicts a candidate's IoU with the target, and the probability that it is a hit, from its features."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cocolot.errors import CocolotError
from cocolot.fusion.guarded.candidates import Candidate

DEFAULT_PARAMETERS = Path(__file__).with_name("iou_predictor.json")
# A box is a hit if its IoU with the target is above this.
HIT_IOU = 0.3


class Layer(BaseModel):
    """`weights` has a row for each input."""

    model_config = ConfigDict(allow_inf_nan=False)

    weights: list[list[float]]
    biases: list[float]


class Parameters(BaseModel):
    """A perceptron with ReLU between its layers, from the named features to the logits of IoU and hit probability."""

    format_version: Literal[1] = 1
    feature_names: list[str]
    layers: list[Layer]

    @model_validator(mode="after")
    def validate_shapes(self) -> Self:
        width = len(self.feature_names)
        for layer in self.layers:
            if len(layer.weights) != width or any(len(row) != len(layer.biases) for row in layer.weights):
                raise ValueError(f"a layer's weights must have {width} rows of {len(layer.biases)} values")
            width = len(layer.biases)
        if width != 2:
            raise ValueError(f"the last layer must have 2 outputs, got {width}")
        return self


class IouPredictor:
    def __init__(self, parameters: Parameters) -> None:
        self.feature_names = parameters.feature_names
        self._layers = [
            (np.array(layer.weights, np.float32), np.array(layer.biases, np.float32)) for layer in parameters.layers
        ]

    def predict(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        """A row of IoU and hit probability for each row of features, given in the order of `feature_names`."""
        for index, (weights, biases) in enumerate(self._layers):
            rows = (np.maximum(rows, 0) if index else rows) @ weights + biases
        return (1 + np.tanh(rows / 2)) / 2

    def rate_candidates(self, candidates: Sequence[Candidate]) -> None:
        rows = [[candidate.features.get(name, 0.0) for name in self.feature_names] for candidate in candidates]
        for candidate, prediction in zip(candidates, self.predict(np.array(rows, np.float32)).tolist(), strict=True):
            candidate.predicted_iou, candidate.hit_probability = prediction


def load_predictor(path: Path | None) -> IouPredictor:
    """The predictor in a file that `cocolot fit` wrote, or the default one."""
    path = path or DEFAULT_PARAMETERS
    try:
        return _parse_predictor(path.read_bytes())
    except (OSError, ValidationError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error.strerror
        raise CocolotError(
            f"The IoU predictor's parameters cannot be read from {path}: {cause}. Give a file that `cocolot fit` wrote."
        ) from None


@cache
def _parse_predictor(content: bytes) -> IouPredictor:
    return IouPredictor(Parameters.model_validate_json(content))

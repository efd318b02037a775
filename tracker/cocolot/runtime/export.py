"""Exports a network's steps to ONNX with 8-bit products. Runs in a process of its own, which gives its memory back."""

import json
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from cocolot.errors import CocolotError
from cocolot.runtime.network import Network, load_network

# Seven-bit weights keep the 16-bit sums of processors without VNNI from saturating.
WEIGHTS = {"per_channel": True, "reduce_range": True}


class ExportWrapper(nn.Module):
    def __init__(self, network: Network, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return getattr(self.network, self.name)(*inputs)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, names: Iterable[str], inputs: tuple[Tensor, ...]) -> None:
        self.feeds = iter([{name: x.numpy() for name, x in zip(names, inputs, strict=True)}])

    def get_next(self) -> dict | None:
        return next(self.feeds, None)


def export_network(network: Network, output_directory: Path) -> None:
    for name, inputs in network.examples().items():
        path = output_directory / f"{name}.onnx"
        wrapper = ExportWrapper(network, name).eval()
        torch.onnx.export(wrapper, inputs, path, dynamo=True, external_data=False, opset_version=20)
        model = onnx.load(path)
        if network.convolutional:
            calibration = Calibration((entry.name for entry in model.graph.input), inputs)
            # The stem has too few channels to gain from 8 bits, and the most to lose.
            stem = next(node.name for node in model.graph.node if node.op_type == "Conv")
            quantization.quantize_static(
                path,
                path,
                calibration,
                activation_type=quantization.QuantType.QUInt8,
                op_types_to_quantize=["Conv", "Relu", "Add"],
                nodes_to_exclude=[stem],
                **WEIGHTS,
            )
        else:
            del model.graph.value_info[:]  # The quantiser transposes some weights, and then trips over these shapes.
            quantization.quantize_dynamic(model, path, op_types_to_quantize=["MatMul"], **WEIGHTS)


if __name__ == "__main__":
    class_path, arguments, weights_path, output_directory = sys.argv[1:]
    try:
        network = load_network(pkgutil.resolve_name(class_path), tuple(json.loads(arguments)), Path(weights_path))
        export_network(network, Path(output_directory))
    except CocolotError as error:
        sys.exit(str(error))

"""LTMU's meta-updater (Dai et al., CVPR 2020): three cascaded LSTMs that say whether a tracker should learn now.

Its tensors keep the names and the axis order of the TensorFlow checkpoint.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.runtime.graphs import graphed

MAP_SIZE, CUES, CODE, UNITS = 19, 6, 4, 64
# How many of the latest steps each LSTM reads.
SPANS = (20, 8, 3)


def shrink(scores: Tensor) -> Tensor:
    """A score map at the size that the network was trained on."""
    return F.interpolate(scores[None, None], (MAP_SIZE, MAP_SIZE), mode="bilinear")[0, 0]


class MetaUpdaterNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = {
            "mapnet/conv1": (3, 3, 1, 32),
            "mapnet/conv2": (3, 3, 32, 64),
            "mapnet/conv3": (1, 1, 64, CODE),
            "tclstm/fc1": (UNITS, UNITS),
            "tclstm/fc2": (UNITS, 2),
        }
        for name, shape in layers.items():
            self.register_buffer(f"{name}/weights", torch.empty(shape))
            self.register_buffer(f"{name}/biases", torch.empty(shape[-1]))
        for layer, inputs in enumerate((CUES + CODE, UNITS, UNITS)):
            self.register_buffer(f"{_lstm(layer)}/kernel", torch.empty(inputs + UNITS, 4 * UNITS))
            self.register_buffer(f"{_lstm(layer)}/bias", torch.empty(4 * UNITS))

    @graphed
    def encode(self, maps: Tensor) -> Tensor:
        """Nx19x19 score maps as Nx4 codes."""
        x = F.max_pool2d(self._convolve("mapnet/conv1", maps[:, None]), 3, 2)
        return self._convolve("mapnet/conv3", self._convolve("mapnet/conv2", x)).mean((2, 3))

    @graphed
    def forward(self, records: Tensor) -> Tensor:
        """Nx20 records (six cues, then a code), oldest first, as Nx2 logits: keep and update."""
        steps = list(records.unbind(1))
        cell = output = records.new_zeros(len(records), UNITS)
        for layer, span in enumerate(SPANS):
            kernel, bias = (self.get_buffer(f"{_lstm(layer)}/{part}") for part in ("kernel", "bias"))
            for step in steps[-span:]:
                admit, candidate, forget, show = torch.addmm(bias, torch.cat([step, output], 1), kernel).chunk(4, 1)
                cell = cell * (forget + 1).sigmoid() + admit.sigmoid() * candidate.tanh()
                steps.append(output := cell.tanh() * show.sigmoid())
        for name in ("tclstm/fc1", "tclstm/fc2"):
            output = output @ self.get_buffer(f"{name}/weights") + self.get_buffer(f"{name}/biases")
        return output

    def _convolve(self, name: str, x: Tensor) -> Tensor:
        kernel = self.get_buffer(f"{name}/weights").permute(3, 2, 0, 1).contiguous()
        return F.conv2d(x, kernel, self.get_buffer(f"{name}/biases")).relu_()


def _lstm(layer: int) -> str:
    return f"tclstm/lstm_layer{layer + 1}/rnn/basic_lstm_cell"

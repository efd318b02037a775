"""ResNets, with the key names of torchvision's and timm's checkpoints."""

from torch import Tensor, nn
from torch.nn import functional as F

STAGES = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}


class Block(nn.Module):
    """A basic block or a bottleneck, with the stride on its first 3x3 convolution."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        shapes = [(inputs, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            shapes = [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
        self.depth = len(shapes)
        for index, (source, target, kernel, step) in enumerate(shapes, 1):
            self.add_module(f"conv{index}", nn.Conv2d(source, target, kernel, step, kernel // 2, bias=False))
            self.add_module(f"bn{index}", nn.BatchNorm2d(target))
        self.downsample = nn.Sequential()
        if stride > 1 or inputs != self.outputs:
            self.downsample.extend(
                [nn.Conv2d(inputs, self.outputs, 1, stride, bias=False), nn.BatchNorm2d(self.outputs)]
            )

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for index in range(1, self.depth + 1):
            y = getattr(self, f"bn{index}")(getattr(self, f"conv{index}")(y.relu_() if index > 1 else y))
        return (y + self.downsample(x)).relu_()


class ResNet(nn.Module):
    """The stem and the first `stages` stages of ResNet-18 or ResNet-50. Returns each stage's output."""

    def __init__(self, depth: int, stages: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.stages = stages
        channels = 64
        for stage, count in enumerate(STAGES[depth][:stages]):
            layer = nn.Sequential()
            for index in range(count):
                layer.append(block := Block(channels, 64 << stage, 2 if stage and not index else 1, depth == 50))
                channels = block.outputs
            self.add_module(f"layer{stage + 1}", layer)

    def forward(self, image: Tensor) -> list[Tensor]:
        x = F.max_pool2d(self.bn1(self.conv1(image)).relu_(), 3, 2, 1)
        outputs = []
        for stage in range(1, self.stages + 1):
            outputs.append(x := getattr(self, f"layer{stage}")(x))
        return outputs

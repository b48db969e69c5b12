"""Small parts that several networks use."""

from typing import Any

from torch import Tensor, nn


def resized(maps: Tensor, like: Tensor) -> Tensor:
    return nn.functional.interpolate(maps, like.shape[2:], mode="bilinear")


def conv_block(inputs: int, outputs: int, kernel: int = 1, **options: Any) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False, **options)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def separable_block(width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(conv_block(width, width, kernel, groups=width), conv_block(width, width))


def log_softmax(scores: Tensor) -> Tensor:
    """Over the classes, spelt out: ONNX Runtime's own is slow along that axis."""
    shifted = scores - scores.amax(1, keepdim=True).detach()
    return shifted - shifted.exp().sum(1, keepdim=True).log()


class PrepaddedConv(nn.Conv2d):
    """On a map no wider than the kernel, a CPU finds the gradient twice as quickly like this."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or input.shape[3] > self.kernel_size[1]:
            return super().forward(input)
        down, across = (int(side) for side in self.padding)
        padded = nn.functional.pad(input, (across, across, down, down))
        return nn.functional.conv2d(
            padded, self.weight, self.bias, self.stride, 0, self.dilation, self.groups
        )

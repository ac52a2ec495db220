"""A depthwise-separable block, to compare with the papers' square convolution."""

from torch import Tensor, nn


class Separable(nn.Module):
    """(batch, inputs, frame, bin) -> (batch, channels, frame, bin). seldlab pools afterwards."""

    def __init__(self, inputs: int, channels: int, kernel: int = 3) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(inputs, inputs, kernel, padding="same", groups=inputs, bias=False)
        self.pointwise = nn.Conv2d(inputs, channels, 1, bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.pointwise(self.depthwise(x))).relu()

"""Batch-normalised convolutions: the square one and the asymmetric convolution block."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

ConvKind = Literal["square", "asymmetric"]

KERNEL_SHAPES: dict[ConvKind, list[tuple[int, int]]] = {
    "square": [(3, 3)],
    "asymmetric": [(3, 3), (1, 3), (3, 1)],
}


class ConvNorm(nn.Module):
    """BN(conv(x)), keeping the numbers of frames and bins."""

    def __init__(self, inputs: int, channels: int, shape: tuple[int, int]) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, channels, shape, padding=(shape[0] // 2, shape[1] // 2), bias=False)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))

    def kernel(self) -> Tensor:
        """The weights as a 3x3 kernel, with zeros around a smaller one."""
        frames, bins = (1 - size // 2 for size in self.conv.kernel_size)
        return functional.pad(self.conv.weight, (bins, bins, frames, frames))

    def folded(self) -> tuple[Tensor, Tensor]:
        """The 3x3 kernel and bias that equal this layer under its running statistics."""
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None
        assert variance is not None
        scale = self.norm.weight * torch.rsqrt(variance + self.norm.eps)
        return self.kernel() * scale[:, None, None, None], self.norm.bias - mean * scale


class Convolution(nn.Module):
    """u = the sum over kernel shapes of BN(conv(x)).

    With 3x3, 1x3 and 3x1 kernels this is the asymmetric convolution block (ACB) of Ding et al., "ACNet" (2019).
    """

    def __init__(self, inputs: int, channels: int, shapes: Sequence[tuple[int, int]]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(ConvNorm(inputs, channels, shape) for shape in shapes)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            # Folding costs far less than the convolution, so it is redone on each call and cannot go stale.
            kernels, biases = zip(*(b.folded() for b in self.branches if isinstance(b, ConvNorm)), strict=True)
            return functional.conv2d(x, sum(kernels[1:], kernels[0]), sum(biases[1:], biases[0]), padding=1)
        first, *others = (branch(x) for branch in self.branches)
        return sum(others, first)

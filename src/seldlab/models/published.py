"""The networks of other shapes that the EleAttG paper compares with. They take and give what `Crnn` does."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from seldlab.models.recurrent import Gru


def _conv_norm_relu(inputs: int, channels: int, groups: int = 1) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, channels, 3, padding=1, groups=groups, bias=False),
        nn.BatchNorm2d(channels),
        nn.ReLU(True),
    ]


def _run_blocks(blocks: nn.Module, planes: Tensor, dtype: torch.dtype) -> Tensor:
    with torch.autocast(planes.device.type, dtype, enabled=dtype != torch.float32):
        return blocks(planes.contiguous(memory_format=torch.channels_last)).to(planes.dtype)


class Cnn9(nn.Module):
    """Kong et al., "Cross-task learning for audio tagging, sound event detection and spatial localization" (2019)."""

    def __init__(self, planes: int, channels: int) -> None:
        super().__init__()
        self.width, self.conv_dtype = 8 * channels, torch.float32
        self.blocks = nn.Sequential()
        for inputs, width in zip(
            (planes, channels, 2 * channels, 4 * channels), (channels * 2**n for n in range(4)), strict=True
        ):
            self.blocks.extend(nn.Sequential(*_conv_norm_relu(inputs, width), *_conv_norm_relu(width, width)))
            if width < self.width:
                self.blocks.append(nn.AvgPool2d(2, ceil_mode=True))

    def forward(self, planes: Tensor) -> Tensor:
        pooled = _run_blocks(self.blocks, planes, self.conv_dtype).mean(dim=3).transpose(1, 2)
        return pooled.repeat_interleave(8, dim=1)[:, : planes.shape[2]]


class Arborescent(nn.Module):
    """Krause and Kowalczyk, "Arborescent neural network architectures for SELD" (2019).

    Filters see one plane, then a pair, then all magnitudes or all phases. Detection and direction have recurrent layers
    of their own, whose outputs stand side by side.
    """

    GROUPS = (8, 4, 2)

    def __init__(
        self, planes: int, bins: int, channels: int, pools: Sequence[tuple[int, int]], rnn_size: int, rnn_layers: int
    ) -> None:
        super().__init__()
        self.width, self.conv_dtype = rnn_size, torch.float32
        self.blocks = nn.Sequential()
        for inputs, groups, pool in zip((planes, channels, channels), self.GROUPS, pools, strict=True):
            self.blocks.extend(nn.Sequential(*_conv_norm_relu(inputs, channels, groups), nn.MaxPool2d(pool)))
        sizes = [channels * bins // math.prod(pool for _, pool in pools), *[rnn_size] * (rnn_layers - 1)]
        self.detection, self.direction = (nn.Sequential(*(Gru(size, rnn_size) for size in sizes)) for _ in range(2))

    def forward(self, planes: Tensor) -> Tensor:
        frames = _run_blocks(self.blocks, planes, self.conv_dtype).permute(0, 2, 3, 1).flatten(2)
        return torch.cat([self.detection(frames), self.direction(frames)], dim=-1)

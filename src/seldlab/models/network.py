"""The convolutional recurrent network that every named model is a setting of."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from seldlab.models.attention import Conformer, SelfAttention
from seldlab.models.block import ConvBlock, OwnBlock
from seldlab.models.convolution import ConvKind
from seldlab.models.first_block import run_first_block, suits_fast_path
from seldlab.models.gating import ActivationKind
from seldlab.models.recurrent import EleAttGru, Gru

Factory = Callable[[int, int], nn.Module]  # from the widths of the input and the output
SEQUENCE_LAYERS: dict[str, Factory] = {
    "gru": Gru,
    "eleattg": EleAttGru,
    "attention": SelfAttention,
    "conformer": Conformer,
}


class Crnn(nn.Module):
    """(batch, plane, frame, bin) -> (batch, pooled frame, width). Adavanne et al., "SELDnet" (2019).

    `conv_dtype` is the precision of the convolution blocks. Parameters, batch-norm statistics, the recurrent layers
    and the output stay in fp32.
    """

    def __init__(
        self,
        planes: int,
        bins: int,
        *,
        conv: ConvKind,
        activation: ActivationKind,
        se_ratio: int | None,
        rnn: str | Factory,
        channels: int,
        frequency_pools: Sequence[int],
        time_pools: Sequence[int],
        rnn_size: int,
        rnn_layers: int,
        block: Factory | None = None,
    ) -> None:
        super().__init__()
        self.width = rnn_size
        self.conv_dtype = torch.float32

        self.blocks = nn.Sequential()
        inputs = planes
        for pool in zip(time_pools, frequency_pools, strict=True):
            self.blocks.append(
                ConvBlock(inputs, channels, conv=conv, activation=activation, se_ratio=se_ratio, pool=pool)
                if block is None
                else OwnBlock(block(inputs, channels), pool)
            )
            inputs = channels

        self.recurrent = nn.Sequential()
        inputs = channels * (bins // math.prod(frequency_pools))
        for _ in range(rnn_layers):
            self.recurrent.append((SEQUENCE_LAYERS[rnn] if isinstance(rnn, str) else rnn)(inputs, rnn_size))
            inputs = rnn_size

    def forward(self, planes: Tensor) -> Tensor:
        # A caller's autocast must not reach the batch statistics or the recurrent state.
        with torch.autocast(planes.device.type, enabled=False):
            maps = self._convolve(planes.contiguous(memory_format=torch.channels_last))
            frames = maps.permute(0, 2, 3, 1).flatten(2)  # (batch, frame, bin * channel)
            return self.recurrent(frames.to(planes.dtype))

    def _convolve(self, maps: Tensor) -> Tensor:
        blocks = list(self.blocks)
        reduced = self.conv_dtype != maps.dtype
        if suits_fast_path(first := blocks[0], maps):
            maps = run_first_block(first, maps, self.conv_dtype)
            del blocks[0]
        with torch.autocast(maps.device.type, self.conv_dtype, enabled=reduced):
            for block in blocks:
                maps = block(maps)
        return maps

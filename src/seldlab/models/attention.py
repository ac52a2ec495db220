"""Attention layers that stand in for recurrent ones: (batch, frame, input) -> (batch, frame, size).

Neither has a positional encoding: the convolutions give each frame its neighbourhood.
"""

from torch import Tensor, nn
from torchaudio.models.conformer import ConformerLayer

HEADS = 4
EXPANSION = 4
KERNEL_FRAMES = 31
DROPOUT = 0.1


def _projection(inputs: int, size: int) -> nn.Module:
    return nn.Identity() if inputs == size else nn.Linear(inputs, size)


class SelfAttention(nn.Module):
    """The encoder layer of Vaswani et al., "Attention is all you need" (2017)."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.projection = _projection(inputs, size)
        self.layer = nn.TransformerEncoderLayer(size, HEADS, EXPANSION * size, DROPOUT, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(self.projection(x))


class Conformer(nn.Module):
    """Feed-forward, self-attention, convolution, feed-forward. Gulati et al., "Conformer" (2020)."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.projection = _projection(inputs, size)
        self.layer = ConformerLayer(size, EXPANSION * size, HEADS, KERNEL_FRAMES, DROPOUT)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(self.projection(x).transpose(0, 1), None).transpose(0, 1)

"""Bidirectional recurrent layers: (batch, frame, input) -> (batch, frame, size), the two directions multiplied."""

from typing import Literal

import torch
from torch import Tensor, nn

RecurrentKind = Literal["gru", "eleattg"]


class Gru(nn.Module):
    """The recurrent layer of Adavanne et al., "SELDnet" (2019)."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, size, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        forwards, backwards = self.gru(x)[0].chunk(2, dim=-1)
        return forwards * backwards


class AttentionCell(nn.Module):
    """a = sigmoid(Wx x + Wh h + b), then h' = GRU(a * x, h)."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, inputs)
        self.from_state = nn.Linear(size, inputs, bias=False)
        self.gru = nn.GRUCell(inputs, size)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, frame, input) -> the state after each frame."""
        states = [x.new_zeros(len(x), self.gru.hidden_size)]
        for frame, drive in zip(x.unbind(1), self.from_input(x).unbind(1), strict=True):
            attention = torch.sigmoid(drive + self.from_state(states[-1]))
            states.append(self.gru(attention * frame, states[-1]))
        return torch.stack(states[1:], dim=1)


class EleAttGru(nn.Module):
    """A GRU behind an element-wise attention gate. Zhang et al., "EleAtt-RNN" (2019)."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.forwards = AttentionCell(inputs, size)
        self.backwards = AttentionCell(inputs, size)

    def forward(self, x: Tensor) -> Tensor:
        return self.forwards(x) * self.backwards(x.flip(1)).flip(1)

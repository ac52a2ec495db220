"""The papers' network in plain fp32 PyTorch, one line per equation.

It shares no code with seldlab. The tests compare seldlab with it, and the benchmark times it as "plain PyTorch".
"""

import math

import torch
from torch import nn
from torch.nn import functional


def conv_bn(inputs, channels, frames, bins):
    conv = nn.Conv2d(inputs, channels, (frames, bins), padding=(frames // 2, bins // 2), bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(channels))


class PlainConvolution(nn.Module):
    def __init__(self, inputs, channels, conv):
        super().__init__()
        self.asymmetric = conv == "asymmetric"
        self.square = conv_bn(inputs, channels, 3, 3)
        if self.asymmetric:
            self.horizontal = conv_bn(inputs, channels, 1, 3)
            self.vertical = conv_bn(inputs, channels, 3, 1)

    def forward(self, x):
        if self.asymmetric:
            return self.square(x) + self.horizontal(x) + self.vertical(x)
        return self.square(x)


class PlainBlock(nn.Module):
    def __init__(self, inputs, channels, *, conv, activation, se_ratio, pool):
        super().__init__()
        self.activation, self.se_ratio, self.pool = activation, se_ratio, pool
        self.u = PlainConvolution(inputs, channels, conv)
        if activation == "glu":
            self.second_u = PlainConvolution(inputs, channels, conv)
        if activation == "context_gate":
            self.conv1x1 = nn.Conv2d(channels, channels, 1)
        if se_ratio is not None:
            self.w1 = nn.Linear(channels, channels // se_ratio)
            self.w2 = nn.Linear(channels // se_ratio, channels)
            self.s = nn.Identity() if inputs == channels else conv_bn(inputs, channels, 1, 1)

    def forward(self, x):
        u = self.u(x)
        if self.activation == "glu":
            v = u * torch.sigmoid(self.second_u(x))
        elif self.activation == "context_gate":
            v = u * torch.sigmoid(self.conv1x1(u))
        else:
            v = torch.relu(u)
        if self.se_ratio is None:
            y = v
        else:
            y = v * torch.sigmoid(self.w2(torch.relu(self.w1(v.mean(dim=(2, 3))))))[:, :, None, None] + self.s(x)
        return functional.max_pool2d(y, self.pool)


class PlainEleAttDirection(nn.Module):
    def __init__(self, inputs, size):
        super().__init__()
        self.wx = nn.Linear(inputs, inputs)
        self.wh = nn.Linear(size, inputs, bias=False)
        self.gru = nn.GRUCell(inputs, size)

    def forward(self, x):
        h = x.new_zeros(x.shape[0], self.gru.hidden_size)
        states = []
        for t in range(x.shape[1]):
            a = torch.sigmoid(self.wx(x[:, t]) + self.wh(h))
            h = self.gru(a * x[:, t], h)
            states.append(h)
        return torch.stack(states, dim=1)


class PlainRecurrent(nn.Module):
    def __init__(self, inputs, size, rnn):
        super().__init__()
        self.rnn = rnn
        if rnn == "gru":
            self.gru = nn.GRU(inputs, size, batch_first=True, bidirectional=True)
        else:
            self.forwards = PlainEleAttDirection(inputs, size)
            self.backwards = PlainEleAttDirection(inputs, size)

    def forward(self, x):
        if self.rnn == "gru":
            forwards, backwards = self.gru(x)[0].chunk(2, dim=-1)
        else:
            forwards, backwards = self.forwards(x), self.backwards(x.flip(1)).flip(1)
        return forwards * backwards


class PlainNetwork(nn.Module):
    """(batch, plane, frame, bin) -> activities (batch, frame, class) and angles (batch, frame, 2 * class).

    The defaults give the papers' CRNN.
    """

    def __init__(
        self,
        planes=8,
        bins=1024,
        *,
        conv="square",
        activation="relu",
        se_ratio=None,
        rnn="gru",
        channels=64,
        frequency_pools=(8, 8, 4),
        time_pools=(1, 1, 1),
        rnn_size=128,
        rnn_layers=2,
        classes=11,
    ):
        super().__init__()
        switches = {"conv": conv, "activation": activation, "se_ratio": se_ratio}
        pools = zip(time_pools, frequency_pools, strict=True)
        self.blocks = nn.Sequential(
            *(PlainBlock(channels if i else planes, channels, **switches, pool=pool) for i, pool in enumerate(pools))
        )
        features = channels * (bins // math.prod(frequency_pools))
        self.recurrent = nn.Sequential(
            *(PlainRecurrent(rnn_size if i else features, rnn_size, rnn) for i in range(rnn_layers))
        )
        self.activity = nn.Sequential(nn.Linear(rnn_size, 128), nn.Linear(128, classes))
        self.angles = nn.Sequential(nn.Linear(rnn_size, 128), nn.Linear(128, 2 * classes))

    def embed(self, planes):
        """Everything before the heads."""
        return self.recurrent(self.blocks(planes).permute(0, 2, 3, 1).flatten(2))

    def forward(self, planes):
        embedding = self.embed(planes)
        return torch.sigmoid(self.activity(embedding)), self.angles(embedding)

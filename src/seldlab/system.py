"""A whole SELD system, from waveform to outputs per frame, built from a config."""

import math

import torch
from torch import Tensor, nn

from seldlab.config.schema import Config
from seldlab.features.spectra import FEATURES
from seldlab.features.standardize import Standardize
from seldlab.models.heads import ActivityHead, AngleHead, VectorHead
from seldlab.models.network import Crnn

HEADS: dict[str, type[ActivityHead]] = {"angles": AngleHead, "vectors": VectorHead}


class SeldSystem(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.features = FEATURES[config.features.kind](config)
        self.standardize = Standardize(self.features.planes, config.bins)
        self.network, self.head = _build_trainable(config)

    def forward(self, waveform: Tensor) -> Tensor:
        """(batch, channel, sample) -> (batch, frame, class, the head's values)"""
        hidden = self.network(self.standardize(self.features(waveform)))
        return self.head(hidden).repeat_interleave(math.prod(self.config.model.time_pools), dim=1)

    @property
    def device(self) -> torch.device:
        return self.standardize.mean.device

    def choose_precision(self) -> str:
        """Settle `train.precision` for the device that the system is on, and return `fp32` or `bf16`."""
        precision = self.config.train.precision
        if precision == "auto":
            precision = "bf16" if has_fast_bf16(self.device) else "fp32"
        self.network.conv_dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        return precision


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def count_parameters(config: Config) -> int:
    """Builds the network without allocating it."""
    with torch.device("meta"):
        return sum(parameter.numel() for part in _build_trainable(config) for parameter in part.parameters())


def _build_trainable(config: Config) -> tuple[Crnn, ActivityHead]:
    model, loss = config.model, config.loss
    network = Crnn(
        FEATURES[config.features.kind].planes,
        config.bins,
        conv=model.conv,
        activation=model.activation,
        se_ratio=model.se_ratio,
        rnn=model.rnn,
        channels=model.channels,
        frequency_pools=model.frequency_pools,
        time_pools=model.time_pools,
        rnn_size=model.rnn_size,
        rnn_layers=model.rnn_layers,
    )
    classes = len(config.dataset.classes)
    return network, HEADS[model.head](network.width, model.head_size, classes, loss.direction, loss.direction_weight)

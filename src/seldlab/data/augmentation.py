"""Random changes to a training batch, made on the model's device."""

import torch
from torch import Tensor

from seldlab.config.schema import Config
from seldlab.geometry import XYZ_CHANNELS


def augment(waveform: Tensor, target: Tensor, config: Config) -> tuple[Tensor, Tensor]:
    """`waveform` is (batch, channel, sample); `target` is (batch, frame, class, track, xyz)."""
    batch, settings = len(waveform), config.augment
    if not (settings.symmetries or settings.gain_db):
        return waveform, target
    mix = torch.eye(4, device=waveform.device).repeat(batch, 1, 1)
    if settings.symmetries and config.dataset.convention:
        turn = symmetries().to(waveform.device)[torch.randint(16, (batch,), device=waveform.device)]
        xyz = torch.tensor(XYZ_CHANNELS[config.dataset.convention], device=waveform.device)
        mix[:, xyz[:, None], xyz] = turn
        target = torch.einsum("bij,bfctj->bfcti", turn, target)
    gain_db = settings.gain_db * (2 * torch.rand(batch, 1, 1, device=waveform.device) - 1)
    return (mix * 10 ** (gain_db / 20)) @ waveform, target


def symmetries() -> Tensor:
    """(16, xyz, xyz): optionally swap x and y, then flip any axes (Mazzon et al., 2019)."""
    swaps = torch.eye(3)[torch.tensor([[0, 1, 2], [1, 0, 2]])]
    signs = torch.cartesian_prod(*[torch.tensor([1.0, -1.0])] * 3)
    return (signs[:, None, :, None] * swaps).flatten(0, 1)

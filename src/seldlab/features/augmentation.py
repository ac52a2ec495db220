"""Random changes to a training batch, made on the model's device.

Targets are (batch, frame, class, track, xyz), and planes (batch, plane, frame, bin).
"""

import math

import torch
from torch import Tensor, nn

from seldlab.config.schema import CHANNELS, AugmentConfig, Config
from seldlab.features.scenes import LogMelPlanes, Waveforms, channel_matrix, symmetries
from seldlab.features.spectra import LogMelGcc, SpectralFeatures

RIPPLES = 6  # half-cosines across the bins that make up a random filter
MASKS = 2  # of each kind, per crop


def augment_scenes(scenes: Tensor, target: Tensor, config: Config) -> tuple[Tensor, Tensor]:
    """Changes that need not know the features. `scenes` are waveforms, or planes from the cache."""
    settings, batch = config.augment, len(scenes)
    kind = LogMelPlanes if config.features.cache else Waveforms
    if settings.symmetries:
        turn = symmetries(scenes.device)[torch.randint(16, (batch,), device=scenes.device)]
        scenes = kind.turn(scenes, channel_matrix(turn, config.dataset.convention))
        target = (target.flatten(1, -2) @ turn.mT).view(target.shape)
    if settings.gain_db:
        scenes = kind.amplify(scenes, _uniform(settings.gain_db, scenes, batch))
    # Batches are shuffled, so their first crops are a random choice. Rounding at random keeps the share on average.
    if batch > 1 and (mixed := int(settings.mix_share * batch + torch.rand(()))):
        partners = torch.arange(1, mixed + 1, device=scenes.device) % batch
        scenes = torch.cat([kind.add(scenes[:mixed], scenes[partners]), scenes[mixed:]])
        target = torch.cat([merge_targets(target[:mixed], target[partners]), target[mixed:]])
    return scenes, target


def merge_targets(first: Tensor, second: Tensor) -> Tensor:
    """The active sources of both, in the first tracks, as far as there are tracks."""
    both = torch.cat([first, second], dim=-2)
    order = (~both.any(dim=-1)).byte().argsort(dim=-1, stable=True)[..., : first.shape[-2]]
    return both.take_along_dim(order.unsqueeze(-1), dim=-2)


def augment_planes(
    planes: Tensor, target: Tensor, features: nn.Module, settings: AugmentConfig
) -> tuple[Tensor, Tensor]:
    """Changes that make other sounds of the same class: faster or slower, higher or lower, brighter or duller."""
    batch, _, frames, bins = planes.shape
    if settings.stretch:
        speed = (1 + settings.stretch) ** _uniform(1, planes, batch, 1)
        frame = (torch.arange(frames, device=planes.device) * speed).round().long() % frames
        planes = planes.gather(2, frame[:, None, :, None].expand_as(planes))
        target = target.gather(1, frame[..., None, None, None].expand_as(target))
    if settings.shift:
        steps = _uniform(settings.shift * bins, planes, batch, 1, 1, 1).round().long()
        source = (torch.arange(bins, device=planes.device) - steps).clamp(0, bins - 1)
        shifted = planes.gather(3, source.expand_as(planes))
        if isinstance(features, LogMelGcc):  # its other planes run over lags
            shifted[:, CHANNELS:] = planes[:, CHANNELS:]
        planes = shifted
    if settings.tilt_db and isinstance(features, SpectralFeatures):
        order = torch.arange(1, RIPPLES + 1, device=planes.device)[:, None]
        shapes = torch.cos(order * torch.linspace(0, math.pi, bins, device=planes.device)) / order.sqrt()
        planes = features.equalize(planes, _uniform(settings.tilt_db, planes, batch, 1, 1, RIPPLES) @ shapes)
    return planes, target


def mask_planes(standardized: Tensor, settings: AugmentConfig) -> Tensor:
    """Set stretches of frames and of bins to their mean, in all planes alike (SpecAugment; Park et al., 2019)."""
    if not (settings.time_mask or settings.frequency_mask):
        return standardized
    frames, bins = (_unmasked(standardized, *pair) for pair in ((2, settings.time_mask), (3, settings.frequency_mask)))
    return standardized * (frames[:, None, :, None] & bins[:, None, None, :])


def _unmasked(planes: Tensor, axis: int, largest_share: float) -> Tensor:
    width, place = torch.rand(2, len(planes), MASKS, 1, device=planes.device)
    width = width * largest_share
    start = place * (1 - width)
    position = (torch.arange(planes.shape[axis], device=planes.device) + 0.5) / planes.shape[axis]
    return ((position < start) | (position >= start + width)).all(dim=1)


def _uniform(limit: float, like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape).uniform_(-limit, limit)

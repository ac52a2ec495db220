"""Heads: what the network outputs for each frame and class, its loss, and how it is decoded.

A target is (batch, frame, class, track, xyz): a unit vector for each active source, and zeros otherwise.
Decoding gives a confidence (..., class, track) and unit vectors (..., class, track, xyz).
"""

import math
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

DirectionLoss = Literal["mse", "great_circle", "mae", "log_cosh"]


def branch(width: int, hidden: int | None, outputs: int) -> nn.Sequential:
    """Two linear layers with nothing between them, as in the DCASE baseline; or one, with no `hidden`."""
    if hidden is None:
        return nn.Sequential(nn.Linear(width, outputs))
    return nn.Sequential(nn.Linear(width, hidden), nn.Linear(hidden, outputs))


def angle_between(first: Tensor, second: Tensor) -> Tensor:
    """Radians. Unlike arccos, atan2 keeps a finite gradient where the vectors agree."""
    return torch.atan2(torch.linalg.cross(first, second).norm(dim=-1), (first * second).sum(dim=-1))


class ActivityHead(nn.Module):
    """An activity logit and a direction per class, from separate branches. Subclasses say what a direction is."""

    tracks = 1
    coordinates: int

    def __init__(
        self, width: int, hidden: int | None, classes: int, direction_loss: DirectionLoss, weight: float
    ) -> None:
        super().__init__()
        self.activity = branch(width, hidden, classes)
        self.direction = branch(width, hidden, classes * self.coordinates)
        self.width, self.direction_loss, self.weight = width, direction_loss, weight

    def start_at(self, prior: float) -> None:
        """Otherwise the first steps saturate the recurrent layers, just to say that most classes are silent."""
        last = self.activity[-1]
        assert isinstance(last, nn.Linear)
        nn.init.constant_(last.bias, math.log(prior / (1 - prior)))

    def forward(self, hidden: Tensor) -> Tensor:
        """(batch, frame, width) -> (batch, frame, class, 1 + coordinates)

        A network with separate streams gives twice the width: first detection's, then direction's.
        """
        direction = self.direction(hidden[..., -self.width :]).unflatten(-1, (-1, self.coordinates))
        return torch.cat([self.activity(hidden[..., : self.width]).unsqueeze(-1), direction], dim=-1)

    def decode(self, output: Tensor) -> tuple[Tensor, Tensor]:
        return output[..., :1].sigmoid(), self.unit_vectors(output[..., 1:]).unsqueeze(-2)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        logit, direction, wanted = output[..., 0], output[..., 1:], target[..., 0, :]
        active = wanted.any(dim=-1)
        if self.direction_loss == "great_circle":
            # Inactive classes get some direction too: a zero vector's gradient would be NaN even when masked.
            angle = angle_between(self.unit_vectors(direction), wanted.where(active.unsqueeze(-1), 1))
            error = _mean_where(angle.square(), active)
        else:
            error = self.coordinate_error(direction, wanted, active)
        return functional.binary_cross_entropy_with_logits(logit, active.to(logit.dtype)) + self.weight * error

    def unit_vectors(self, direction: Tensor) -> Tensor:
        raise NotImplementedError

    def coordinate_error(self, direction: Tensor, wanted: Tensor, active: Tensor) -> Tensor:
        raise NotImplementedError


class AngleHead(ActivityHead):
    """Azimuth and elevation in radians, as in both papers and the DCASE 2019 baseline."""

    coordinates = 2

    @property
    def stretch(self) -> float:
        """Under the baseline's loss, elevations of ±50° span the same range as azimuths."""
        return 180 / 50 if self.direction_loss in ("mse", "log_cosh") else 1

    def unit_vectors(self, direction: Tensor) -> Tensor:
        azimuth, elevation = direction[..., 0], direction[..., 1] / self.stretch
        return torch.stack([azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()], dim=-1)

    def coordinate_error(self, direction: Tensor, wanted: Tensor, active: Tensor) -> Tensor:
        x, y, z = wanted.unbind(dim=-1)
        angles = torch.stack([torch.atan2(y, x), torch.atan2(z, torch.hypot(x, y)) * self.stretch], dim=-1)
        # The baseline trains inactive classes towards (180°, 50°), which lies just off the grid.
        error = direction - angles.where(active.unsqueeze(-1), math.pi)
        if self.direction_loss == "mae":
            return _mean_where(error.abs().mean(dim=-1).rad2deg(), active)
        if self.direction_loss == "log_cosh":
            return (torch.logaddexp(error, -error) - math.log(2)).mean()
        return error.square().mean()


class VectorHead(ActivityHead):
    """A Cartesian direction, which has no seam at ±180°. Only active classes are trained."""

    coordinates = 3

    def unit_vectors(self, direction: Tensor) -> Tensor:
        return functional.normalize(direction, dim=-1)

    def coordinate_error(self, direction: Tensor, wanted: Tensor, active: Tensor) -> Tensor:
        return _mean_where((direction - wanted).square().mean(dim=-1), active)


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)

"""Heads whose vectors' lengths are the activity. See `heads` for the shapes of targets and of decoded outputs."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldlab.models.heads import branch


class AccdoaHead(nn.Module):
    """Activity-coupled Cartesian direction of arrival (Shimada et al., 2021)."""

    tracks = 1

    def __init__(self, width: int, hidden: int | None, classes: int) -> None:
        super().__init__()
        self.vectors = branch(width, hidden, classes * self.tracks * 3)

    def forward(self, hidden: Tensor) -> Tensor:
        """(batch, frame, width) -> (batch, frame, class, track × xyz)"""
        return self.vectors(hidden).tanh().unflatten(-1, (-1, self.tracks * 3))

    def decode(self, output: Tensor) -> tuple[Tensor, Tensor]:
        vectors = output.unflatten(-1, (self.tracks, 3))
        return vectors.norm(dim=-1).clamp(max=1), functional.normalize(vectors, dim=-1)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(output, target.flatten(-2))


class MultiAccdoaHead(AccdoaHead):
    """Three tracks a class, for several sources of one class at once (Shimada et al., 2022)."""

    tracks = 3
    assignments: Tensor
    sources_used: Tensor

    def __init__(self, width: int, hidden: int | None, classes: int) -> None:
        super().__init__(width, hidden, classes)
        # Every way to fill the tracks with the first one, two or three sources, using each at least once.
        ways = [way for way in itertools.product(range(3), repeat=3) if len(set(way)) == max(way) + 1]
        assignments = torch.tensor([[float(source == n) for source in way for n in range(3)] for way in ways])
        self.register_buffer("assignments", assignments, persistent=False)
        # As floats: weight averaging covers buffers too, and would truncate an integer 3 to 2.
        self.register_buffer("sources_used", torch.tensor([max(way) + 1.0 for way in ways]), persistent=False)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """The least error over those assignments, per frame and class. Silence is one source of length zero."""
        tracks = output.unflatten(-1, (3, 1, 3))
        pair_errors = (tracks - target.unsqueeze(-3)).square().mean(dim=-1)  # (..., track, source)
        errors = pair_errors.flatten(-2) @ self.assignments.T / 3
        sources = target.any(dim=-1).sum(dim=-1, keepdim=True).clamp(min=1)
        return errors.where(self.sources_used == sources, torch.inf).min(dim=-1).values.mean()

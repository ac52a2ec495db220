"""Combining a system's estimates: over views of a scene, over frames, over classes, and over the tracks of a class."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

SAME_SOURCE_DEGREES = 15


class Estimate(NamedTuple):
    confidence: Tensor  # (frame, class, track)
    vectors: Tensor  # (frame, class, track, xyz); only their directions count

    @property
    def weighted(self) -> Tensor:
        return self.confidence.unsqueeze(-1) * functional.normalize(self.vectors, dim=-1)


def mean_of_views(views: Sequence[Estimate]) -> Estimate:
    aligned = [views[0], *(_tracks_like(views[0], view) for view in views[1:])]
    confidences, vectors = [view.confidence for view in aligned], [view.weighted for view in aligned]
    return Estimate(torch.stack(confidences).mean(dim=0), torch.stack(vectors).sum(dim=0))


def _tracks_like(model: Estimate, view: Estimate) -> Estimate:
    """A class's tracks come in no particular order, so each view's are put in the order closest to the first's."""
    tracks = view.confidence.shape[-1]
    if tracks == 1:
        return view
    orders = torch.tensor(list(itertools.permutations(range(tracks))), device=view.confidence.device)
    agreement = (view.weighted[..., orders, :] * model.weighted.unsqueeze(-3)).sum(dim=(-1, -2))
    order = orders[agreement.argmax(dim=-1)]
    return Estimate(view.confidence.gather(-1, order), view.vectors.take_along_dim(order.unsqueeze(-1), dim=-2))


def vote_on_classes(estimate: Estimate, frames: int) -> Estimate:
    """Each frame says how many sources sound, and the `frames` around it say which classes.

    A network that wavers between two classes for one sound would otherwise report both, or neither. The frame's total
    confidence is handed out, at most 1 each, to the classes most confident nearby. For one track only.
    """
    if frames == 1:
        return estimate
    confidence = estimate.confidence
    window = torch.hann_window(frames + 2, periodic=False, device=confidence.device)[1:-1]
    nearby = functional.pad(confidence, (0, 0, 0, 0, frames // 2, frames // 2)).unfold(0, frames, 1) @ window
    rank = nearby.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    return Estimate((confidence.sum(dim=1, keepdim=True) - rank).clamp(0, 1), estimate.vectors)


def running_median(estimate: Estimate, frames: int) -> Estimate:
    """Bridges gaps and drops blips shorter than half of `frames`, and leaves longer events' edges in place."""
    confidence = estimate.confidence
    padded = confidence[torch.arange(-(frames // 2), len(confidence) + frames // 2).clamp(0, len(confidence) - 1)]
    return estimate if frames == 1 else Estimate(padded.unfold(0, frames, 1).median(dim=-1).values, estimate.vectors)


def mean_over_frames(estimate: Estimate, frames: int) -> Estimate:
    """Means of consecutive groups of frames; the last group may be short."""

    def means(values: Tensor) -> Tensor:
        series = values.flatten(1).T.unsqueeze(0)
        return functional.avg_pool1d(series, frames, ceil_mode=True)[0].T.unflatten(1, values.shape[1:])

    return estimate if frames == 1 else Estimate(means(estimate.confidence), means(estimate.weighted))


def merge_tracks(estimate: Estimate, threshold: float) -> Estimate:
    """Active tracks of one class within 15° of each other, directly or through a third, are one source."""
    confidence, unit = estimate.confidence, functional.normalize(estimate.vectors, dim=-1)
    if confidence.shape[-1] == 1:
        return estimate
    active = confidence > threshold
    close = (unit @ unit.mT > math.cos(math.radians(SAME_SOURCE_DEGREES))) & active.unsqueeze(-1) & active.unsqueeze(-2)
    same = close.float() @ close.float() > 0
    is_first = active & ~same.tril(-1).any(dim=-1)
    return Estimate((same * confidence.unsqueeze(-2)).amax(dim=-1) * is_first, same.float() @ estimate.weighted)

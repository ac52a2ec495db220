"""Either official metric, by name, on a dataset's terms."""

from collections.abc import Callable

from seldlab.config.schema import DatasetConfig
from seldlab.events import Frames
from seldlab.metrics import dcase2019, dcase2023
from seldlab.metrics.counts import Counts, Scores

JOINT = "dcase2023"
SCORES: dict[str, Callable[[Counts], Scores]] = {"dcase2019": dcase2019.scores, JOINT: dcase2023.scores}


def metrics_of(dataset: DatasetConfig) -> list[str]:
    """The dataset's own metric, then the joint one: the 2019 metric misses a right direction on a wrong class."""
    return list(dict.fromkeys([dataset.metric, JOINT]))


def scored_length(dataset: DatasetConfig, label_frames: int) -> int:
    """How many frames the 2019 metric counts for a recording of `label_frames`.

    TAU 2019's recordings last about a minute and all count as exactly one. Other audio in its layout is scored at
    its own length, or frame recall would be credited for silence that does not exist.
    """
    nominal = (dataset.scored_seconds or 0) * dataset.label_rate
    return nominal if abs(label_frames - nominal) <= nominal / 4 else label_frames


def count(metric: str, reference: Frames, prediction: Frames, dataset: DatasetConfig, length: int) -> Counts:
    if metric == JOINT:
        return dcase2023.count(reference, prediction, len(dataset.classes), dataset.label_rate)
    return dcase2019.count(reference, prediction, len(dataset.classes), dataset.label_rate, length)


def score(metric: str, counts: Counts) -> dict[str, float]:
    return {name: float(value) for name, value in SCORES[metric](counts).items()}

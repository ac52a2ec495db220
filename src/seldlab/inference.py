"""From audio to active sources per frame. Validation, testing and prediction all come through here."""

import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seldlab.config.loading import config_from_dict
from seldlab.data.crops import Audio, frame_count, read_crop, stack_crops, to_waveform
from seldlab.errors import InputError
from seldlab.events import Frames
from seldlab.files import checked_version
from seldlab.geometry import Floats, to_angles, wrap_azimuth
from seldlab.system import SeldSystem

WINDOWS_PER_BATCH = 12


def load_model(checkpoint: str | Path, device: str | torch.device = "cpu") -> SeldSystem:
    """The trained system, ready for inference. Its `config` says what it was trained on."""
    content = read_checkpoint(Path(checkpoint))
    stored = checked_version(content.get("seldlab"), Path(checkpoint))
    system = SeldSystem(config_from_dict(stored["config"]))
    system.load_state_dict({name.removeprefix("system."): value for name, value in content["state_dict"].items()})
    system.to(device).eval().choose_precision()
    return system


def read_checkpoint(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a checkpoint, such as best.ckpt in a run's folder.")
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is no seldlab checkpoint. Copy a run's best.ckpt again.") from None


@torch.no_grad()
def run_windows(system: SeldSystem, audio: Audio) -> Iterator[Tensor]:
    """Outputs (frame, class, value), one stretch after another, so that memory does not grow with the audio.

    Windows have the training length: squeeze-excitation and the recurrent layers see a whole window, so another
    length would be another model.
    """
    config = system.config
    length, frames = config.train.frames, frame_count(audio, config)
    whole_labels = config.frames_per_label  # so that no label frame straddles two stretches
    stretch = length * whole_labels * -(-WINDOWS_PER_BATCH // whole_labels)
    for first in range(0, frames, stretch):
        starts = range(first, min(first + stretch, frames), length)
        crops = stack_crops([read_crop(audio, start, length, config) for start in starts])
        yield system(to_waveform(crops.to(system.device))).flatten(0, 1)[: frames - first]


def detect(system: SeldSystem, outputs: Iterable[Tensor]) -> tuple[Frames, Floats]:
    """The sources in the outputs of `run_windows`, at the dataset's label rate, and the confidence in each."""
    stretches, first = [], 0
    for output in outputs:
        confidence, vectors = (_mean_over(part, system.config.frames_per_label) for part in system.head.decode(output))
        active = confidence > system.config.model.threshold
        frame, label, _ = active.nonzero(as_tuple=True)
        stretches.append([part.cpu().numpy() for part in (frame + first, label, vectors[active], confidence[active])])
        first += len(confidence)
    frames, labels, directions, confidences = map(np.concatenate, zip(*stretches, strict=True))
    azimuth, elevation = to_angles(directions.astype(np.float64))
    # Two decimals keep the written files short, and equal to what is scored in memory.
    found = Frames(frames, labels, wrap_azimuth(azimuth.round(2)).round(2), elevation.round(2))
    return found, confidences.astype(np.float64)


def _mean_over(values: Tensor, frames: int) -> Tensor:
    """Means of consecutive groups of frames; the last group may be short."""
    whole = len(values) - len(values) % frames
    means = values[:whole].unflatten(0, (whole // frames, frames)).mean(dim=1)
    return means if whole == len(values) else torch.cat([means, values[whole:].mean(dim=0, keepdim=True)])

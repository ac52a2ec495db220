"""Compact features of the training audio, computed once and kept in the cache folder as float16."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from seldlab.config.schema import Config
from seldlab.data.audio import AudioFile
from seldlab.data.crops import frame_count, read_crop, to_waveform
from seldlab.data.fingerprint import file_stamp
from seldlab.features.spectra import FEATURES
from seldlab.files import cache_folder, digest, replacing
from seldlab.runs import RESULTS_VERSION

MAX_BYTES = 2_000_000_000  # per dataset and choice of features
FRAMES_AT_ONCE = 200

log = logging.getLogger(__name__)


class FeatureCache:
    """Recordings past the size limit are computed when read, with the same result."""

    def __init__(self, config: Config, recordings: Sequence[AudioFile]) -> None:
        self.config, self.features = config, FEATURES[config.features.kind](config)
        folder = cache_folder() / "features" / digest([RESULTS_VERSION, config.data, asdict(config.features)])
        wanted = {audio: folder / f"{file_stamp(audio.path)}.npy" for audio in recordings}
        with FileLock(folder / ".lock"):
            room = MAX_BYTES - sum(path.stat().st_size for path in folder.iterdir())
            missing = {audio: path for audio, path in wanted.items() if not path.exists()}
            if missing:
                log.info("Caching the features of %d recordings in %s", len(missing), folder)
            for audio, path in missing.items():
                room -= 2 * self.features.planes * self._stored_frames(audio) * config.bins + 128
                if room >= 0:
                    self._store(audio, path)
        self.paths = {audio: path for audio, path in wanted.items() if path.exists()}

    def read(self, audio: AudioFile, first: int, frames: int) -> Tensor:
        """(plane, frame, bin)"""
        if audio not in self.paths:
            return self._compute(audio, first, frames)
        stored = np.load(self.paths[audio], mmap_mode="r")
        wanted = np.minimum(np.arange(first, first + frames), len(stored) - 1)  # the last frame is silence
        return torch.from_numpy(stored[wanted]).transpose(0, 1)

    def _stored_frames(self, audio: AudioFile) -> int:
        """Up to the first frame whose window lies wholly past the end."""
        return frame_count(audio, self.config) + self.config.fft_size // self.config.hop + 1

    def _compute(self, audio: AudioFile, first: int, frames: int) -> Tensor:
        return self.features(to_waveform(read_crop(audio, first, frames, self.config)[None]))[0].half()

    def _store(self, audio: AudioFile, path: Path) -> None:
        frames = self._stored_frames(audio)
        pieces = [self._compute(audio, first, FRAMES_AT_ONCE) for first in range(0, frames, FRAMES_AT_ONCE)]
        with replacing(path) as draft, draft.open("wb") as file:
            np.save(file, torch.cat(pieces, dim=1)[:, :frames].transpose(0, 1).contiguous().numpy())

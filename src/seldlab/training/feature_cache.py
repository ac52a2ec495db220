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
from seldlab.data.corpus import Recording
from seldlab.data.crops import frame_count, read_crop, to_waveform
from seldlab.data.demo import data_folder
from seldlab.data.fingerprint import audio_checksums
from seldlab.features.spectra import FEATURES
from seldlab.files import cache_folder, digest, replacing
from seldlab.runs import RESULTS_VERSION

MAX_BYTES = 2_000_000_000  # per choice of features
HEADER_BYTES = 128  # of a .npy file
FRAMES_AT_ONCE = 200

log = logging.getLogger(__name__)


class FeatureCache:
    """Files are named by their audio's content. A recording that has none is computed when read."""

    def __init__(self, config: Config, recordings: Sequence[Recording]) -> None:
        self.config, self.features = config, FEATURES[config.features.kind](config)
        folder = cache_folder() / "features" / digest([RESULTS_VERSION, asdict(config.features)])
        checksums = audio_checksums(data_folder(config), recordings)
        self.paths = {each.audio: folder / f"{own}.npy" for each, own in zip(recordings, checksums, strict=True)}
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            self._fill(folder)

    def read(self, audio: AudioFile, first: int, frames: int) -> Tensor:
        """(plane, frame, bin)"""
        try:
            stored = np.load(self.paths[audio], mmap_mode="r")
        except FileNotFoundError:  # past the size limit, or another run needed the room
            return self._compute(audio, first, frames)
        wanted = np.minimum(np.arange(first, first + frames), len(stored) - 1)  # the last frame is silence
        return torch.from_numpy(stored[wanted]).transpose(0, 1)

    def _fill(self, folder: Path) -> None:
        """Store the recordings that fit. Other audio keeps the room that is left, the most recently used first."""
        room, own = MAX_BYTES, {}
        for audio, path in self.paths.items():
            size = 2 * self.features.planes * self._stored_frames(audio) * self.config.bins + HEADER_BYTES
            if path not in own and size <= room:
                room, own[path] = room - size, audio
        for path in sorted(set(folder.iterdir()) - own.keys(), key=lambda path: -path.stat().st_mtime_ns):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
        if missing := sum(not path.exists() for path in own):
            log.info("Caching the features of %d recordings in %s", missing, folder)
        for path, audio in own.items():
            if path.exists():
                path.touch()
            else:
                self._store(audio, path)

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

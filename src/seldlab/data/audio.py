"""Reading audio files, a stretch at a time."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from seldlab.errors import InputError

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg")


@dataclass(frozen=True)
class AudioFile:
    path: Path
    sample_rate: int
    channels: int
    samples: int
    is_16_bit: bool

    def read(self, start: int, length: int) -> NDArray[Any]:
        """(sample, channel), with zeros outside the file. 16-bit audio stays int16, which reads 8 times as fast."""
        stretch = np.zeros((length, self.channels), np.int16 if self.is_16_bit else np.float32)
        first, last = max(start, 0), min(start + length, self.samples)
        if first < last:
            with soundfile.SoundFile(self.path) as file:
                file.seek(first)
                file.read(out=stretch[first - start : last - start])
        return stretch


def open_audio(path: Path) -> AudioFile:
    """Reads the header only."""
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot read {path} as audio: {error.error_string} Copy or download it again.") from None
    # libsndfile opens a truncated WAV without complaint, and only logs the two sizes.
    sizes = re.search(r"^data\s*: (\d+) \(should be (\d+)\)", info.extra_info, re.MULTILINE)
    is_streamed = sizes and int(sizes[1]) >= 0x7FFF0000 and int(sizes[1]) & 0xFFFF in (0, 0xFFFF, 0xF000)
    if info.frames == 0 or (sizes and int(sizes[2]) < int(sizes[1]) and not is_streamed):
        raise InputError(f"{path} is truncated: it ends after {info.duration:.1f} s. Copy or download it again.")
    return AudioFile(path, info.samplerate, info.channels, info.frames, info.subtype == "PCM_16")

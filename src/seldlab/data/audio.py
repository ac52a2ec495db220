"""Reading audio files, a stretch at a time."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from seldlab.errors import InputError

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".amb")
SAMPLE_RATES = range(1000, 768_001)
_LONGEST_OGG_PAGE = 2**19  # in samples

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class AudioFile:
    path: Path
    sample_rate: int
    channels: int
    samples: int
    is_16_bit: bool
    is_b_format: bool = False  # the header of an .amb file declares FuMa

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate

    def read(self, start: int, length: int) -> NDArray[Any]:
        """(sample, channel), with zeros outside the file. 16-bit audio stays int16, which reads 8 times as fast."""
        stretch = np.zeros((length, self.channels), np.int16 if self.is_16_bit else np.float32)
        first, last = max(start, 0), min(start + length, self.samples)
        if first < last:
            try:
                with soundfile.SoundFile(self.path) as file:
                    _seek(file, first)
                    is_whole = len(file.read(out=stretch[first - start : last - start])) == last - first
            except soundfile.LibsndfileError:
                is_whole = False
            if not is_whole:
                raise InputError(
                    f"{self.path} is truncated or damaged before {last / self.sample_rate:.1f} s. "
                    "Copy or download it again."
                )
        return stretch

    def read_floats(self, start: int, length: int) -> Samples:
        """As `read`, with full scale at 1."""
        stretch = self.read(start, length)
        if self.is_16_bit:
            return stretch * np.float32(2**-15)
        if not np.isfinite(stretch).all():
            raise InputError(f"{self.path} holds samples that are NaN or infinite. Export it again.")
        return stretch


def open_audio(path: Path) -> AudioFile:
    """Reads the header only."""
    try:
        info = soundfile.info(path)
    except soundfile.LibsndfileError as error:
        raise InputError(f"Cannot read {path} as audio: {error.error_string} Copy or download it again.") from None
    except UnicodeEncodeError:
        raise InputError(f"The name of {path} is not valid text. Rename the file.") from None
    if info.frames == 0 or _is_cut_short(info.extra_info):
        raise InputError(f"{path} is truncated: it ends after {info.duration:.1f} s. Copy or download it again.")
    if info.frames >= 2**62:
        raise InputError(f"{path} does not state its length. Convert it to WAV.")
    if info.samplerate not in SAMPLE_RATES:
        raise InputError(f"{path} has a sample rate of {info.samplerate} Hz. Convert it to 1 to 768 kHz.")
    is_b_format = "Ambisonic B" in info.extra_info
    return AudioFile(path, info.samplerate, info.channels, info.frames, info.subtype == "PCM_16", is_b_format)


def _seek(file: soundfile.SoundFile, position: int) -> None:
    """libsndfile lands on the wrong sample in an Ogg file's last page, so that page is read up to."""
    safe = min(position, max(file.frames - _LONGEST_OGG_PAGE, 0)) if file.format == "OGG" else position
    file.seek(safe)
    if safe < position:
        file.read(position - safe, "float32")


def _is_cut_short(log: str) -> bool:
    """libsndfile opens a truncated WAV or Ogg file without complaint, and only logs what it noticed."""
    if sizes := re.search(r"^data\s*: (\d+) \(should be (\d+)\)", log, re.MULTILINE):
        promised, found = map(int, sizes.groups())
        is_placeholder = promised >= 0x7FFF0000 and promised & 0xFFFF in (0, 0xFFFF, 0xF000)  # written to a pipe
        return found < promised and not is_placeholder
    if sizes := re.search(r"frame count (\d+) does not match value from 'ds64' chunk of (\d+)", log):
        return int(sizes[1]) < int(sizes[2])
    return "lacks an end-of-stream bit" in log and "Junk after the last page" in log

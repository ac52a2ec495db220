"""First-order ambisonics in its three conventions, which differ in channel order and gain only."""

import math

import numpy as np

from seldlab.config.schema import CHANNELS
from seldlab.data.audio import AudioFile, Samples
from seldlab.errors import InputError
from seldlab.geometry import XYZ_CHANNELS

CONVENTION_ADVICE = (
    "Give --convention ambix for most recorders, STARSS and 360° video, fuma for older B-format in the order "
    "W, X, Y, Z, or n3d for TAU 2019."
)
# The gain of W, and of X for a source straight ahead.
_GAINS = {"ambix": (1, 1), "n3d": (1, math.sqrt(3)), "fuma": (math.sqrt(0.5), 1)}


def conversion(source: str, target: str) -> Samples:
    """The matrix that converts audio (sample, channel), multiplied from the right."""
    matrix = np.zeros((CHANNELS, CHANNELS), np.float32)
    omni, directional = np.divide(_GAINS[target], _GAINS[source])
    matrix[0, 0], matrix[XYZ_CHANNELS[source], XYZ_CHANNELS[target]] = omni, directional
    return matrix


def require_ambisonic(audio: AudioFile) -> None:
    """Of any order, since the first four channels are the first order."""
    if audio.channels <= 2:
        raise InputError(
            f"{audio.path} is {'mono' if audio.channels == 1 else 'stereo'}, which does not hold the directions of "
            "sounds around the microphone. Give four-channel ambisonics (B-format)."
        )
    if math.isqrt(audio.channels) ** 2 != audio.channels:
        raise InputError(
            f"{audio.path} has {audio.channels} channels, but ambisonics has 4, 9, 16, 25 and so on. "
            "Export the four first-order channels alone."
        )

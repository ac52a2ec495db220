import numpy as np
import pytest
import soundfile

from seldlab.data.ambisonics import conversion
from seldlab.data.audio import open_audio
from seldlab.errors import InputError
from tests.data.scenes import encode

NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (48_000, 4))
KINDS = [
    ("wav", "WAV", "PCM_16"),
    ("wav", "WAVEX", "PCM_24"),
    ("wav", "WAV", "PCM_32"),
    ("wav", "WAV", "FLOAT"),
    ("wav", "RF64", "PCM_16"),
    ("flac", "FLAC", "PCM_24"),
    ("ogg", "OGG", "VORBIS"),
]


@pytest.fixture(params=KINDS, ids="-".join)
def path(request, tmp_path):
    suffix, container, subtype = request.param
    soundfile.write(tmp_path / f"a.{suffix}", NOISE, 16_000, subtype, format=container)
    return tmp_path / f"a.{suffix}"


def test_a_stretch_is_that_part_of_the_file_with_zeros_outside(path):
    padded = np.pad(soundfile.read(path, dtype="float32")[0], [(1000, 1000), (0, 0)])
    for start in (-1000, -300, 20_011, 47_700, 48_000):
        np.testing.assert_array_equal(open_audio(path).read_floats(start, 700), padded[1000 + start :][:700])


def test_a_truncated_file_is_refused(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{path.name} is truncated"):
        open_audio(path).read(0, len(NOISE))


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    soundfile.write(tmp_path / "a.wav", NOISE, 16_000)
    content = bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    (tmp_path / "a.wav").write_bytes(content)
    assert open_audio(tmp_path / "a.wav").samples == len(NOISE)


def test_nan_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", NOISE * [1, np.nan, 1, 1], 16_000, "FLOAT")
    with pytest.raises(InputError, match="NaN"):
        open_audio(tmp_path / "a.wav").read_floats(0, 10)


@pytest.mark.parametrize("source", ["ambix", "n3d", "fuma"])
@pytest.mark.parametrize("target", ["ambix", "n3d", "fuma"])
def test_conversion_equals_encoding_in_the_other_convention(source, target):
    converted = encode(NOISE[:9, 0], 50, -20, source) @ conversion(source, target)
    np.testing.assert_allclose(converted, encode(NOISE[:9, 0], 50, -20, target), atol=1e-6)

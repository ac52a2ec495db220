"""The input features. Each maps a waveform (batch, channel, sample) to planes (batch, plane, frame, bin)."""

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks
from torchaudio.transforms import Spectrogram

from seldlab.config.schema import CHANNELS, Config

POWER_FLOOR = 1e-8  # far below the noise of 16-bit audio


class Stft(nn.Module):
    """To (batch, channel, frame, bin). The waveform brings half an FFT of context at each end, instead of padding."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.transform = Spectrogram(config.fft_size, config.window, config.hop, power=None, center=False)

    def forward(self, waveform: Tensor) -> Tensor:
        return self.transform(waveform).transpose(-1, -2)


class MagnitudePhase(nn.Module):
    """The papers' input: each channel's linear magnitude, then each channel's phase, without the DC bin."""

    planes = 2 * CHANNELS

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.stft = Stft(config)

    def forward(self, waveform: Tensor) -> Tensor:
        spectrum = self.stft(waveform)[..., 1:]
        # Contiguous parts vectorise, which makes this twice as fast as abs() and angle().
        real, imaginary = spectrum.real.contiguous(), spectrum.imag.contiguous()
        return torch.cat([torch.hypot(real, imaginary), torch.atan2(imaginary, real)], dim=1)


class LogMelIntensity(nn.Module):
    """Each channel's log-mel spectrum, then the intensity vector's three components (Cao et al., 2019)."""

    planes = CHANNELS + 3
    filters: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.stft = Stft(config)
        rate = config.dataset.sample_rate
        filters = melscale_fbanks(config.fft_size // 2 + 1, 50.0, rate / 2, config.features.mel_bands, rate)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        spectrum = self.stft(waveform)
        real, imaginary = spectrum.real.contiguous(), spectrum.imag.contiguous()
        power = torch.addcmul(real.square(), imaginary, imaginary)
        intensity = torch.addcmul(real[:, :1] * real[:, 1:], imaginary[:, :1], imaginary[:, 1:])
        energy = power[:, :1] + power[:, 1:].mean(dim=1, keepdim=True) + POWER_FLOOR
        return torch.cat([(power @ self.filters + POWER_FLOOR).log(), intensity.div_(energy) @ self.filters], dim=1)


FEATURES: dict[str, type[MagnitudePhase | LogMelIntensity]] = {
    "magnitude_phase": MagnitudePhase,
    "logmel_intensity": LogMelIntensity,
}

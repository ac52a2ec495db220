"""Waveforms to planes, as modules that run on the model's device."""

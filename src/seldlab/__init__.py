"""Ablation studies for sound event localization and detection."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# Activations reach 0.5 GB a tensor, so page faults dominate a CPU step. Torch reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

if TYPE_CHECKING:
    from seldlab.config.loading import load_config
    from seldlab.errors import InputError
    from seldlab.inference import load_model
    from seldlab.prediction.recording import predict
    from seldlab.training.datamodule import SeldDataModule
    from seldlab.training.module import SeldModule

__all__ = ["InputError", "SeldDataModule", "SeldModule", "load_config", "load_model", "predict"]

_HOMES = {
    "InputError": "errors",
    "SeldDataModule": "training.datamodule",
    "SeldModule": "training.module",
    "load_config": "config.loading",
    "load_model": "inference",
    "predict": "prediction.recording",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that commands without torch do not wait for it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'seldlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"seldlab.{_HOMES[name]}"), name)

"""What the schema's types cannot say: ranges, and settings that must fit each other."""

import math
import re
from operator import attrgetter

from seldlab.config.schema import Config, DatasetConfig
from seldlab.errors import InputError, suggestion

_RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**32 - 1),
    "features.frame_rate": (1, 1000),
    "features.window_seconds": (0.001, 1),
    "features.mel_bands": (1, 1024),
    "model.se_ratio": (1, 4096),
    "model.channels": (1, 4096),
    "model.frequency_pools": (1, 4096),
    "model.time_pools": (1, 1000),
    "model.rnn_size": (1, 8192),
    "model.rnn_layers": (1, 32),
    "model.head_size": (1, 8192),
    "model.threshold": (0, 1),
    "loss.direction_weight": (0, 1e6),
    "augment.gain_db": (0, 60),
    "train.epochs": (1, 100_000),
    "train.steps_per_epoch": (1, 1_000_000),
    "train.patience": (1, 100_000),
    "train.batch_size": (1, 8192),
    "train.frames": (2, 100_000),
    "train.learning_rate": (1e-12, math.inf),
    "train.ranks": (1, 64),
    "train.workers": (0, 256),
    "wandb.timeout_seconds": (1, 86_400),
    "slurm.cpus": (1, 1024),
    "slurm.parallelism": (1, 100_000),
    "slurm.max_requeues": (0, 1000),
}


def check_config(config: Config) -> None:
    dataset, features, model, train = config.dataset, config.features, config.model, config.train
    check_dataset(dataset)
    for key, (low, high) in _RANGES.items():
        value = attrgetter(key)(config)
        for number in value if isinstance(value, list) else [value]:
            _require(
                number is None or (low <= number <= high and math.isfinite(number)),
                f"{key} is {value}, but must be from {low:,} to {high:,}.",
            )
    _require(config.fold in dataset.folds, f"There is no fold {config.fold}. {suggestion(config.fold, dataset.folds)}")
    if model.se_ratio is not None and model.channels % model.se_ratio:
        divisors = [str(n) for n in range(1, model.channels + 1) if model.channels % n == 0]
        raise InputError(
            f"model.se_ratio ({model.se_ratio}) must divide model.channels ({model.channels}). "
            f"Choose from {', '.join(divisors)}, or null for no squeeze-excitation."
        )
    _require(
        len(model.frequency_pools) == len(model.time_pools) > 0,
        "model.frequency_pools and model.time_pools each need one entry per convolution block.",
    )
    _require(
        config.bins % math.prod(model.frequency_pools) == 0,
        f"The product of model.frequency_pools {model.frequency_pools} must divide the features' {config.bins} bins.",
    )
    _require(
        train.frames % math.prod(model.time_pools) == 0,
        f"The product of model.time_pools {model.time_pools} must divide train.frames ({train.frames}).",
    )
    _require(
        dataset.sample_rate % features.frame_rate == 0 and features.frame_rate % dataset.label_rate == 0,
        f"features.frame_rate ({features.frame_rate}) must divide dataset.sample_rate ({dataset.sample_rate}) "
        f"and be a multiple of dataset.label_rate ({dataset.label_rate}).",
    )
    _require(
        train.batch_size % train.ranks == 0,
        f"train.batch_size ({train.batch_size}) is global, so it must be a multiple of the {train.ranks} devices "
        "per run. Change either.",
    )
    if dataset.audio_format != "foa":
        _require(
            features.kind != "logmel_intensity",
            "Intensity vectors need FOA audio. With MIC audio, set features.kind=magnitude_phase.",
        )
        _require(
            not config.augment.symmetries,
            "The 16 symmetries hold for FOA audio only. With MIC audio, set augment.symmetries=false.",
        )
    _require(
        re.fullmatch(r"[^/\\#?%:]{1,128}", config.wandb.project) is not None,
        r"wandb.project must have 1 to 128 characters, and none of / \ # ? % :",
    )


def check_dataset(dataset: DatasetConfig) -> None:
    where = f"Dataset {dataset.name}"
    _require(
        0 < len({name.casefold() for name in dataset.classes}) == len(dataset.classes) <= 1000,
        f"{where}: `classes` must list 1 to 1,000 different names.",
    )
    _require(1000 <= dataset.sample_rate <= 768_000, f"{where}: `sample_rate` must be in Hz, such as 48000.")
    _require(1 <= dataset.label_rate <= 1000, f"{where}: `label_rate` must be frames per second, such as 10 or 50.")
    _require(
        dataset.scored_seconds is None or 1 <= dataset.scored_seconds <= 86_400,
        f"{where}: `scored_seconds` must be from 1 to 86,400, or null for each recording's own length.",
    )
    _require(
        dataset.audio_format != "foa" or dataset.convention is not None,
        f"{where}: FOA audio needs a `convention`: ambix (most recorders, STARSS), n3d (TAU 2019) or fuma.",
    )
    _require(bool(dataset.folds), f"{where} needs `folds`, each with the patterns `train`, `validate` and `test`.")
    for name, fold in dataset.folds.items():
        _require(all(vars(fold).values()), f"{where}: fold {name} needs patterns for `train`, `validate` and `test`.")
    for name, pattern in dataset.groups.items():
        try:
            re.compile(pattern)
        except re.error as error:
            raise InputError(f"{where}: group {name} must be a regular expression: {error}.") from None


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)

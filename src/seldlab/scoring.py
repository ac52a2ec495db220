"""Scoring folders of prediction files against references."""

import logging
from collections.abc import Sequence
from pathlib import Path

from seldlab.config.schema import DatasetConfig
from seldlab.data.audio import AUDIO_SUFFIXES, open_audio
from seldlab.data.corpus import audio_folders, files_by_name, label_frames, matching
from seldlab.errors import InputError, listing, suggestion
from seldlab.formats.labels import read_frames, read_reference
from seldlab.metrics import official
from seldlab.metrics.counts import Counts, stack

log = logging.getLogger(__name__)


def count_folders(
    reference_folder: Path,
    prediction_folders: Sequence[Path],
    dataset: DatasetConfig,
    metric: str,
    folds: Sequence[str] = (),
) -> Counts:
    """The counts of every reference, or of those that `folds` test on, stacked."""
    if metric == "dcase2019" and dataset.metric != metric:
        raise InputError(f"The 2019 metric's grid does not suit {dataset.name}. Use --metric dcase2023.")
    references, predictions = _csv_files([reference_folder]), _csv_files(prediction_folders)
    names = _tested(references, dataset, folds) if folds else sorted(references)
    if missing := [references[name].name for name in names if name not in predictions]:
        raise InputError(
            f"{len(missing)} of {len(names)} references have no prediction in {listing(prediction_folders)}: "
            f"{listing(missing, 5)}. Write an empty file for silence, or score one fold's test set with --folds N."
        )
    if extra := [predictions[name].name for name in predictions.keys() - names]:
        log.warning(
            "%d predictions have no reference here and are not scored: %s", len(extra), listing(sorted(extra), 3)
        )
    lengths = _lengths(reference_folder, names, dataset) if metric == "dcase2019" else dict.fromkeys(names, 0)
    counts = []
    for name in names:
        reference = read_reference(references[name], dataset)
        prediction = read_frames(predictions[name], len(dataset.classes))
        counts.append(official.count(metric, reference, prediction, dataset, lengths[name]))
    return stack(counts)


def _csv_files(folders: Sequence[Path]) -> dict[str, Path]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds one CSV file per recording.")
    if files := files_by_name(folders, (".csv",)):
        return files
    raise InputError(f"There are no CSV files in {listing(folders)}. Give the folder with one per recording.")


def _tested(references: dict[str, Path], dataset: DatasetConfig, folds: Sequence[str]) -> list[str]:
    for fold in folds:
        if fold not in dataset.folds:
            raise InputError(f"{dataset.name} has no fold {fold}. {suggestion(fold, dataset.folds)}")
        if not matching(references, dataset.folds[fold].test):
            raise InputError(f"No reference is named {listing(dataset.folds[fold].test)}, as fold {fold} needs.")
    return matching(references, [pattern for fold in folds for pattern in dataset.folds[fold].test])


def _lengths(reference_folder: Path, names: Sequence[str], dataset: DatasetConfig) -> dict[str, int]:
    """From the dataset, and from the audio where it lies beside the references."""
    beside = [reference_folder.absolute().parent / name for name in audio_folders(dataset)]
    audio = files_by_name(beside, AUDIO_SUFFIXES)
    nominal = (dataset.scored_seconds or 0) * dataset.label_rate
    if not nominal and (unknown := [name for name in names if name not in audio]):
        raise InputError(
            f"The 2019 metric needs the length of {listing(unknown, 3)}. Keep the audio in {beside[0]}, "
            f"or set `scored_seconds` in the file that describes {dataset.name}."
        )
    own = {name: label_frames(open_audio(audio[name]), dataset) for name in names if name in audio}
    lengths = {name: official.scored_length(dataset, own.get(name, nominal)) for name in names}
    if nominal and (unusual := sum(length != nominal for length in lengths.values())):
        log.warning("%d recordings are far from %d s, and count at their own length.", unusual, dataset.scored_seconds)
    return lengths

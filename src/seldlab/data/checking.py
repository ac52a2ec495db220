"""Everything that is wrong with a corpus, found in one pass."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from math import inf

import numpy as np

from seldlab.config.schema import DatasetConfig
from seldlab.data.audio import AudioFile
from seldlab.data.corpus import Corpus, all_patterns, audio_folders, matching
from seldlab.data.directions import Bearings, judge, take_bearings
from seldlab.errors import InputError, listing
from seldlab.events import Frames, rank_in_group
from seldlab.formats.labels import read_events, read_reference
from seldlab.formats.table import RowError
from seldlab.geometry import Integers

SILENT_PEAK = 2**-14  # dither in 16-bit audio stays below this
SCAN_SECONDS = 10


@dataclass
class Split:
    recordings: int
    seconds: float
    events: list[int]  # per class


@dataclass
class Report:
    splits: dict[str, Split]
    problems: list[str]
    notes: list[str]  # worth knowing, but possibly intended
    direction_error: float | None  # the median angle between labels and audio; None if there is nothing to compare


@dataclass
class _Findings:
    """About one recording."""

    events: Integers
    seconds: float = 0
    bearings: Bearings | None = None
    points_right: bool = True
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems += error.problems if isinstance(error, RowError) else [str(error)]


def check_corpus(corpus: Corpus, on_recording: Callable[[], object] = lambda: None) -> Report:
    names = sorted(corpus.audio_paths.keys() | corpus.label_paths.keys())
    findings = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for name, found in zip(names, pool.map(lambda name: _examine(corpus, name), names), strict=True):
            findings[name] = found
            on_recording()
    problems = [*corpus.clashes, *(text for found in findings.values() for text in found.problems), *_unpaired(corpus)]
    convention = corpus.dataset.convention or ""
    # Recordings too short to be judged alone may still show a fault together.
    together = judge([f.bearings for f in findings.values() if f.bearings and f.points_right], convention)
    if together and together.fault:
        problems.append(f"{corpus.folder}: labels lie {together.error:.0f}° from the sound: {together.fault}.")
    overall = judge([found.bearings for found in findings.values() if found.bearings], convention)
    with_audio = {name: findings[name] for name in corpus.audio_paths}
    leaks, notes = _review_folds(with_audio, corpus.dataset)
    if empty := [corpus.label_paths[n].name for n, f in with_audio.items() if _is_empty(corpus, n, f)]:
        notes.append(f"No event is labelled in {listing(empty, 3)}.")
    return Report(_count(with_audio, corpus.dataset), problems + leaks, notes, overall.error if overall else None)


def _is_empty(corpus: Corpus, name: str, found: _Findings) -> bool:
    return name in corpus.label_paths and not found.problems and not found.events.any()


def _examine(corpus: Corpus, name: str) -> _Findings:
    dataset, labels = corpus.dataset, corpus.label_paths.get(name)
    found = _Findings(np.zeros(len(dataset.classes), np.int64))
    audio = reference = None
    if name in corpus.audio_paths:
        with found.noting_problems():
            opened = corpus.audio(name)
            found.seconds = opened.seconds
            _require_sound(opened)
            audio = opened
    if labels is None:
        return found
    with found.noting_problems():
        reference = read_reference(labels, dataset, audio_seconds=found.seconds or inf)
    if reference is None:
        with suppress(InputError):  # labels that only outlast the audio can still be counted and compared
            reference = read_reference(labels, dataset)
    if reference is None:
        return found
    is_list = dataset.labels == "events"
    onsets = [event.label for event in read_events(labels, dataset.classes)] if is_list else _onsets(reference)
    found.events = np.bincount(onsets, minlength=len(dataset.classes)) if len(onsets) else found.events
    if audio and dataset.audio_format == "foa" and dataset.convention:
        found.bearings = take_bearings(audio, reference, dataset)
        if (verdict := judge([found.bearings], dataset.convention)) and verdict.fault:
            found.points_right = False
            found.problems.append(
                f"{labels} lies {verdict.error:.0f}° from the sound in {audio.path}: {verdict.fault}."
            )
    return found


def _require_sound(audio: AudioFile) -> None:
    """Reads every sample, which also finds damage inside a compressed file."""
    step = SCAN_SECONDS * audio.sample_rate
    has_sound, peak = np.zeros(audio.channels, bool), 0.0
    for start in range(0, audio.samples, step):
        is_settled = has_sound.all() and peak > SILENT_PEAK
        stretch = (audio.read if is_settled and audio.is_16_bit else audio.read_floats)(
            start, min(step, audio.samples - start)
        )
        if not is_settled:
            has_sound |= [channel.any() for channel in stretch.T]
            peak = max(peak, float(np.abs(stretch).max()))
    if peak <= SILENT_PEAK:
        raise InputError(f"{audio.path} is silent. Export it again, or remove it with its labels.")
    if not has_sound.all():
        silent = listing(np.flatnonzero(~has_sound) + 1)
        raise InputError(f"{audio.path}: channel {silent} of {audio.channels} is silent. Export it with all channels.")


def _onsets(frames: Frames) -> Integers:
    """The class of each row that adds a source to those of its class in the frame before."""
    classes = frames.label.max(initial=0) + 1
    cell = frames.frame * classes + frames.label
    source = rank_in_group(cell)
    width = source.max(initial=0) + 1
    return frames.label[~np.isin((cell - classes) * width + source, cell * width + source)]


def _unpaired(corpus: Corpus) -> Iterator[str]:
    """One line for each folder, since a whole archive may be missing."""
    dataset, audio, labels = corpus.dataset, corpus.audio_paths, corpus.label_paths
    for own, partners, lacking, places in (
        (audio, labels, "labels", dataset.label_folders),
        (labels, audio, "audio", audio_folders(dataset)),
    ):
        by_folder = defaultdict(list)
        for name in sorted(own.keys() - partners.keys()):
            by_folder[own[name].parent].append(own[name].name)
        for folder, files in by_folder.items():
            remedy = f"Add the {lacking} under {' or '.join(places)}, or remove the files"
            yield f"{folder}: no {lacking} for {listing(files, 20)}. {remedy}."


def _review_folds(findings: dict[str, _Findings], dataset: DatasetConfig) -> tuple[list[str], list[str]]:
    problems, notes = [], []
    if unused := sorted(findings.keys() - matching(findings, all_patterns(dataset))):
        notes.append(f"No fold uses {listing(unused, 3)}.")
    for name, fold in dataset.folds.items():
        train, validate, test = (set(matching(findings, patterns)) for patterns in vars(fold).values())
        train -= validate
        if leaked := sorted(test & (train | validate)):
            problems.append(
                f"Fold {name} would learn from its test recordings {listing(leaked, 3)}. Narrow its patterns."
            )
        if lacking := [role for role, names in zip(vars(fold), (train, validate, test), strict=True) if not names]:
            notes.append(f"Fold {name} cannot run: it has nothing to {' or '.join(lacking)} on.")
        elif len(unseen := np.flatnonzero(sum(findings[each].events for each in train) == 0)):
            notes.append(f"Fold {name} never trains on {listing(dataset.classes[label] for label in unseen)}.")
    return problems, notes


def _count(findings: dict[str, _Findings], dataset: DatasetConfig) -> dict[str, Split]:
    """A split is the recordings that have the same role in every fold."""
    roles = [patterns for fold in dataset.folds.values() for patterns in vars(fold).values()]
    members = [set(matching(findings, patterns)) for patterns in roles]
    splits = defaultdict(list)
    for name in sorted(findings):
        splits[tuple(name in names for names in members)].append(name)
    return {
        _heading(names, all_patterns(dataset)): Split(
            len(names),
            sum(findings[name].seconds for name in names),
            np.sum([findings[name].events for name in names], axis=0).tolist(),
        )
        for names in splits.values()
    }


def _heading(names: Sequence[str], patterns: Sequence[str]) -> str:
    """The narrowest pattern of each recording."""
    narrowest = {max((p for p in patterns if matching([name], [p])), key=len, default="unused") for name in names}
    return listing(sorted(narrowest), 2)

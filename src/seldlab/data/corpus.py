"""A dataset's recordings on disk, and the splits of a fold. Nothing here writes into the data folder."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from seldlab.config.documents import shipped
from seldlab.config.loading import load_dataset
from seldlab.config.schema import CHANNELS, DatasetConfig
from seldlab.data.audio import AUDIO_SUFFIXES, AudioFile, open_audio
from seldlab.errors import InputError, listing
from seldlab.events import Frames
from seldlab.files import visible_files, walk
from seldlab.formats.labels import read_reference

DOWNLOAD_FOLDER = ".download"  # hidden, so that nothing in it counts as data


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    audio: AudioFile
    label_path: Path
    reference: Frames
    label_frames: int  # the audio's length at the labels' rate


class Splits(NamedTuple):
    train: list[Recording]
    validate: list[Recording]
    test: list[Recording]


class Corpus:
    """Pairs audio with labels by name. A recording is opened and checked when first asked for."""

    def __init__(self, folder: Path, dataset: DatasetConfig, *, strict: bool = True) -> None:
        """Unless `strict`, two files of one name are noted in `clashes` instead of refused."""
        self.folder, self.dataset = folder, dataset
        self.clashes: list[str] = []
        clashes = None if strict else self.clashes
        self.audio_paths = files_by_name(folders_named(folder, audio_folders(dataset)), AUDIO_SUFFIXES, clashes)
        self.label_paths = files_by_name(folders_named(folder, dataset.label_folders), (".csv",), clashes)
        self._opened: dict[str, Recording] = {}
        if not self.audio_paths and (folder / DOWNLOAD_FOLDER).is_dir():
            raise InputError(f"The download into {folder} has not finished. Repeat `seldlab data download` to resume.")
        if not self.audio_paths:
            raise InputError(
                f"{folder} holds no {dataset.name} audio. Give the folder that contains {audio_folders(dataset)[0]}/ "
                f"and {dataset.label_folders[0]}/, or describe another layout with --dataset."
            )
        if not matching(self.audio_paths, all_patterns(dataset)):
            first = next(iter(self.audio_paths))
            flags = " or ".join(f"--dataset {other.name}" for other in public_datasets() if holds(other, first))
            raise InputError(
                f"No fold of {dataset.name} uses the recordings in {folder}, such as {self.audio_paths[first].name}. "
                + (f"Give {flags}." if flags else "Describe your corpus in a YAML file, and give --dataset FILE.")
            )

    def splits(self, fold: str) -> Splits:
        """Labels without audio are passed over, so that a subset of the audio works."""
        patterns = vars(self.dataset.folds[fold])
        names = {role: matching(self.audio_paths, patterns[role]) for role in Splits._fields}
        for role, found in names.items():
            if not found:
                raise InputError(
                    f"Fold {fold} of {self.dataset.name} has nothing to {role} on: {self.folder} has no audio named "
                    f"{' or '.join(patterns[role])}. Add those recordings, or choose another fold or --dataset."
                )
        names["train"] = [name for name in names["train"] if name not in names["validate"]]  # a held-out part
        if not names["train"]:
            raise InputError(
                f"Fold {fold} validates on all of its training recordings. Narrow its `validate` patterns."
            )
        if leaked := sorted(set(names["test"]) & {*names["train"], *names["validate"]}):
            raise InputError(
                f"Fold {fold} would learn from its test recordings {listing(leaked)}. Narrow its patterns."
            )
        if unlabelled := [self.audio_paths[n] for found in names.values() for n in found if n not in self.label_paths]:
            raise InputError(
                f"No labels for {listing(unlabelled, 3)}. "
                f"Put a CSV of the same name under {' or '.join(self.dataset.label_folders)}, or remove the audio."
            )
        return Splits(*([self.recording(name) for name in found] for found in names.values()))

    def recording(self, name: str) -> Recording:
        if name not in self._opened:
            audio, labels = self.audio(name), self.label_paths[name]
            reference = read_reference(labels, self.dataset)
            self._opened[name] = Recording(name, audio, labels, reference, label_frames(audio, self.dataset))
        return self._opened[name]

    def audio(self, name: str) -> AudioFile:
        audio = open_audio(self.audio_paths[name])
        if (audio.channels, audio.sample_rate) != (CHANNELS, self.dataset.sample_rate):
            raise InputError(
                f"{audio.path} has {audio.channels} channels at {audio.sample_rate} Hz, but {self.dataset.name} has "
                f"{CHANNELS} at {self.dataset.sample_rate} Hz. Convert the file, or describe your data with --dataset."
            )
        return audio


def audio_folders(dataset: DatasetConfig) -> list[str]:
    return [name.replace("{format}", dataset.audio_format) for name in dataset.audio_folders]


def all_patterns(dataset: DatasetConfig) -> list[str]:
    return sorted({pattern for fold in dataset.folds.values() for role in vars(fold).values() for pattern in role})


def holds(dataset: DatasetConfig, name: str) -> bool:
    return bool(matching([recording_name(name)], all_patterns(dataset)))


@cache
def public_datasets() -> list[DatasetConfig]:
    return [load_dataset(name) for name in shipped("dataset") if name != "demo"]


def recording_name(stem: str) -> str:
    """Equal for files that differ in case, or only in how macOS stores an accent."""
    return unicodedata.normalize("NFC", stem).lower()


def label_frames(audio: AudioFile, dataset: DatasetConfig) -> int:
    return -(-audio.samples * dataset.label_rate // audio.sample_rate)


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatchcase(name, recording_name(pattern)) for pattern in patterns))


def files_by_name(
    folders: Iterable[Path], suffixes: tuple[str, ...], clashes: list[str] | None = None
) -> dict[str, Path]:
    """By `recording_name`. Two different files of one name are an error, or are noted in `clashes` if it is given."""
    found: dict[str, Path] = {}
    for folder in folders:
        for path in visible_files(folder, suffixes):
            if (first := found.setdefault(recording_name(path.stem), path)) != path and not _is_copy(first, path):
                clash = f"{first} and {path} are both the recording {path.stem}. Remove or rename one."
                if clashes is None:
                    raise InputError(clash)
                clashes.append(clash)
    return found


def folders_named(root: Path, names: Sequence[str]) -> list[Path]:
    """At any depth: the evaluation audio unpacks five folders down."""
    return sorted(path for path in walk(root) if is_named(path, names) and path.is_dir())


def is_named(folder: Path, names: Sequence[str]) -> bool:
    """A name may have several parts, such as `audio/foa`."""
    return any(f"/{folder.as_posix().lower()}".endswith(f"/{name.lower().strip('/')}") for name in names)


def _is_copy(first: Path, second: Path) -> bool:
    """People copy the evaluation audio out of its deep folder and keep both. The first megabyte tells."""
    with first.open("rb") as one, second.open("rb") as other:
        return first.stat().st_size == second.stat().st_size and one.read(2**20) == other.read(2**20)

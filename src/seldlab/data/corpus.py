"""A dataset's recordings on disk, and the splits of a fold. Nothing here writes into the data folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from seldlab.config.schema import CHANNELS, DatasetConfig
from seldlab.data.audio import AUDIO_SUFFIXES, AudioFile, open_audio
from seldlab.errors import InputError, listing
from seldlab.events import Frames
from seldlab.files import visible_files, walk
from seldlab.formats.labels import read_reference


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

    def __init__(self, folder: Path, dataset: DatasetConfig) -> None:
        self.folder, self.dataset = folder, dataset
        folders = [path for path in walk(folder) if not path.suffix]
        self.audio_paths = files_by_name(_named(folders, audio_folders(dataset)), AUDIO_SUFFIXES)
        self.label_paths = files_by_name(_named(folders, dataset.label_folders), (".csv",))
        self._opened: dict[str, Recording] = {}
        if not self.audio_paths:
            raise InputError(
                f"{folder} holds no {dataset.name} audio. Give the folder that contains {audio_folders(dataset)[0]}/ "
                f"and {dataset.label_folders[0]}/, or describe another layout with --dataset."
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


def label_frames(audio: AudioFile, dataset: DatasetConfig) -> int:
    return -(-audio.samples * dataset.label_rate // audio.sample_rate)


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatchcase(name, pattern.lower()) for pattern in patterns))


def files_by_name(folders: Iterable[Path], suffixes: tuple[str, ...]) -> dict[str, Path]:
    """A recording's name is its file's, in lower case and without the suffix."""
    found: dict[str, Path] = {}
    for folder in folders:
        for path in visible_files(folder, suffixes):
            if (first := found.setdefault(path.stem.lower(), path)) != path and not first.samefile(path):
                raise InputError(f"{first} and {path} are both the recording {path.stem}. Remove or rename one.")
    return found


def _named(paths: Iterable[Path], names: Sequence[str]) -> list[Path]:
    """At any depth: the evaluation audio unpacks five folders down."""
    wanted = {name.lower() for name in names}
    return [path for path in paths if path.name.lower() in wanted and path.is_dir()]

"""A prediction's files. One that is already there is replaced only on request: it may be someone's labels."""

import filecmp
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seldlab.config.schema import DatasetConfig
from seldlab.errors import InputError
from seldlab.events import Frames
from seldlab.files import replacing
from seldlab.formats.labels import write_frames
from seldlab.formats.table import write_table
from seldlab.prediction.recording import Prediction

EVENT_COLUMNS = ("class", "onset", "offset", "azimuth", "elevation", "confidence")


def write_event_list(path: Path, prediction: Prediction, *, overwrite: bool) -> None:
    with _guarded(path, overwrite) as draft:
        write_table(draft, [EVENT_COLUMNS, *prediction.events])


def write_submission(path: Path, prediction: Prediction, dataset: DatasetConfig, *, overwrite: bool) -> None:
    with _guarded(path, overwrite) as draft:
        write_frames(draft, prediction.frames, dataset.metric)


def write_picture(
    path: Path, prediction: Prediction, reference: Frames | None, dataset: DatasetConfig, *, overwrite: bool
) -> None:
    from seldlab.plotting import plot_sources  # matplotlib takes half a second to import

    figure = plot_sources(
        prediction.frames, reference, dataset.classes, dataset.label_rate, prediction.seconds, path.stem
    )
    with _guarded(path, overwrite) as draft:
        figure.savefig(draft, format="png")


@contextmanager
def _guarded(path: Path, overwrite: bool) -> Iterator[Path]:
    """The same content is no loss, so repeating a command is safe."""
    with replacing(path) as draft:
        yield draft
        if not overwrite and path.exists() and not filecmp.cmp(draft, path, shallow=False):
            raise InputError(
                f"{path} exists with other content, and was kept. Choose another --out, or add --overwrite."
            )

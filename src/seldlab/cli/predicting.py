"""The command that runs a trained model on anyone's audio."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from seldlab.cli.data import Convention, progress_bars
from seldlab.errors import InputError, counted

if TYPE_CHECKING:
    from seldlab.prediction.recording import Prediction

app = Typer()
log = logging.getLogger(__name__)


class Output(StrEnum):
    events = "events"
    dcase = "dcase"


@app.command()
def predict(
    checkpoint: Annotated[Path, Argument(help="A run's best.ckpt.")],
    inputs: Annotated[list[Path], Argument(metavar="AUDIO_OR_DIR...", help="WAV, FLAC or Ogg, at any rate.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets one CSV file per recording.")],
    output: Annotated[
        Output, Option("--format", case_sensitive=False, help="A list of events, or a DCASE submission's frames.")
    ] = Output.events,
    convention: Annotated[
        Convention | None,
        Option(case_sensitive=False, help="Needed unless a file or its dataset declares it. Most recorders: ambix."),
    ] = None,
    plot: Annotated[bool, Option("--plot", help="Also draw each recording's sources.")] = False,
    labels: Annotated[Path | None, Option(metavar="DIR", help="Reference labels for --plot to draw too.")] = None,
    gain: Annotated[
        float | None,
        Option(min=-60, max=60, metavar="DB", help="Default: enough to come within 10 dB of the training audio."),
    ] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, metavar="P", help="The confidence that counts. Default: the model's.")
    ] = None,
    max_gap: Annotated[float, Option(min=0, metavar="SECONDS", help="The longest pause within an event.")] = 0.2,
    min_duration: Annotated[float, Option(min=0, metavar="SECONDS", help="The shortest event to list.")] = 0.1,
    device: Annotated[str | None, Option(metavar="N|cpu", help="Default: the first GPU, or else the CPU.")] = None,
    allow: Annotated[
        list[str] | None, Option(metavar="FILE.py:CLASS", help="Your own code that the model may run. Repeatable.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files in --out that differ.")] = False,
) -> None:
    """Find the sounds in your recordings, and their directions."""
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file. Give a folder.")
    if labels and not (plot and labels.is_dir()):
        raise InputError(f"--labels {labels} must be a folder of label files, and goes with --plot.")

    from seldlab.data.corpus import files_by_name, recording_name
    from seldlab.formats.labels import read_reference
    from seldlab.inference import load_model
    from seldlab.prediction import outputs, recording
    from seldlab.prediction.inputs import audio_in, output_names
    from seldlab.text import printable

    system = load_model(checkpoint, _device(device), allow or [])
    if output == Output.events:  # a submission keeps the run's precision, and so equals the run's own
        recording.in_full_precision(system)
    config, dataset = system.config, system.config.dataset
    recording.checked_convention(convention, config)
    if threshold is not None:
        config.model.threshold = threshold
    references = files_by_name([labels] if labels else [], (".csv",))
    failed: list[Path] = []
    files: list[Path] = []
    for path in inputs:
        with _carrying_on(path, failed):
            files += audio_in(path, config) if path.is_dir() else [path]
    names = output_names(files)
    attempts = len(failed) + len(names)
    for path, name in names.items():
        with _carrying_on(path, failed):
            with _progress() as show:
                found = recording.predict(
                    system, path, convention, gain_db=gain, max_gap=max_gap, min_duration=min_duration, on_progress=show
                )
            target = out / f"{name}.csv"
            if output == Output.events:
                outputs.write_event_list(target, found, overwrite=overwrite)
            else:
                outputs.write_submission(target, found, dataset, overwrite=overwrite)
            print(printable(f"{path} {_summary(found, output)} -> {target}"), flush=True)
            if plot:
                own = references.get(recording_name(path.stem))
                reference = read_reference(own, dataset) if own else None
                outputs.write_picture(out / f"{name}.png", found, reference, dataset, overwrite=overwrite)
    if failed:
        if attempts > 1:
            log.error("%d of %d inputs failed.", len(failed), attempts)
        raise Exit(2)


def _summary(found: "Prediction", output: Output) -> str:
    gain = f", gain {found.gain_db:+g} dB" if found.gain_db else ""
    written = counted(len(found.events), "event") if output == Output.events else counted(len(found.frames), "row")
    return f"({found.convention or 'mic'}{gain}): {written}"


@contextmanager
def _carrying_on(path: Path, failed: list[Path]) -> Iterator[None]:
    """One bad file does not stop the rest."""
    try:
        yield
    except InputError as error:
        log.error("Error: %s", error)
        failed.append(path)


@contextmanager
def _progress() -> Iterator[Callable[[float], None]]:
    with progress_bars() as bars:
        task = bars.add_task("Listening", total=1)
        yield lambda share: bars.update(task, completed=share)


def _device(name: str | None) -> str:
    import torch

    gpus = [str(index) for index in range(torch.cuda.device_count())]
    name = (name or next(iter(gpus), "cpu")).lower()
    if name not in ["cpu", *gpus]:
        raise InputError(f"There is no device {name}. Choose from: {', '.join(['cpu', *gpus])}.")
    return name if name == "cpu" else f"cuda:{name}"

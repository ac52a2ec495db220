"""From a grid to its runs, with every config and all data checked before anything trains."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from seldlab.ablation.grid import Grid
from seldlab.config.checks import check_config
from seldlab.config.loading import Layer, compose
from seldlab.config.schema import Config
from seldlab.data.corpus import Corpus
from seldlab.data.demo import data_folder
from seldlab.data.fingerprint import fingerprint
from seldlab.errors import InputError
from seldlab.files import digest
from seldlab.runs import Run, experiment_id, locate_runs

MAX_RUNS = 20_000


@dataclass(frozen=True)
class FoldData:
    fingerprint: str
    recordings: dict[str, int]  # per role


@dataclass(frozen=True)
class Job:
    row: str
    config: Config
    data: FoldData
    run: Run

    @property
    def label(self) -> str:
        return f"{self.row}, fold {self.config.fold}, seed {self.config.seed}"


def compose_rows(grid: Grid, options: Layer, overrides: Layer) -> dict[str, Config]:
    rows = {name: _compose_row(grid, name, options, overrides) for name in grid.rows}
    first_with: dict[str, str] = {}
    for name, config in rows.items():
        if (first := first_with.setdefault(experiment_id(config), name)) != name:
            raise InputError(
                f"{grid.path}: the rows {first} and {name} build the same experiment. "
                "Remove one, or the setting on the command line that overrides their difference."
            )
    return rows


def plan_grid(rows: dict[str, Config], folds: Sequence[str] | None, seeds: Sequence[int], out: Path) -> list[Job]:
    """Jobs in the order in which they run: a whole table for one seed comes before the next seed."""
    if folds is None:
        first = next(iter(rows.values()))
        folds = first.dataset.default_folds if first.data else [first.fold]  # the demo is meant to be quick
    if len(rows) * len(folds) * len(seeds) > MAX_RUNS:
        raise InputError(f"This grid has more than the limit of {MAX_RUNS:,} runs. Use fewer rows, folds or seeds.")
    cells = [
        (name, replace(config, fold=fold, seed=seed))
        for seed in seeds
        for fold in folds
        for name, config in rows.items()
    ]
    return plan_jobs(cells, out)


def plan_jobs(cells: Sequence[tuple[str, Config]], out: Path) -> list[Job]:
    corpora: dict[str, Corpus] = {}
    folds: dict[tuple[str, str], FoldData] = {}
    data = []
    for _, config in cells:
        check_config(config)
        key = digest([config.data, asdict(config.dataset)])
        if key not in corpora:
            corpora[key] = Corpus(data_folder(config), config.dataset)
            _keep_out_of(corpora[key].folder, out)
        if (key, config.fold) not in folds:
            folds[key, config.fold] = _fold_data(corpora[key], config.fold)
        data.append(folds[key, config.fold])
    runs = locate_runs(out, [(config, fold.fingerprint) for (_, config), fold in zip(cells, data, strict=True)])
    return [Job(row, config, fold, run) for (row, config), fold, run in zip(cells, data, runs, strict=True)]


def count_parameters(jobs: Sequence[Job]) -> dict[str, int]:
    """Per row. Builds every row that has no finished run, which also shows that it can be built."""
    finished = {job.row: job.run for job in jobs if job.run.is_done}
    counts = {row: result["parameters"] for row, run in finished.items() if (result := run.result())}
    for job in jobs:
        if job.row not in counts:
            from seldlab import system  # a finished grid does without torch

            counts[job.row] = system.count_parameters(job.config)
    return counts


def train_command(job: Job, grid: Grid, options: Layer, overrides: Layer, out: Path) -> str:
    """A command that trains this one run."""
    settings = {
        key: value for layer in _layers(grid, job.row, options, overrides) for key, value in layer.settings.items()
    }
    settings |= {"fold": job.config.fold, "seed": job.config.seed, "data": job.config.data}
    words = ["seldlab", "train", "--out", str(out)]
    for key in ("data", "dataset", "recipe", "model", "fold"):
        if (value := settings.pop(key, None)) is not None:
            words += [f"--{key}", str(value)]
    return shlex.join([*words, *(f"{key}={_as_yaml(value)}" for key, value in settings.items())])


def _as_yaml(value: object) -> str:
    return value if isinstance(value, str) and "_" in value and value.isidentifier() else json.dumps(value)


def _layers(grid: Grid, row: str, options: Layer, overrides: Layer) -> list[Layer]:
    default = Layer(str(grid.path), {"recipe": grid.recipe} if grid.recipe else {})
    return [default, Layer(f"{grid.path}, row {row}", grid.rows[row]), options, overrides]


def _compose_row(grid: Grid, row: str, options: Layer, overrides: Layer) -> Config:
    try:
        return compose(_layers(grid, row, options, overrides))
    except InputError as error:
        is_rows_fault = any(str(error).startswith((key, f"There is no {key}")) for key in grid.rows[row])
        raise InputError(f"{grid.path}, row {row}: {error}" if is_rows_fault else str(error)) from None


def _fold_data(corpus: Corpus, fold: str) -> FoldData:
    splits = corpus.splits(fold)._asdict()
    checksums = [fingerprint(corpus.folder, recordings) for recordings in splits.values()]
    return FoldData(digest(checksums), {role: len(recordings) for role, recordings in splits.items()})


def _keep_out_of(data: Path, out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    if out.resolve().is_relative_to(data):
        raise InputError(f"The output folder {out} lies inside the data folder {data}. Choose another with --out.")

"""The commands that train: ablate, train and status."""

import logging
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from seldlab.cli.options import (
    DEFAULT_OUT,
    Data,
    Dataset,
    Devices,
    DevicesPerRun,
    Out,
    Overrides,
    Recipe,
    parse_seeds,
    split_list,
)
from seldlab.errors import InputError, RunError

if TYPE_CHECKING:
    from seldlab.ablation.plan import Job
    from seldlab.config.schema import Config

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def ablate(
    grid: Annotated[str, Option(metavar="NAME|FILE", help="components, se_ratio, glu, or your own YAML file.")],
    overrides: Overrides = None,
    data: Data = None,
    dataset: Dataset = None,
    recipe: Recipe = None,
    folds: Annotated[
        str | None, Option(metavar="1,2,..|eval", help="Default: all but eval; fold 1 of the demo.")
    ] = None,
    seeds: Annotated[str, Option(metavar="0,1,..", help="Three or more tell real gaps from noise.")] = "0",
    out: Out = DEFAULT_OUT,
    devices: Devices = None,
    devices_per_run: DevicesPerRun = None,
    runs_per_device: Annotated[int, Option(metavar="N", min=1, max=256, help="Train N runs at once on each.")] = 1,
    slurm: Annotated[bool, Option("--slurm", help="Submit the runs as a SLURM job array.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and train nothing.")] = False,
) -> None:
    """Train a grid of models and print its table. Repeating the command resumes it."""
    from seldlab.ablation import plan
    from seldlab.ablation.grid import load_grid
    from seldlab.ablation.launch import prepare_launch
    from seldlab.ablation.report import publish
    from seldlab.ablation.study import record_study
    from seldlab.config.loading import options_layer, parse_overrides
    from seldlab.text import aligned

    settings = [*(overrides or []), *_ranks(devices_per_run)]
    options, changes = options_layer(data=data, dataset=dataset, recipe=recipe), parse_overrides(settings)
    if "seed" in changes.settings:
        seeds = str(changes.settings["seed"]) if seeds == "0" else _refuse_both("seed")
    if "fold" in changes.settings:
        folds = str(changes.settings["fold"]) if folds is None else _refuse_both("fold")
    chosen = load_grid(grid)
    rows = plan.compose_rows(chosen, options, changes)
    _announce(rows[chosen.reference])
    jobs = plan.plan_grid(rows, split_list(folds) if folds is not None else None, parse_seeds(seeds), out)
    parameters = plan.count_parameters(jobs)
    done = sum(job.run.is_done for job in jobs)
    log.info("Grid %s: %d rows, %d runs, %d done already.", chosen.name, len(rows), len(jobs), done)
    if dry_run:
        commands = (plan.train_command(job, chosen, options, changes, out) for job in jobs)
        lines = [
            [job.row, job.config.fold, str(job.config.seed), f"{parameters[job.row]:,}", job.run.state(), command]
            for job, command in zip(jobs, commands, strict=True)
        ]
        print(aligned([["Row", "Fold", "Seed", "Parameters", "State", "Command"], *lines], left=(0, 4, 5)))
        return
    launcher = prepare_launch(jobs, devices, runs_per_device, on_slurm=slurm)
    flags = {"grid": grid, **options.settings, "out": str(out) if out != DEFAULT_OUT else None, "devices": devices}
    command = ["seldlab", "ablate", *(word for key, value in flags.items() if value for word in (f"--{key}", value))]
    command += ["--slurm"] * slurm + [s for s in settings if not s.startswith(("seed=", "fold="))]
    record_study(chosen, jobs, parameters, command, out)
    failed = launcher.run(out.resolve())
    # Recorded again, since another launcher may have finished other seeds meanwhile.
    print(publish(record_study(chosen, jobs, parameters, command, out)))
    _conclude(failed, out)


@app.command()
def train(
    overrides: Overrides = None,
    model: Annotated[str | None, Option(metavar="NAME|FILE", help="Default: crnn.")] = None,
    recipe: Recipe = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings in YAML, or a run's config.yaml.")] = None,
    data: Data = None,
    dataset: Dataset = None,
    fold: Annotated[str | None, Option(metavar="N|eval", help="Default: the first.")] = None,
    out: Out = DEFAULT_OUT,
    devices: Devices = None,
    devices_per_run: DevicesPerRun = None,
    in_process: Annotated[bool, Option("--in-process", help="Train in this process, as for a debugger.")] = False,
) -> None:
    """Train and test one model on one fold. Repeating the command resumes it."""
    from seldlab.ablation.launch import prepare_launch
    from seldlab.ablation.plan import count_parameters, plan_jobs
    from seldlab.config.loading import load_config
    from seldlab.text import score_table

    settings = [*(overrides or []), *_ranks(devices_per_run)]
    resolved = load_config(model, recipe, data, settings, dataset=dataset, fold=fold, file=config)
    _announce(resolved)
    [job] = plan_jobs([(resolved.model.name, resolved)], out)
    failed = []
    if in_process:
        _train_here(job, devices)
    else:
        count_parameters([job])
        failed = prepare_launch([job], devices, 1, on_slurm=False).run(out.resolve())
    if result := job.run.result():
        where = "the generated demo corpus" if resolved.data is None else resolved.dataset.name
        print(f"{job.label}: epoch {result['best_epoch']}, tested on {len(result['recordings'])} recordings of {where}")
        print(score_table(result["metrics"]))
        if result["silent"]:
            print("The model is still silent: it detects nothing. Train it for longer.")
        log.info("Run folder: %s", job.run.folder)
    if not in_process:
        _conclude(failed, out)


@app.command()
def status(out: Out = DEFAULT_OUT) -> None:
    """Show each run's state, epoch, best validation score and time left."""
    from seldlab.ablation.status import status_table

    print(status_table(out))


def _train_here(job: "Job", devices: str | None) -> None:
    from seldlab.ablation.process import CAUSE_PREFIX, die_with_launcher

    die_with_launcher()
    from seldlab.ablation.devices import choose_gpus, visible_gpus
    from seldlab.training.fit import fit

    gpus, ranks = choose_gpus(devices, visible_gpus()), job.config.train.ranks
    if 0 < len(gpus) < ranks:
        raise InputError(f"This run needs {ranks} GPUs, but has {len(gpus)}. Change --devices or --devices-per-run.")
    try:
        fit(job.config, job.run, gpus[:ranks])
    except Exception as error:
        is_ours = isinstance(error, InputError | RunError)
        if not is_ours:
            traceback.print_exc()
        cause = " ".join((str(error) if is_ours else f"{type(error).__name__}: {error}").split())[:400]
        job.run.record_failure(cause)
        log.error("%s%s", CAUSE_PREFIX, cause)
        raise typer.Exit(1) from None


def _ranks(devices_per_run: int | None) -> list[str]:
    return [] if devices_per_run is None else [f"train.ranks={devices_per_run}"]


def _refuse_both(key: str) -> str:
    raise InputError(f"Both --{key}s and {key}= are given. Keep one.")


def _announce(config: "Config") -> None:
    if config.data is None:
        log.info("Demo: no --data given, so this runs on a generated corpus with the %s recipe.", config.recipe)


def _conclude(failed: list["Job"], out: Path) -> None:
    from seldlab.tracking import sync_hint

    if hint := sync_hint(out):
        log.info("%s", hint)
    if failed:
        raise RunError(f"{len(failed)} of the runs failed; the causes are above. Repeat the command to retry them.")

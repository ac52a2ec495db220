"""The dry run's listing, with a command that trains each run by itself."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache

from seldlab.ablation.grid import Grid
from seldlab.ablation.plan import Job, row_layers
from seldlab.config.loading import Layer, flatten, parse_overrides
from seldlab.text import aligned

_OPTIONS = ("data", "dataset", "recipe", "model", "fold")


def dry_run_table(
    grid: Grid, jobs: Sequence[Job], parameters: Mapping[str, int], given: Sequence[Layer], flags: Sequence[str]
) -> str:
    """`given` are the command line's settings, and `flags` its options that every command repeats."""
    lines = [["Row", "Fold", "Seed", "Parameters", "State", "Command"]]
    for job in jobs:
        command = shlex.join(["seldlab", "train", *flags, *_arguments(job, row_layers(grid, job.row, given))])
        lines.append(
            [job.row, job.config.fold, str(job.config.seed), f"{parameters[job.row]:,}", job.run.state(), command]
        )
    return aligned(lines, left=(0, 4, 5))


def _arguments(job: Job, layers: Sequence[Layer]) -> list[str]:
    settings = {key: value for layer in layers for key, value in flatten(layer.settings).items()}
    settings |= {"fold": job.config.fold, "seed": job.config.seed, "data": job.config.data}
    options = {key: value for key in _OPTIONS if (value := settings.pop(key, None)) is not None}
    words = [word for key, value in options.items() for word in (f"--{key}", str(value))]
    return words + [
        _text_setting(key, value) if isinstance(value, str) else f"{key}={json.dumps(value, ensure_ascii=False)}"
        for key, value in settings.items()
    ]


@cache
def _text_setting(key: str, text: str) -> str:
    """In quotes only where YAML would read the bare text as something else."""
    bare = f"{key}={text}"
    if re.fullmatch(r"[\w/][\w/.:-]*(?<!:)", text) and parse_overrides([bare]).settings[key] == text:
        return bare
    return f"{key}={json.dumps(text, ensure_ascii=False)}"

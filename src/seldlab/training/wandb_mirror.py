"""Mirroring a run to Weights & Biases. The local files are the record, so nothing here may fail a run."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from seldlab.config.schema import Config
from seldlab.runs import Run, experiment_id, experiment_name
from seldlab.tracking import start_wandb
from seldlab.training.history import Epoch

log = logging.getLogger(__name__)


class WandbMirror:
    """One W&B run per training run, however often it resumes."""

    def __init__(self, run: Run, config: Config) -> None:
        self.run, self.config = run, config
        self.remote: Any = None
        self.logged = 0  # epochs

    def start(self) -> None:
        if self.config.wandb.mode == "disabled":
            return
        settings = {key: value for key, value in asdict(self.config).items() if key not in ("data", "slurm", "wandb")}
        with self._surviving_errors():
            self.remote = start_wandb(
                self.config.wandb,
                self.run.folder,
                name=self.run.name,
                group=experiment_name(self.config),
                job_type="train",
                config={**settings, "experiment": experiment_id(self.config)},
            )
            self.remote.define_metric("*", step_metric="epoch")
            self.logged = max(self.remote.step - 1, 0) if self.remote.resumed else 0  # what the server has

    def log_history(self, history: Sequence[Epoch]) -> None:
        with self._surviving_errors():
            for epoch in history[self.logged :] if self.remote else []:
                self.remote.log(dict(epoch), step=int(epoch["epoch"]), commit=True)
            self.logged = max(self.logged, len(history))

    def finish(self, result: Mapping[str, Any] | None) -> None:
        """Without a result, the run is marked as failed."""
        if self.remote is None:
            return
        with self._surviving_errors():
            if result:
                self.remote.summary.update(
                    {f"test_{name}": value for name, value in result["metrics"].items()}
                    | {f"test_joint_{name}": value for name, value in result["joint_metrics"].items()}
                    | {f"best_val_{name}": value for name, value in result["validation"].items()}
                    | {name: result[name] for name in ("parameters", "best_epoch", "train_seconds")}
                )
            folder = Path(self.remote.dir).parent
            try:
                self.remote.finish(exit_code=0 if result else 1)
            except TimeoutError:
                # The folder has the whole log. Under this name it is uploaded with the other offline runs.
                folder.rename(folder.with_name(f"offline-{folder.name}"))
                raise
        self.remote = None

    @contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning("W&B failed, and training goes on without it: %s", error)

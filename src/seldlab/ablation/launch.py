"""Training whichever of some jobs are not done, here or on SLURM."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seldlab.ablation import slurm
from seldlab.ablation.devices import Slot, choose_gpus, make_slots, visible_gpus
from seldlab.ablation.local import LocalQueue
from seldlab.ablation.monitor import Monitor
from seldlab.ablation.plan import Job
from seldlab.errors import InputError
from seldlab.tracking import is_logged_in

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Launcher:
    jobs: list[Job]  # the unfinished ones
    slots: list[Slot] | None  # None: on SLURM
    on_gpu: bool

    def run(self, out: Path) -> list[Job]:
        """Returns the jobs that failed."""
        if not self.jobs:
            return []
        for job in self.jobs:  # so that `seldlab status` lists them
            if not job.run.config_file.exists():
                job.run.create(job.config)
        if self.slots is None:
            slurm.submit(self.jobs, out, on_gpu=self.on_gpu)
            if not self.jobs[0].config.slurm.wait:
                return []
            log.info("Waiting for SLURM. Ctrl-C leaves the jobs running; repeat the command to wait again.")
        with Monitor(len(self.jobs)) as monitor:
            if self.slots is None:
                slurm.wait_for(self.jobs, monitor)
            else:
                LocalQueue(self.jobs, self.slots, monitor).run()
        return monitor.failed


def prepare_launch(jobs: Sequence[Job], devices: str | None, runs_per_device: int, *, on_slurm: bool) -> Launcher:
    """Checks that the jobs can start, and starts nothing."""
    unfinished = [job for job in jobs if not job.run.is_done]
    if not unfinished:
        return Launcher([], [], on_gpu=False)
    config = unfinished[0].config
    if any(job.config.train.ranks != config.train.ranks for job in jobs):
        raise InputError("All rows of a grid need the same train.ranks. Set it with --devices-per-run.")
    if config.wandb.mode == "online" and not is_logged_in():
        raise InputError(
            "wandb.mode is online, but you are not logged in. Run `wandb login`, or use wandb.mode=offline."
        )
    on_cpu = (devices or "").strip().lower() == "cpu"
    if on_slurm:
        slurm.check_slurm(config.slurm.time)
        if runs_per_device > 1 or (devices and not on_cpu):
            raise InputError(
                "SLURM gives each run its own GPUs. Leave out --runs-per-device, and --devices unless cpu."
            )
        return Launcher(unfinished, None, on_gpu=not on_cpu)
    visible = [] if on_cpu else visible_gpus()
    gpus = [visible[index] for index in choose_gpus(devices, visible)]
    return Launcher(unfinished, make_slots(gpus, config.train.ranks, runs_per_device), on_gpu=bool(gpus))

"""The same runs as a SLURM job array. Each job is a local queue of one run."""

import logging
import math
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from seldlab.ablation.devices import make_slots, visible_gpus
from seldlab.ablation.local import LocalQueue
from seldlab.ablation.monitor import Monitor
from seldlab.ablation.plan import Job
from seldlab.errors import InputError, RunError
from seldlab.files import read_json, write_json
from seldlab.runs import Run

POLL_SECONDS = 1
QUEUE_POLL_SECONDS = 15  # schedulers dislike being asked often
MAX_ARRAY_SIZE = 1000  # SLURM's default limit
WARNING_SECONDS = 30  # before the time limit; nothing needs saving, so this only covers the requeueing

log = logging.getLogger(__name__)


class _TrainOne:
    """What a job runs. submitit requeues it at the time limit because it has `checkpoint`."""

    def __call__(self, job: Job, on_gpu: bool) -> None:
        slots = make_slots(visible_gpus()[: job.config.train.ranks] if on_gpu else [], job.config.train.ranks, 1)
        if on_gpu and not slots[0].gpus:
            job.run.record_failure("Its job sees no GPU. Check slurm.partition, or train with --devices cpu.")
            raise RunError(job.run.failure())
        with Monitor(1) as monitor:
            LocalQueue([job], slots, monitor).run()
        if monitor.failed:
            raise RunError(job.run.failure())

    def checkpoint(self, *arguments: Any) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


def check_slurm(time_limit: str) -> None:
    minutes(time_limit)
    if not (shutil.which("sbatch") and shutil.which("squeue")):
        raise InputError("--slurm needs sbatch and squeue. Run this on a cluster's login node, or leave --slurm out.")


def minutes(time_limit: str) -> int:
    """From one of sbatch's forms: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time_limit.strip()):
        parts = [int(part) for part in match[2].split(":")]
        units = (60, 1, 1 / 60) if match[1] or len(parts) == 3 else (1, 1 / 60)
        if total := math.ceil(int(match[1] or 0) * 1440 + sum(p * unit for p, unit in zip(parts, units, strict=False))):
            return total
    raise InputError(f"slurm.time is {time_limit}. Give minutes, HOURS:MINUTES:SECONDS or DAYS-HOURS, as for sbatch.")


def queued_jobs() -> dict[str, str]:
    """The state of each job that SLURM still holds. Asks squeue, since many clusters keep no accounts for sacct."""
    answer = subprocess.run(
        ["squeue", "--noheader", "--all", "--array", "--format=%i %T"], capture_output=True, text=True
    )
    if answer.returncode:
        raise RunError(f"squeue failed: {answer.stderr.strip()}. Repeat the command when SLURM answers again.")
    return dict(line.split() for line in answer.stdout.splitlines())


def job_id(run: Run) -> str | None:
    return (read_json(run.slurm_file) or {}).get("job")


def submit(jobs: Sequence[Job], out: Path, *, on_gpu: bool) -> None:
    """Submit the runs that are neither done nor in the queue."""
    with FileLock(out / "slurm" / ".lock"):
        queued = queued_jobs()
        new = [job for job in jobs if job_id(job.run) not in queued and not job.run.is_done]
        if len(new) < len(jobs):
            log.info("%d runs are in SLURM's queue already.", len(jobs) - len(new))
        for first in range(0, len(new), MAX_ARRAY_SIZE):
            _submit_array(new[first : first + MAX_ARRAY_SIZE], out, on_gpu)


def wait_for(jobs: Sequence[Job], monitor: Monitor) -> None:
    waiting, asked = list(jobs), -math.inf
    while waiting:
        gone = set()
        if time.monotonic() - asked > QUEUE_POLL_SECONDS:
            asked = time.monotonic()
            try:
                queued = queued_jobs()
                gone = {job.run for job in waiting if job_id(job.run) not in queued}
            except RunError as error:
                log.warning("%s", error)
        for job in list(waiting):
            if job.run.is_done or job.run in gone:
                waiting.remove(job)
                monitor.ended(job, None if job.run.is_done else _cause(job.run))
        monitor.update([job for job in waiting if job.run.progress_file.exists()])
        time.sleep(POLL_SECONDS if waiting else 0)


def _cause(run: Run) -> str:
    logs = run.folder.parent.parent / "slurm"
    cause = run.failure() or f"SLURM job {job_id(run)} was cancelled or killed; its own log is in {logs}."
    run.record_failure(cause)
    return cause


def _submit_array(jobs: Sequence[Job], out: Path, on_gpu: bool) -> None:
    import submitit

    settings, ranks = jobs[0].config.slurm, jobs[0].config.train.ranks
    executor = submitit.SlurmExecutor(out / "slurm", max_num_timeout=settings.max_requeues)
    executor.update_parameters(
        job_name="seldlab",
        partition=settings.partition,
        account=settings.account,
        time=minutes(settings.time),
        mem=settings.memory,
        ntasks_per_node=1,
        cpus_per_task=settings.cpus * ranks,
        gres=f"gpu:{ranks}" if on_gpu else None,
        array_parallelism=settings.parallelism,
        signal_delay_s=WARNING_SECONDS,
        stderr_to_stdout=True,
        setup=["export PYTHONSAFEPATH=1"],
        additional_parameters={"requeue": True},
    )
    for job in jobs:
        job.run.failure_file.unlink(missing_ok=True)
    try:
        submitted = executor.map_array(_TrainOne(), jobs, [on_gpu] * len(jobs))
    except submitit.core.utils.FailedJobError as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"SLURM refused the jobs: {reason}. Check the slurm.* settings and --devices.") from None
    for job, handle in zip(jobs, submitted, strict=True):
        write_json(job.run.slurm_file, {"job": handle.job_id})
    log.info("Submitted %d runs as SLURM job %s.", len(jobs), submitted[0].job_id.partition("_")[0])

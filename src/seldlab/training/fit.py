"""Train, or resume, one run in this process; then test its best epoch."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from seldlab.config.schema import Config
from seldlab.errors import InputError, RunError
from seldlab.files import write_json
from seldlab.inference import read_checkpoint
from seldlab.runs import Run
from seldlab.training.callbacks import AtomicCheckpointIO, DieOnSigterm, PredictionWriter, Recorder
from seldlab.training.datamodule import SeldDataModule
from seldlab.training.history import is_finished
from seldlab.training.module import SeldModule
from seldlab.training.result import build_result
from seldlab.training.wandb_mirror import WandbMirror

log = logging.getLogger(__name__)


def fit(config: Config, run: Run, gpus: list[int]) -> None:
    """With no `gpus`, the ranks run on the CPU. Lightning starts the other ranks, which also call this."""
    _quieten_lightning()
    mirror = WandbMirror(run, config)
    if not _is_first_rank():
        _train_and_test(config, run, gpus, mirror)
        return
    if run.is_locked("trainer"):
        log.info("Waiting for the process that is training %s", run.folder)
    with run.lock("trainer"):
        if run.is_done:
            return
        run.create(config)
        run.failure_file.unlink(missing_ok=True)
        for draft in run.folder.rglob(".*.draft"):  # left by a kill
            if run.slurm_file.name not in draft.name:  # the submitter may be writing that one now
                draft.unlink(missing_ok=True)
        result = None
        try:
            mirror.start()
            result = _train_and_test(config, run, gpus, mirror)
        finally:
            mirror.finish(result)
        write_json(run.result_file, result or {})


def build_trainer(config: Config, gpus: list[int], **options: Any) -> Trainer:
    return Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=gpus or config.train.ranks,
        strategy=_strategy(config.train.ranks, gpus),
        sync_batchnorm=len(gpus) > 1,
        # Lightning's SLURM detection would train on one device inside a one-task job.
        plugins=[LightningEnvironment(), AtomicCheckpointIO()],
        max_epochs=config.train.epochs,
        num_sanity_val_steps=0,
        benchmark=bool(gpus),
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )


def _strategy(ranks: int, gpus: list[int]) -> str:
    if ranks == 1:
        return "auto"
    # Plain DDP rearranges its gradients after a process's first step, so that three ranks would add them up in another
    # order just after resuming. Looking for unused parameters keeps the arrangement; GPUs are not exact anyway.
    return "ddp" if gpus or ranks == 2 else "ddp_find_unused_parameters_true"


def _train_and_test(config: Config, run: Run, gpus: list[int], mirror: WandbMirror) -> dict[str, Any] | None:
    """Returns the result on rank 0."""
    module, datamodule = SeldModule(config), SeldDataModule(config)
    recorder = Recorder(run, config.train.epochs, mirror.log_history)
    trainer = build_trainer(config, gpus, callbacks=[recorder, PredictionWriter(run), DieOnSigterm()])
    last = run.last_checkpoint if run.last_checkpoint.exists() else None
    if last:
        recorder.load_state_dict(_read_own(last)["callbacks"][recorder.state_key])
        log.info("Resuming after epoch %d", len(recorder.history))
    if _is_first_rank():
        recorder.derive_files()
    # Lightning would train one more epoch of a run that had stopped early.
    if not is_finished(recorder.history, config.train.epochs, config.train.patience):
        trainer.fit(module, datamodule=datamodule, ckpt_path=last, weights_only=True)
        trainer.strategy.barrier()
    module.load_state_dict(_read_own(run.best_checkpoint)["state_dict"])
    trainer.test(module, datamodule=datamodule, verbose=False)
    trainer.strategy.barrier()
    if not trainer.is_global_zero:
        return None
    return build_result(run, module, datamodule.splits, recorder, trainer.strategy.root_device)


def _is_first_rank() -> bool:
    """The trainer knows its rank only once it has started."""
    return int(os.environ.get("LOCAL_RANK", 0)) == 0


def _read_own(checkpoint: Path) -> dict[str, Any]:
    try:
        return read_checkpoint(checkpoint)
    except InputError:
        raise RunError(f"{checkpoint} is missing or damaged. Delete its folder to train the run afresh.") from None


def _quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    # Advice on choices that are deliberate here: no workers on a CPU, uneven shards, metrics that sync themselves.
    for advice in (
        "does not have many workers",
        "recommended to use",
        "before the ``update``",
        "`srun` command",
        "LeafSpec",
    ):
        warnings.filterwarnings("ignore", message=f".*{advice}")

"""Train, or resume, one run in this process; then test its best epoch."""

import logging
import os
import warnings
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from seldlab.config.schema import Config
from seldlab.files import write_json
from seldlab.inference import read_checkpoint
from seldlab.runs import Run
from seldlab.training.callbacks import AtomicCheckpointIO, PredictionWriter, Recorder
from seldlab.training.datamodule import SeldDataModule
from seldlab.training.history import is_finished
from seldlab.training.module import SeldModule
from seldlab.training.result import build_result
from seldlab.training.wandb_mirror import WandbMirror

log = logging.getLogger(__name__)


def fit(config: Config, run: Run, gpus: list[int]) -> None:
    """With no `gpus`, the ranks run on the CPU. Lightning starts the other ranks, which also call this."""
    _set_up_libraries()
    mirror = WandbMirror(run, config)
    if int(os.environ.get("LOCAL_RANK", 0)) > 0:
        _train_and_test(config, run, gpus, mirror)
        return
    with run.lock("trainer"):
        if run.is_done:
            return
        run.create(config)
        run.failure_file.unlink(missing_ok=True)
        for draft in run.folder.rglob(".*.draft"):  # left by a kill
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
        strategy="ddp" if config.train.ranks > 1 else "auto",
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


def _train_and_test(config: Config, run: Run, gpus: list[int], mirror: WandbMirror) -> dict[str, Any] | None:
    """Returns the result on rank 0."""
    module, datamodule = SeldModule(config), SeldDataModule(config)
    recorder = Recorder(run, config.train.epochs, mirror.log_history)
    trainer = build_trainer(config, gpus, callbacks=[recorder, PredictionWriter(run)])
    last = run.last_checkpoint if run.last_checkpoint.exists() else None
    if last:
        recorder.load_state_dict(read_checkpoint(last)["callbacks"][recorder.state_key])
        log.info("Resuming after epoch %d", len(recorder.history))
    if int(os.environ.get("LOCAL_RANK", 0)) == 0:
        recorder.derive_files()
    # Lightning would train one more epoch of a run that had stopped early.
    if not is_finished(recorder.history, config.train.epochs, config.train.patience):
        trainer.fit(module, datamodule=datamodule, ckpt_path=last, weights_only=True)
        trainer.strategy.barrier()
    module.load_state_dict(read_checkpoint(run.best_checkpoint)["state_dict"])
    trainer.test(module, datamodule=datamodule, verbose=False)
    trainer.strategy.barrier()
    if not trainer.is_global_zero:
        return None
    return build_result(run, module, datamodule.splits, recorder, trainer.strategy.root_device)


def _set_up_libraries() -> None:
    torch.backends.cudnn.allow_tf32 = False  # fp32 means fp32, for the recurrent state above all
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

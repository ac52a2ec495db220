"""Opening a Weights & Biases run without ever waiting at a prompt or for a dead server."""

import logging
import os
import shlex
from pathlib import Path
from typing import Any

from seldlab.config.schema import WandbConfig

log = logging.getLogger(__name__)


def is_logged_in() -> bool:
    """Makes no request."""
    import wandb

    return bool(wandb.login(prompt=False, verify=False))


def start_wandb(settings: WandbConfig, folder: Path, **details: Any) -> Any:
    """Online if that is wanted and works, otherwise offline in `folder`. `details` go to `wandb.init`."""
    import wandb

    mode: Any = settings.mode
    if mode == "auto":  # `wandb offline` and WANDB_MODE are the user's word too
        mode = os.environ.get("WANDB_MODE") or wandb.setup().settings.mode

    def start(mode: Any) -> Any:
        limits = {"init_timeout": settings.timeout_seconds, "finish_timeout": settings.timeout_seconds}
        return wandb.init(
            mode=mode,
            dir=folder,
            project=settings.project,
            entity=settings.entity,
            resume="allow",
            settings=wandb.Settings(console="off", silent=True, **limits),  # type: ignore[arg-type]
            **details,
        )

    if mode == "online":
        try:
            if is_logged_in():
                return start("online")
        except Exception as error:
            log.warning("W&B is not reachable, so this run is logged offline: %s", error)
            wandb.teardown()
    return start("disabled" if mode == "disabled" else "offline")


def sync_hint(out: Path) -> str | None:
    """How to upload what was logged offline under `out`, if anything still waits."""
    folders = out.glob("runs/*/wandb/offline-run-*")
    if any(not any(folder.glob("*.synced")) for folder in folders):
        pattern = f"{shlex.quote(str(out))}/runs/*/wandb/offline-run-*"
        return f"W&B runs are offline. To upload them: wandb login && wandb sync {pattern}"
    return None

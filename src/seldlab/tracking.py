"""Opening a Weights & Biases run without ever waiting at a prompt or for a dead server."""

import logging
import os
import shlex
import shutil
import uuid
from pathlib import Path
from typing import Any

from seldlab.config.schema import WandbConfig
from seldlab.errors import InputError
from seldlab.files import read_json, write_json

ID_FILE = "wandb.json"

log = logging.getLogger(__name__)


def is_logged_in() -> bool:
    """Makes no request."""
    import wandb

    try:
        return bool(wandb.login(prompt=False, verify=False))
    except wandb.errors.AuthenticationError as error:
        raise InputError(f"W&B cannot use your key ({error}). Correct it, or run `wandb login --relogin`.") from None


def require_login() -> None:
    """For a launcher, which logs nothing itself."""
    import wandb

    try:
        if not is_logged_in():
            raise InputError(
                "wandb.mode is online, but you are not logged in. Run `wandb login`, or use wandb.mode=offline."
            )
    finally:
        wandb.teardown()  # logging in starts a helper process, which runs and SLURM jobs would inherit


def start_wandb(settings: WandbConfig, folder: Path, **details: Any) -> Any:
    """The folder's one W&B run: online if that is wanted and works, otherwise offline. `details` go to `wandb.init`.

    An earlier log in the folder is replaced, since a kill may have cost it rows: the caller logs everything anew.
    The run's `finish` raises TimeoutError if the server did not take everything.
    """
    import wandb

    # Random, so that making a deleted folder again does not continue its old curves.
    identity = read_json(folder / ID_FILE) or {"id": uuid.uuid4().hex[:18]}
    write_json(folder / ID_FILE, identity)
    shutil.rmtree(folder / "wandb", ignore_errors=True)
    mode: Any = settings.mode
    if mode == "auto":  # `wandb offline` and WANDB_MODE are the user's word too
        mode = os.environ.get("WANDB_MODE") or wandb.setup().settings.mode

    def start(mode: Any) -> Any:
        # Offline there is no server to give up on, and a busy machine must not cost the log.
        limits: dict[str, Any] = {}
        if mode == "online":
            seconds = settings.timeout_seconds
            limits = {"init_timeout": seconds, "finish_timeout": seconds, "finish_timeout_raises": True}
        return wandb.init(
            mode=mode,
            dir=folder,
            id=identity["id"],
            project=settings.project,
            entity=settings.entity,
            resume="allow",
            settings=wandb.Settings(console="off", silent=True, **limits),
            **details,
        )

    if mode == "online":
        try:
            if is_logged_in():
                return start("online")
        except Exception as error:
            log.warning("W&B cannot be used online, so this run is logged offline: %s", error)
            wandb.teardown()
    return start("disabled" if mode == "disabled" else "offline")


def sync_hint(out: Path) -> str | None:
    """How to upload what was logged offline under `out`, if anything still waits."""
    pattern = "*/*/wandb/offline-run-*"  # of runs and of reports
    if any(not any(folder.glob("*.synced")) for folder in out.glob(pattern)):
        return f"W&B runs are offline. To upload them: wandb login && wandb sync {shlex.quote(str(out))}/{pattern}"
    return None

"""Mirroring a report to Weights & Biases, in a process of its own, so that it can neither fail nor hang a command."""

import logging
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from seldlab.ablation.report import FIGURES_FOLDER, RESULTS_FILE
from seldlab.ablation.study import Study, open_study
from seldlab.files import read_json, slug, write_json
from seldlab.tracking import start_wandb

TABLE_KEY = "results"
EXAMPLES_KEY = "examples"
_START_UP_SECONDS = 20

log = logging.getLogger(__name__)


def report_run_name(study: Study) -> str:
    return f"report-{slug(study.grid)}-{study.folder.name}"


def upload_report(study: Study) -> None:
    settings = study.config.wandb
    runs = (run for row in study.rows for by_fold in study.runs(row).values() for run in by_fold.values())
    if settings.mode == "disabled" or not any(run.is_done for run in runs):
        return
    # W&B may use its whole time limit twice: to connect, and to finish.
    limit = 2 * settings.timeout_seconds + _START_UP_SECONDS
    command = [sys.executable, "-P", "-m", __name__, str(study.folder)]
    try:
        ended = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=limit, check=False
        )
        cause = ended.returncode and (ended.stderr.strip().rpartition("\n")[2] or f"exit status {ended.returncode}")
    except subprocess.TimeoutExpired:
        cause = f"no answer within {limit} s"
    except OSError as error:
        cause = str(error)
    if cause:
        log.warning("The report is saved, but not logged to W&B (%s). `seldlab report --rebuild` tries again.", cause)


def _log_report(study: Study) -> None:
    """A study has one W&B run, however often its report is rebuilt."""
    os.environ["WANDB_DATA_DIR"] = str(study.folder / "wandb")  # where the table waits until it is uploaded
    import wandb

    from seldlab.ablation.report.records import flat_rows

    results = read_json(study.folder / RESULTS_FILE) or {}
    stored = read_json(study.folder / "wandb.json") or {"id": uuid.uuid4().hex[:18]}
    write_json(study.folder / "wandb.json", stored)
    shutil.rmtree(study.folder / "wandb", ignore_errors=True)  # an offline run that this one replaces
    name, rows = report_run_name(study), flat_rows(results)
    details = {"id": stored["id"], "name": name, "group": name, "job_type": "report"}
    remote = start_wandb(study.config.wandb, study.folder, raises=True, **details)
    logged = {TABLE_KEY: wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])}
    examples = [wandb.Image(path, caption=path.stem) for path in sorted((study.folder / FIGURES_FOLDER).glob("*.png"))]
    remote.log(logged | ({EXAMPLES_KEY: examples} if examples else {}))
    remote.finish()


if __name__ == "__main__":
    _log_report(open_study(Path(sys.argv[1])))

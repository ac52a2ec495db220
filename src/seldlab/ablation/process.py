"""One run's process, with its ranks and workers, as a group that never outlives its launcher."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO

from seldlab.ablation.devices import Slot
from seldlab.runs import Run

CAUSE_PREFIX = "Run failed: "
_LIFELINE = "SELDLAB_LIFELINE"


class RunProcess:
    def __init__(self, run: Run, slot: Slot) -> None:
        self.run = run
        self._causes: list[str] = []
        devices = ",".join(map(str, range(len(slot.gpus)))) or "cpu"
        arguments = ["--config", str(run.config_file), "--out", str(run.folder.parent.parent), "--devices", devices]
        log = run.log_file.open("ab", buffering=0)
        self.process = subprocess.Popen(
            # -P: a stray seldlab.py or random.py in the working folder must not shadow a library.
            [sys.executable, "-P", "-u", "-m", "seldlab", "train", "--in-process", *arguments],
            env=slot.environment() | {_LIFELINE: "1", "PYTHONSAFEPATH": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._copier = threading.Thread(target=self._copy_output, args=(log,), daemon=True)
        self._copier.start()

    @property
    def is_over(self) -> bool:
        """When one rank has failed, the others may wait for it forever."""
        return self.process.poll() is not None or bool(self._causes)

    def ask_to_stop(self) -> None:
        self._signal(signal.SIGTERM)

    def end(self) -> str | None:
        """Kill what is left of the group. Returns why the run has no result, or None if it has one."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=1 if self._causes else 0)
        self._signal(signal.SIGKILL)
        status = self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()
        self._copier.join(timeout=0.5)  # W&B's helper process may hold the pipe a little longer
        if self.run.is_done:  # the exit status proves nothing: Lightning exits with 0 on SIGTERM
            return None
        if self._causes:
            return self._causes[0]
        if status == -signal.SIGKILL:
            return "It was killed, most often for lack of memory. Lower train.batch_size or --runs-per-device."
        return f"It ended on {signal.strsignal(-status)}." if status < 0 else f"It ended early, with status {status}."

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def _copy_output(self, log: IO[bytes]) -> None:
        """Output passes through the launcher, so that it learns the cause even when the disk is full."""
        assert self.process.stdout
        with log, self.process.stdout:
            for line in self.process.stdout:
                with suppress(OSError):
                    log.write(line)
                if line.startswith(CAUSE_PREFIX.encode()):
                    self._causes.append(line.decode(errors="replace").removeprefix(CAUSE_PREFIX).strip())


def die_with_launcher() -> None:
    """Called in a run's process. Its input is a pipe from the launcher, which closes however the launcher dies."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.killpg(0, signal.SIGKILL)

    if os.environ.get(_LIFELINE):
        threading.Thread(target=watch, daemon=True).start()

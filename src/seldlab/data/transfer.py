"""Fetching one large file over a connection that may break."""

import hashlib
import logging
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests

from seldlab.errors import RunError

MAX_FRUITLESS_ATTEMPTS = 5
RETRY_SECONDS = 2.0  # doubles with each attempt that gets no further
TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**16

OnProgress = Callable[[int, int | None], None]  # bytes so far, and in all

log = logging.getLogger(__name__)


def has_checksum(path: Path, md5: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == md5


def fetch(url: str, target: Path, md5: str, on_progress: OnProgress) -> None:
    """`target` appears only when it is whole and has the checksum. What an earlier call received is kept."""
    partial = target.with_name(f"{target.name}.partial")
    for _ in range(2):  # the second time from the first byte
        _receive_with_retries(url, partial, on_progress)
        if has_checksum(partial, md5):
            partial.replace(target)
            return
        partial.unlink()
    raise RunError(f"{url} arrived twice with the wrong checksum. Try again later, or from another network.")


def _receive_with_retries(url: str, partial: Path, on_progress: OnProgress) -> None:
    partial.touch()
    fruitless, furthest = 0, partial.stat().st_size
    while True:
        try:
            return _receive(url, partial, on_progress)
        except requests.RequestException as error:
            size = partial.stat().st_size
            fruitless, furthest = (0, size) if size > furthest else (fruitless + 1, furthest)
            if isinstance(error, requests.HTTPError) and error.response is not None:
                status = error.response.status_code
                cause = f"the server answered {status} {error.response.reason}"
                may_pass = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
            else:
                cause, may_pass = f"the connection failed ({type(error).__name__})", True
            if not may_pass or fruitless == MAX_FRUITLESS_ATTEMPTS:
                raise RunError(
                    f"Cannot download {url}: {cause}. Check the address and the network, then repeat the command; "
                    "it continues where it stopped."
                ) from None
            log.warning("%s: %s. Trying again.", url, cause)
            time.sleep(RETRY_SECONDS * 2**fruitless)


def _receive(url: str, partial: Path, on_progress: OnProgress) -> None:
    size = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={size}-"} if size else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if size and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to send
        response.raise_for_status()
        with partial.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            length = response.headers.get("Content-Length", "")
            total = file.tell() + int(length) if length.isdecimal() else None
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                on_progress(file.tell(), total)

"""A checksum of recordings' content, so that changed data never reuses a run and moved data always does."""

import hashlib
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import xxhash

from seldlab.data.corpus import Recording
from seldlab.files import cache_folder, digest, read_json, write_json

NOTICEABLE_BYTES = 10**9

log = logging.getLogger(__name__)


def fingerprint(folder: Path, recordings: Sequence[Recording]) -> str:
    audio = audio_checksums(folder, recordings)
    return digest([(each.name, own, _labels_checksum(each)) for each, own in zip(recordings, audio, strict=True)])


def audio_checksums(folder: Path, recordings: Sequence[Recording]) -> list[str]:
    """Reads each audio file once, and again only if its size or times change."""
    store = cache_folder() / "checksums" / f"{digest(str(folder))}.json"
    known = (read_json(store) or {}).get("checksums", {})
    stamps = {recording.audio.path: _stamp(recording.audio.path) for recording in recordings}
    if new := [path for path, stamp in stamps.items() if stamp not in known]:
        if sum(path.stat().st_size for path in new) > NOTICEABLE_BYTES:
            log.info("Reading %d recordings once, for their checksums", len(new))
        with ThreadPoolExecutor(4) as pool:
            known.update(zip(map(stamps.get, new), pool.map(_checksum, new), strict=True))
        write_json(store, {"checksums": known})
    return [known[stamps[each.audio.path]] for each in recordings]


def _stamp(path: Path) -> str:
    status = path.stat()
    return digest([str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns])


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()


def _labels_checksum(recording: Recording) -> str:
    """Of the labels as read, so that saving a file again in a spreadsheet changes nothing."""
    return xxhash.xxh3_64_hexdigest(b"".join((column + 0).tobytes() for column in vars(recording.reference).values()))

"""The errors that users are meant to read, and helpers for wording them."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Bad input. The message names the file or key, the cause and the remedy; commands exit with status 2."""


class RunError(Exception):
    """Training failed for a known reason; commands exit with status 1."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(items: Iterable[object], limit: int = 8) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def suggestion(word: str, choices: Iterable[str]) -> str:
    known = list(choices)
    close = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.75)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {listing(known, 20)}."

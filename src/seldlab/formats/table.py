"""Delimited text as programs, spreadsheets and people save it."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seldlab.errors import InputError, listing
from seldlab.files import read_text
from seldlab.geometry import Floats

MAX_BYTES = 200_000_000
MAX_ROWS = 5_000_000
MAX_LINE_LENGTH = 10_000
MAX_LINES_ABOVE_DATA = 100
SEPARATORS = (";", "\t", "|", ",", " ")  # the comma comes late, because beside the others it is a decimal mark


class RowError(InputError):
    """Problems in one file. The message gives the first, `problems` all of them."""

    def __init__(self, problems: list[str]) -> None:
        more = f" ({len(problems) - 1} more in this file)" if len(problems) > 1 else ""
        super().__init__(problems[0] + more)
        self.problems = problems


@dataclass
class Table:
    path: Path
    separator: str
    header: list[str] | None  # the columns' standard names; "" for one that is not ours
    lines: list[str]
    line_numbers: list[int]

    @cached_property
    def cells(self) -> list[list[str]]:
        return [_split(line, self.separator) for line in self.lines]

    @property
    def width(self) -> int:
        return len(self.header or _split(self.lines[0], self.separator))

    def numbers(self, columns: Mapping[str, int]) -> dict[str, Floats]:
        try:  # five times as fast, and all that a program's output needs
            values = np.loadtxt(self.lines, delimiter=self.separator, comments=None, ndmin=2)
            if values.shape[1] == self.width and np.isfinite(values).all():
                return {name: values[:, column] for name, column in columns.items()}
        except ValueError:
            pass
        widths = np.array([len(row) for row in self.cells])
        shortest = max(columns.values()) + 1 if self.header else self.width
        ragged = (widths < shortest) | (widths > self.width)
        self.refuse((ragged, f"expected {self.width} values. Complete the row, and write decimals with a point"))
        found = {name: np.array([_number(row[column]) for row in self.cells]) for name, column in columns.items()}
        self.refuse(*((~np.isfinite(found[name]), f"{name} is not a number. Correct it") for name in found))
        return found

    def refuse(self, *checks: tuple[NDArray[np.bool_], str]) -> None:
        """Raise for the rows that each check marks, with its message."""
        marked = sorted((row, message) for bad, message in checks for row in np.flatnonzero(bad)[:100])
        if marked:
            raise RowError([f"{self.locate(row)}: {text}{'' if text[-1] in '.?' else '.'}" for row, text in marked])

    def locate(self, row: int) -> str:
        return f"{self.path}, line {self.line_numbers[row]} ({self.lines[row][:80]!r})"


def read_table(path: Path, spellings: Mapping[str, str]) -> Table:
    """The rows of data, below any title and header. `spellings` maps each way to write a column's name to one."""
    every_line = read_text(path, MAX_BYTES).split("\n", MAX_ROWS + 1)
    if len(every_line) > MAX_ROWS + 1 or max(map(len, every_line)) > MAX_LINE_LENGTH:
        raise InputError(
            f"{path} is past the limit of {MAX_ROWS:,} rows of {MAX_LINE_LENGTH:,} characters. "
            "Check that it is the right file, or split the recording."
        )
    numbers = [n for n, line in enumerate(every_line, 1) if line.strip(' \t,;|"\xa0') and line[0] != "#"]
    lines = [every_line[n - 1] for n in numbers]
    for row, line in enumerate(lines[:MAX_LINES_ABOVE_DATA]):
        for separator in SEPARATORS:
            cells = _split(line, separator)
            names = [spellings.get(_plain_name(cell), "") for cell in cells]
            known = [name for name in names if name]
            if len(known) >= 3 and (separator != " " or len(known) >= len(names) - 2):
                if twice := {name for name in known if known.count(name) > 1}:
                    raise InputError(f"{path}, line {numbers[row]}: two columns give {listing(twice)}. Remove one.")
                return Table(path, separator, names, lines[row + 1 :], numbers[row + 1 :])
            if sum(np.isfinite(_number(cell)) for cell in cells) >= (max(3, len(cells) - 1) if separator == " " else 2):
                return Table(path, separator, None, lines[row:], numbers[row:])
    if lines:
        raise InputError(f"{path} holds no table: it starts with {lines[0][:60]!r}. Save it as CSV in UTF-8.")
    return Table(path, ",", None, [], [])


def _split(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _plain_name(cell: str) -> str:
    """Letters only, without a unit in brackets."""
    return re.sub(r"[(\[].*|[^a-z]", "", cell.lower())


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-").removesuffix("°"))
    except ValueError:
        return np.nan

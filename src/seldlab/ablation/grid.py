"""A grid file: named rows, axes that multiply them, and the reference row."""

import itertools
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seldlab.config.documents import beside, find_document, read_document, shipped
from seldlab.config.loading import flatten
from seldlab.errors import InputError, suggestion

MAX_ROWS = 1000
_KEYS = {"description": str, "reference": str, "recipe": str, "base": dict, "rows": dict, "axes": dict}


@dataclass(frozen=True)
class Grid:
    name: str
    path: Path
    description: str
    recipe: str | None  # used unless the command names one
    reference: str
    rows: dict[str, dict[str, Any]]  # each row's settings, with dotted keys


def load_grid(name: str, *, on_demo: bool = False) -> Grid:
    path = find_document("grid", name)
    document = {key.lower(): value for key, value in read_document(path).items() if value is not None}
    if isinstance(document.get("reference"), int | float):
        document["reference"] = str(document["reference"])
    for key, value in document.items():
        if key not in _KEYS:
            raise InputError(f"{path}: a grid has no key {key}. {suggestion(key, _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise InputError(f"{path}: {key} must be {'text' if _KEYS[key] is str else '`name: value` lines'}.")
    rows = _expand(document, path)
    reference = document.get("reference", next(iter(rows)))
    if reference not in rows:
        raise InputError(f"{path}: the reference {reference} is not a row. {suggestion(reference, rows)}")
    # The shipped grids name recipes for real data, which would take the demo hours.
    recipe = None if on_demo and path in shipped("grid").values() else beside(path, "recipe", document.get("recipe"))
    return Grid(path.stem, path, document.get("description", ""), recipe, reference, rows)


def _expand(document: dict[str, Any], path: Path) -> dict[str, dict[str, Any]]:
    named, axes = document.get("rows") or {"": {}}, flatten(document.get("axes", {}))
    if not (document.get("rows") or axes):
        raise InputError(f"{path} has nothing to compare. Add `rows` or `axes`.")
    for key, values in axes.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{path}: axis {key} must list its values, such as [1, 2, 4].")
    if len(named) * math.prod(map(len, axes.values())) > MAX_ROWS:
        raise InputError(f"{path} makes more than the limit of {MAX_ROWS:,} rows. Split it into smaller grids.")
    short = {key: key.rpartition(".")[2] for key in axes}
    labels = short if len(set(short.values())) == len(short) else {key: key for key in axes}
    rows = {}
    for (row_name, row), values in itertools.product(named.items(), itertools.product(*axes.values())):
        if not isinstance(row, dict | None):
            raise InputError(f"{path}: row {row_name} must hold settings, such as {{model: crnn}}.")
        point = dict(zip(axes, values, strict=True))
        name = ", ".join(filter(None, [row_name, *(f"{labels[key]}={_text(point[key])}" for key in point)]))
        if name in rows:
            raise InputError(f"{path} has the row {name} twice. Remove the repeated value.")
        settings = flatten(document.get("base", {})) | flatten(row or {}) | flatten(point)
        for key in ("seed", "fold", "data"):
            if key in settings:
                raise InputError(f"{path}: all rows share their {key}. Set it on the command line; see --help.")
        rows[name] = {key: beside(path, key, value) for key, value in settings.items()}
    return rows


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)

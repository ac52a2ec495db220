"""YAML documents: finding the shipped ones by name, and reading anyone's within limits."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seldlab.config.plugins import PLUGIN_KEYS
from seldlab.errors import InputError, suggestion
from seldlab.files import read_text

MAX_BYTES = 1_000_000
MAX_NESTING = 16

_PACKAGE = Path(__file__).parent.parent
# A wheel carries conf/ and ablations/ inside the package; a checkout has them beside src/.
_SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent.parent
_FOLDERS = {"dataset": "conf/dataset", "model": "conf/model", "recipe": "conf/recipe", "grid": "ablations"}
_FILE_KEYS = ("dataset", "recipe", "model", "default_model", *map(".".join, PLUGIN_KEYS))


def shipped(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((_SHIPPED / _FOLDERS[kind]).glob("*.yaml"))}


def find_document(kind: str, name: str) -> Path:
    """A shipped dataset, model, recipe or grid, or else the user's file."""
    known = shipped(kind)
    if path := known.get(name.lower().replace("-", "_")):
        return path
    if (path := Path(name).expanduser()).is_file():
        return path
    raise InputError(f"There is no {kind} named {name}, and no such file. {suggestion(name, known)}")


def absolute_name(kind: str, name: str) -> str:
    """A name that finds the same document from any working folder."""
    path = find_document(kind, name)
    return name if path in shipped(kind).values() else str(path.absolute())


def beside(document: Path, key: str, value: Any) -> Any:
    """A YAML or Python file that a document names is looked for beside it first."""
    file = re.fullmatch(r"(.+\.ya?ml)|(.+\.py):\w+", str(value)) if key in _FILE_KEYS else None
    return str(document.parent / value) if file and (document.parent / (file[1] or file[2])).is_file() else value


def read_document(path: Path) -> dict[str, Any]:
    content = parse_yaml(read_text(path, MAX_BYTES), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines, not a list or a single value.")
    return content


@lru_cache(maxsize=64)
def parse_yaml(text: str, source: str) -> Any:
    """Callers share the result, and must not change it."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CSafeLoader):  # a stream, so that depth is known before anything recurses
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise InputError(f"{source} is nested deeper than the limit of {MAX_NESTING} levels. Flatten it.")
            if isinstance(event, yaml.ScalarEvent) and ("${" in event.value or event.value == "???"):
                # ${oc.env:X} in a shared file would copy a secret into W&B and checkpoints.
                raise InputError(f"{source}: {event.value} is not filled in by seldlab. Write the value itself.")
            if isinstance(event, yaml.ScalarEvent) and not event.style and re.fullmatch(r"\d+(:\d\d?)+", event.value):
                raise InputError(f"{source}: YAML reads {event.value} as a number in base 60. Put it in quotes.")
        return _with_text_keys(OmegaConf.to_container(OmegaConf.create(text)))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}. Correct the YAML; indent with spaces, not tabs.") from None
    except (yaml.YAMLError, OmegaConfBaseException, AssertionError, RecursionError) as error:
        raise InputError(f"{source} must be YAML with `key: value` lines. {error}".splitlines()[0]) from None


def _with_text_keys(value: Any) -> Any:
    """Folds and rows may be named by numbers."""
    return {str(key): _with_text_keys(item) for key, item in value.items()} if isinstance(value, dict) else value

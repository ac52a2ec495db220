"""Users' own classes, named as `file.py:Class` or `module:Class`."""

import ast
import importlib.util
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from seldlab.config.schema import Config
from seldlab.errors import InputError, suggestion
from seldlab.files import digest, read_text

PLUGIN_KEYS = (("model", "block"), ("model", "rnn"), ("features", "kind"))
MAX_BYTES = 2_000_000


def is_reference(value: object) -> bool:
    return isinstance(value, str) and ":" in value


def references(config: Config) -> list[str]:
    values = (getattr(getattr(config, section), key) for section, key in PLUGIN_KEYS)
    return [value for value in values if is_reference(value)]


def with_references(config: Config, change: Callable[[str], str]) -> Config:
    for section, key in PLUGIN_KEYS:
        if is_reference(value := getattr(getattr(config, section), key)):
            config = replace(config, **{section: replace(getattr(config, section), **{key: change(value)})})
    return config


def absolute(reference: str) -> str:
    home, _, name = reference.rpartition(":")
    return f"{Path(home).expanduser().resolve()}:{name}" if home.endswith(".py") else reference


def portable(settings: dict[str, Any]) -> dict[str, Any]:
    """`asdict(config)` with each class given by its name and a checksum of its code, wherever its file lies."""
    for section, key in PLUGIN_KEYS:
        if is_reference(reference := settings[section][key]):
            settings = settings | {section: settings[section] | {key: checksum(reference)}}
    return settings


def checksum(reference: str) -> str:
    path, name = source_file(reference), reference.rpartition(":")[2]
    return f"{name}:{_code_checksum(read_text(path, MAX_BYTES), name, path)}"


def load_class(reference: str) -> Any:
    """Runs the user's file."""
    home, _, name = reference.rpartition(":")
    path = source_file(reference)
    if not home.endswith(".py"):
        return getattr(importlib.import_module(home), name)
    source = read_text(path, MAX_BYTES)
    module_name = f"seldlab_plugin_{digest([str(path), source])}"
    if module_name not in sys.modules:
        module = sys.modules[module_name] = type(sys)(module_name)
        module.__file__ = str(path)
        try:  # from the text that was checksummed, never from stale bytecode
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[module_name]
            raise
    return getattr(sys.modules[module_name], name)


def allowed_only(config: Config, allow: Sequence[str], source: Path) -> Config:
    """A checkpoint never chooses what code runs: each of its classes is replaced by one that the user named."""

    def label(reference: str) -> str:
        """The class's name, since files get moved and renamed; with its file's too where two classes share one."""
        name = reference.rpartition(":")[2]
        namesakes = {each for each in references(config) if each.endswith(f":{name}")}
        if len(namesakes) < 2:
            return name
        return Path(reference).name if len({Path(each).name for each in namesakes}) > 1 else reference

    named = {label(reference): reference for reference in map(absolute, allow)}

    def users(stored: str) -> str:
        if (name := label(stored)) not in named:
            raise InputError(
                f"{source} needs code from outside seldlab: {stored!r}. If you trust it, name it yourself with "
                "--allow FILE.py:CLASS, or with allow=[...] in Python."
            )
        checksum(named[name])  # finds the class without running its file
        return named[name]

    return with_references(config, users)


def source_file(reference: str) -> Path:
    home = reference.rpartition(":")[0]
    if home.endswith(".py"):
        return Path(home)
    try:
        spec = importlib.util.find_spec(home)
    except (ImportError, ValueError):
        spec = None
    if spec is None or not (spec.origin or "").endswith(".py"):
        raise InputError(f"{reference}: there is no Python module {home}. Install it, or give FILE.py:CLASS.")
    return Path(spec.origin or "")


@lru_cache(maxsize=256)
def _code_checksum(source: str, name: str, path: Path) -> str:
    """Leaves out comments, and the classes and functions that `name` never reaches: they belong to other rows."""
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Correct the Python code.") from None
    classes = [node.name for node in statements if isinstance(node, ast.ClassDef)]
    if name not in classes:
        raise InputError(
            f"{path} defines no class {name}. {suggestion(name, classes) if classes else 'Define it there.'}"
        )
    optional = {
        node: node.name
        for node in statements
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.decorator_list  # a decorator may register it
    }
    reached, kept = {name}, list[ast.stmt]()
    while kept != (kept := [node for node in statements if node not in optional or optional[node] in reached]):
        for node in (node for statement in kept for node in ast.walk(statement)):
            if isinstance(node, ast.Name | ast.Constant):  # a string may name one too
                reached.add(node.id if isinstance(node, ast.Name) else str(node.value))
    return digest([ast.unparse(node) for node in kept])

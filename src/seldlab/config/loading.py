"""A run's config is dataset, recipe, model and overrides, merged in that order."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import asdict
from functools import cache, lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from seldlab.config.checks import check_config, check_dataset
from seldlab.config.documents import beside, find_document, parse_yaml, read_document
from seldlab.config.plugins import PLUGIN_KEYS, absolute, is_reference, with_references
from seldlab.config.schema import Config, DatasetConfig, Fold
from seldlab.errors import InputError, suggestion
from seldlab.files import FORMAT_VERSION, checked_version

OWN_DATASET_FILE = "dataset.yaml"
_CHOICES = ("dataset", "recipe", "model")  # keys that may name a document; merged in this order
_DEFAULT_MODEL = "default_model"  # in a recipe
_SWITCHES = ("model.network", "model.conv", "model.activation", "model.se_ratio", "model.block", "model.rnn")
_TABLES = ("dataset.groups", "features.options", "model.block_options", "model.rnn_options")  # users name the keys


class Layer(NamedTuple):
    """Settings, nested or with dotted keys, and where they come from, for messages."""

    source: str
    settings: Mapping[str, Any]


def load_config(
    model: str | None = None,
    recipe: str | None = None,
    data: str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    dataset: str | None = None,
    fold: str | int | None = None,
    file: str | Path | None = None,
) -> Config:
    """The checked config of one run. With no `data` and no $SELDLAB_DATA, it is the demo's."""
    layers = [Layer(str(file), _read_settings(Path(file)))] if file else []
    options = options_layer(model=model, recipe=recipe, data=data, dataset=dataset, fold=fold)
    return compose([*layers, options, parse_overrides(overrides)])


def load_dataset(name: str) -> DatasetConfig:
    dataset = _merge([_chosen("dataset", name)]).dataset
    check_dataset(dataset)
    return dataset


def dataset_in(folder: Path, default: str = "tau2019") -> str:
    """The folder's own description, if it has one."""
    own = folder / OWN_DATASET_FILE
    return str(own) if own.is_file() else default


def options_layer(**options: object) -> Layer:
    return Layer("The options", {key: str(value) for key, value in options.items() if value is not None})


def parse_overrides(overrides: Sequence[str]) -> Layer:
    settings = {}
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or not key.strip():
            raise InputError(f"Cannot read {override!r}. Write a setting as KEY=VALUE, such as train.epochs=10.")
        # YAML would read the time limit 1:30:00 as the number 5400.
        is_text = key.strip() == "slurm.time" and ":" in value
        settings[key.strip()] = value if is_text else parse_yaml(f"value: {value}", override)["value"]
    return Layer("The command line", settings)


def compose(layers: Sequence[Layer]) -> Config:
    """Later layers win. Each may choose a dataset, recipe or model by name, and set any key."""
    chosen: dict[str, Any] = {}
    stored: list[Layer] = []
    changes: list[Layer] = []
    for source, content in layers:
        settings = dict(content)
        if "format_version" in settings:  # a run's config.yaml, which is complete and takes no defaults
            chosen["data"] = checked_version(settings, Path(source)).pop("data", None)
            stored.append(Layer(source, settings))
            continue
        for key in (*_CHOICES, "data"):
            if key in settings and not isinstance(settings[key], dict):
                chosen[key] = settings.pop(key)
        if "model.name" in flatten(settings):
            raise InputError(f"{source}: model.name is only a label. Choose a model with --model or `model: NAME`.")
        changes.append(Layer(source, settings))
    data = _data_folder(chosen.get("data", os.environ.get("SELDLAB_DATA") or None))
    if stored and (kinds := [kind for kind in _CHOICES if kind in chosen]):
        raise InputError(
            f"{stored[0].source} holds every setting of its run, so another {kinds[0]} would replace only some. "
            "Change single keys with KEY=VALUE, or leave out --config."
        )
    names = {} if stored else _default_choices(data) | chosen
    if not stored and "model" not in names:
        names["model"] = _default_model(str(names["recipe"]))
    documents = [_chosen(kind, str(names[kind])) for kind in _CHOICES if kind in names]
    config = with_references(_merge([*stored, *documents, *changes]), absolute)
    config.data = str(data) if data else None
    if data is None and config.dataset.name != "demo":
        raise InputError(f"Dataset {config.dataset.name} needs its folder. Give --data DIR or set SELDLAB_DATA.")
    config.fold = config.fold or next(iter(config.dataset.default_folds), "")
    check_config(config)
    return config


def config_from_dict(content: Mapping[str, Any]) -> Config:
    """The inverse of `dataclasses.asdict`. The data folder need not exist."""
    config = _merge([Layer("The stored config", {key: value for key, value in content.items() if key != "data"})])
    config.data = content.get("data")
    return config


def dump_config(config: Config) -> str:
    return yaml.dump({"format_version": FORMAT_VERSION, **asdict(config)}, Dumper=_Dumper, sort_keys=False)


class _Dumper(yaml.CSafeDumper):
    """Quotes all text that starts like a number: OmegaConf reads more spellings as numbers than PyYAML does."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "'" if tag.endswith(":str") and value[:1].isdigit() else style)


def flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    return dict(_leaves(settings, ""))


def _leaves(settings: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _data_folder(name: object) -> Path | None:
    if name is None:
        return None
    folder = Path(str(name)).expanduser()
    if not name or not folder.is_dir():
        raise InputError(f"The data folder {str(name)!r} does not exist. Check --data and SELDLAB_DATA.")
    return folder.resolve()


def _default_choices(data: Path | None) -> dict[str, str]:
    if data is None:
        return {"dataset": "demo", "recipe": "demo"}
    return {"dataset": dataset_in(data), "recipe": "paper"}


def _default_model(recipe: str) -> str:
    return str(_read_settings(find_document("recipe", recipe)).get(_DEFAULT_MODEL, "crnn"))


def _read_settings(path: Path) -> dict[str, Any]:
    return {key: beside(path, key, value) for key, value in flatten(read_document(path)).items()}


def _chosen(kind: str, name: str) -> Layer:
    path = find_document(kind, name)
    settings = _read_settings(path)
    if kind == "dataset":
        default_name = path.resolve().parent.name if path.name == OWN_DATASET_FILE else path.stem
        return Layer(str(path), {"dataset": {"name": default_name, **settings}})
    if kind == "model":
        return Layer(str(path), {**settings, "model.name": path.stem})
    settings = {key: value for key, value in settings.items() if key != _DEFAULT_MODEL}
    if switches := [key for key in settings if key in _SWITCHES]:
        raise InputError(
            f"{path}: {switches[0]} makes a model, and in a recipe it would change some rows of a grid but not others. "
            f"Move it to a model's file, and name that with `{_DEFAULT_MODEL}` or --model."
        )
    return Layer(str(path), {**settings, "recipe": path.stem})


def _merge(layers: Sequence[Layer]) -> Config:
    config = Config()
    for source, settings in layers:
        for key, value in flatten(settings).items():
            _assign(config, key, value, source)
    return config


def _assign(config: Config, key: str, value: Any, source: str) -> None:
    parts = key.split(".")
    try:
        if parts[:2] == ["dataset", "folds"] and len(parts) == 4 and parts[3] in vars(Fold()):
            patterns = _typed(Fold, parts[3], json.dumps([value] if isinstance(value, str) else value))
            setattr(config.dataset.folds.setdefault(parts[2], Fold()), parts[3], list(patterns))
        elif (table := ".".join(parts[:2])) in _TABLES and len(parts) == 3:
            attrgetter(table)(config)[parts[2]] = _typed(Config, key, json.dumps(value))
        elif key in _keys():
            section = attrgetter(parts[0])(config) if len(parts) == 2 else config
            if isinstance(value, str) and not is_reference(value) and _is_keyword(section, key):
                value = value.lower()
            setattr(section, parts[-1], copy(_typed(Config, key, json.dumps(value))))
        else:
            raise ConfigKeyError(key)
    except (ConfigKeyError, ConfigAttributeError):
        same_ending = [known for known in _keys() if known.endswith(f".{parts[-1].lower()}")]
        same_section = [known for known in _keys() if known.startswith(f"{parts[0]}.")]
        hint = f"Did you mean {same_ending[0]}?" if same_ending else suggestion(key, same_section or _keys())
        raise InputError(f"{source}: there is no setting {key}. {hint}") from None
    except (OmegaConfBaseException, TypeError, ValueError) as error:
        raise InputError(f"{source}: {key} cannot be {value!r}. {str(error).splitlines()[0].rstrip('.')}.") from None


def _is_keyword(section: object, key: str) -> bool:
    """One of a few words, which people may capitalise, as in AmbiX or GLU."""
    parts = tuple(key.split("."))
    return parts in PLUGIN_KEYS or "Literal" in str(type(section).__annotations__[parts[-1]])


@lru_cache(maxsize=10_000)
def _typed(schema: type, key: str, value_as_json: str) -> Any:
    """The value as the schema wants it. Remembered, since a grid's rows repeat nearly all of their settings."""
    value = json.loads(value_as_json)
    if isinstance(value, list) and "options." not in key and any(isinstance(item, list | dict) for item in value):
        raise ValueError("It must be a plain list, such as [1, 2, 3]")
    node = _node(schema)
    OmegaConf.update(node, key, value, merge=False)
    typed = OmegaConf.select(node, key)
    return OmegaConf.to_object(typed) if OmegaConf.is_config(typed) else typed


@cache
def _node(schema: type) -> DictConfig:
    """Only for trying values on: building one takes as long as a hundred updates."""
    return OmegaConf.structured(schema)


@cache
def _keys() -> list[str]:
    return list(flatten(asdict(Config())))

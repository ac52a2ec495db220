"""The demo corpus: generated once, into the cache folder."""

import logging
import shutil
from pathlib import Path

import numpy as np
import soundfile
from filelock import FileLock

from seldlab.config.documents import find_document
from seldlab.config.loading import OWN_DATASET_FILE, load_dataset
from seldlab.config.schema import Config
from seldlab.files import cache_folder, write_text
from seldlab.formats.labels import write_events

VERSION = 1  # raise this when the generator changes
SCENES_PER_SPLIT = 20
SOUNDS_PER_CLASS = 8  # in each split; no two splits share one

log = logging.getLogger(__name__)


def data_folder(config: Config) -> Path:
    """The user's data, or else the demo corpus."""
    if config.data is not None:
        return Path(config.data)
    folder = cache_folder() / f"demo-{VERSION}"
    if not folder.is_dir():
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                log.info("Generating the demo corpus in %s", folder)
                draft = folder.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                _generate(draft)
                draft.rename(folder)
    return folder


def _generate(folder: Path) -> None:
    # SciPy's signal package takes half a second to import, which a finished grid should not pay.
    from seldlab.data.demo_sounds import procedural_sound
    from seldlab.data.synthesis import SimulatedRoom, Sound, render_scene

    dataset = load_dataset("demo")
    rate, seconds = dataset.sample_rate, dataset.scored_seconds or 0
    rooms = [SimulatedRoom(rate, 0.15 + 0.05 * room, 14 - 2 * room) for room in range(5)]
    for split in range(5):
        rng, part = np.random.default_rng(split), "dev" if split else "eval"
        kinds = [*enumerate(dataset.classes)] * SOUNDS_PER_CLASS
        sounds = [Sound(label, procedural_sound(name, rate, rng)) for label, name in kinds]
        (folder / f"foa_{part}").mkdir(parents=True, exist_ok=True)
        for number in range(SCENES_PER_SPLIT):
            room, overlap = number * len(rooms) // SCENES_PER_SPLIT, 1 + number % 2
            scene, events = render_scene(sounds, rooms[room], seconds=seconds, rate=rate, overlap=overlap, rng=rng)
            name = f"split{split}_ir{room}_ov{overlap}_{number + 1}"
            soundfile.write(folder / f"foa_{part}/{name}.wav", scene, rate, "PCM_16", format="WAVEX")
            write_events(folder / f"metadata_{part}/{name}.csv", events, dataset.classes)
    write_text(folder / OWN_DATASET_FILE, find_document("dataset", "demo").read_text(encoding="utf-8"))

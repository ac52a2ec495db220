"""TAU 2019's event lists, and the frame lists of DCASE references and submissions."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seldlab.config.schema import DatasetConfig
from seldlab.errors import InputError, listing, suggestion
from seldlab.events import Event, Frames, rank_in_group
from seldlab.files import write_text
from seldlab.formats.table import MAX_ROWS, RowError, Table, read_table
from seldlab.geometry import Floats, to_angles, wrap_azimuth

MAX_SECONDS = 86_400
MAX_FRAME = 10_000_000
MAX_SOURCES_PER_FRAME = 500

_COLUMNS = {
    "class": "soundeventrecording class classindex classid activeclassindex label eventlabel event",
    "start_time": "starttime start onset",
    "end_time": "endtime end offset",
    "frame": "frame frameindex framenumber",
    "source": "source sourceindex sourcenumberindex sourceid track",
    "azimuth": "azi az azimuth",
    "elevation": "ele el elev elevation",
    "distance": "dist distance",
    **{axis: axis for axis in "xyz"},
}
_SPELLINGS = {spelling: name for name, spellings in _COLUMNS.items() for spelling in spellings.split()}
_EVENT_HEADER = "sound_event_recording,start_time,end_time,ele,azi"
_UNNAMED_COLUMNS = {
    4: "frame class azimuth elevation",
    5: "frame class source azimuth elevation",
    6: "frame class source azimuth elevation distance",
    7: "frame class source x y z distance",
}


def read_reference(path: Path, dataset: DatasetConfig) -> Frames:
    if dataset.labels == "frames":
        return read_frames(path, len(dataset.classes), reference=True)
    events = read_events(path, dataset.classes)
    if sum(event.offset - event.onset for event in events) * dataset.label_rate > MAX_ROWS:
        raise InputError(f"{path}: the events cover more than {MAX_ROWS:,} frames. Times must be in seconds.")
    return Frames.from_events(events, dataset.label_rate)


def read_events(path: Path, classes: Sequence[str]) -> list[Event]:
    table = read_table(path, _SPELLINGS)
    if not table.lines:
        return []
    if table.header is None:
        raise InputError(
            f"{path} has no header, so azimuth and elevation cannot be told apart. Add one such as {_EVENT_HEADER}; "
            "or, if these are labels per frame, choose a dataset that has them with --dataset."
        )
    columns = _positions(table, table.header, ["class", "start_time", "end_time", "azimuth", "elevation"])
    class_column = columns.pop("class")
    onset, offset, azimuth, elevation = table.numbers(columns).values()
    indices = {name.casefold(): index for index, name in enumerate(classes)}
    names = [row[class_column] if class_column < len(row) else "" for row in table.cells]
    unknown = [name for name in dict.fromkeys(names) if name.casefold() not in indices][:20]
    table.refuse(
        *((np.array(names) == name, f"unknown class {name!r}. {suggestion(name, classes)}") for name in unknown),
        ((onset < 0) | (offset < onset), "an event must start at 0 s or later and end after its start"),
        (offset > MAX_SECONDS, f"the event ends past the limit of {MAX_SECONDS:,} s. Give times in seconds"),
        *_angle_checks(azimuth, elevation),
    )
    labels = [indices[name.casefold()] for name in names]
    return list(map(Event, labels, onset.tolist(), offset.tolist(), wrap_azimuth(azimuth).tolist(), elevation.tolist()))


def read_frames(path: Path, class_count: int, *, reference: bool = False) -> Frames:
    table = read_table(path, _SPELLINGS)
    if not table.lines:
        return Frames.from_events([], 1)
    header = table.header or _implied_header(table, reference)
    direction = ["x", "y", "z"] if "x" in header and "azimuth" not in header else ["azimuth", "elevation"]
    frame, label, *coordinates = table.numbers(_positions(table, header, ["frame", "class", *direction])).values()
    azimuth, elevation = coordinates if len(coordinates) == 2 else _angles_of(table, np.stack(coordinates, axis=-1))
    table.refuse(
        (~_is_index(frame, MAX_FRAME + 1), f"the frame must be a whole number from 0 to {MAX_FRAME:,}"),
        (~_is_index(label, class_count), f"the class must be a whole number from 0 to {class_count - 1}"),
        *_angle_checks(azimuth, elevation),
    )
    # A file with negative azimuths too is no 0-360 file: its overshoots stay, for the 2019 scorer to clip.
    if azimuth.min() >= 0 and azimuth.max() > 180:
        azimuth = wrap_azimuth(azimuth)
    frames = Frames(frame.astype(np.int64), label.astype(np.int64), azimuth, elevation)
    crowded = rank_in_group(frames.frame) == MAX_SOURCES_PER_FRAME
    table.refuse((crowded, f"this frame has more than {MAX_SOURCES_PER_FRAME} rows. Check the order of the columns"))
    return frames


def write_events(path: Path, events: Sequence[Event], classes: Sequence[str]) -> None:
    text = io.StringIO()
    rows = ((classes[e.label], e.onset, e.offset, f"{e.elevation:g}", f"{e.azimuth:g}") for e in events)
    csv.writer(text, lineterminator="\n").writerows([_EVENT_HEADER.split(","), *rows])
    write_text(path, text.getvalue())


def write_frames(path: Path, frames: Frames, metric: str) -> None:
    """In the format that the metric's official scorer reads."""
    columns: list[NDArray[Any]]
    if metric == "dcase2019":
        frames = frames.on_grid()
        columns = [frames.frame, frames.label, frames.azimuth.astype(np.int64), frames.elevation.astype(np.int64)]
    else:
        source = rank_in_group(frames.frame * (frames.label.max(initial=0) + 1) + frames.label)
        columns = [frames.frame, frames.label, source, frames.azimuth, frames.elevation]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    write_text(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


def _positions(table: Table, header: list[str], needed: list[str]) -> dict[str, int]:
    if missing := [name for name in needed if name not in header]:
        raise InputError(f"{table.path} has no column named {listing(missing)}. It needs {listing(needed)}.")
    return {name: header.index(name) for name in needed}


def _implied_header(table: Table, reference: bool) -> list[str]:
    if table.width not in _UNNAMED_COLUMNS:
        raise InputError(
            f"{table.locate(0)}: found {table.width} values. "
            "A row is frame,class,azimuth,elevation or frame,class,source,azimuth,elevation."
        )
    # Six columns end in a distance in the official references, and in x, y, z in systems' outputs.
    return _UNNAMED_COLUMNS[7 if table.width == 6 and not reference else table.width].split()[: table.width]


def _angles_of(table: Table, vectors: Floats) -> tuple[Floats, Floats]:
    if table.header is None and table.width == 6 and np.abs(vectors).max() > 5 and (vectors[:, 2] >= 0).all():
        problem = "six columns mean x, y, z in a prediction, but these look like degrees and a distance"
        row = int(np.abs(vectors).max(axis=1).argmax())
        raise RowError([f"{table.locate(row)}: {problem}. Drop the distance, or add a header that names the columns."])
    table.refuse((np.abs(vectors).sum(axis=1) == 0, "x, y and z are all zero, which is no direction. Remove the row"))
    return to_angles(vectors)


def _is_index(values: Floats, count: int) -> NDArray[np.bool_]:
    return (values >= 0) & (values < count) & (values == np.floor(values))


def _angle_checks(azimuth: Floats, elevation: Floats) -> list[tuple[NDArray[np.bool_], str]]:
    return [
        (np.abs(azimuth) > 360, "the azimuth must be in degrees, from -180 to 180 or from 0 to 360"),
        (np.abs(elevation) > 90, "the elevation must be from -90 to 90 degrees. Check that it is not the azimuth"),
    ]

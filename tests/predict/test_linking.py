from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from seldlab.events import Frames
from seldlab.prediction.inputs import output_names
from seldlab.prediction.linking import link_events


def link(rows, **options):
    frames = Frames(*map(np.array, zip(*rows, strict=True)))
    return link_events(frames, np.full(len(rows), 0.75), ["a", "b"], 50, 10, **options)


def held(frames, label=0, azimuth=0.0):
    return [(frame, label, azimuth, 10.0) for frame in frames]


def test_short_pauses_are_bridged_and_blips_dropped():
    rows = held([*range(10, 20), *range(30, 40), *range(51, 60)]) + held([15, 16], label=1)
    assert link(rows) == [("a", 0.2, 0.8, 0, 10, 0.75), ("a", 1.02, 1.2, 0, 10, 0.75)]


def test_two_sources_of_one_class_stay_apart_whatever_their_order():
    rows = [row for n in range(20) for row in (held([n], azimuth=-60.0) + held([n], azimuth=60.0))[:: 1 - n % 2 * 2]]
    assert [(event.azimuth, event.offset) for event in link(rows)] == [(-60, 0.4), (60, 0.4)]


def test_a_source_that_moves_behind_the_microphone_is_one_event():
    [event] = link([(n, 0, (100.0 + n + 180) % 360 - 180, 0.0) for n in range(161)])
    assert (event.onset, event.offset, event.azimuth) == (0, 3.22, -180)


@given(st.sets(st.tuples(st.integers(0, 30), st.integers(0, 1)), min_size=1))
def test_without_smoothing_events_cover_exactly_the_frames(cells):
    events = link([(*cell, 0.0, 0.0) for cell in cells], max_gap=0, min_duration=0)
    covered = [(n, "ab".index(e.name)) for e in events for n in range(round(e.onset * 50), round(e.offset * 50))]
    assert sorted(covered) == sorted(cells)


def test_equal_names_get_the_folders_that_tell_them_apart():
    paths = ["/x/mon/a/take.wav", "/x/tue/a/take.wav", "/x/b/Take.wav", "/x/b/only.wav", "/x/b/only.wav"]
    assert list(output_names(list(map(Path, paths))).values()) == ["mon_a_take", "tue_a_take", "b_Take", "only"]


_PARTS = st.lists(st.sampled_from(["a", "A", "a_a", "a_1"]), min_size=1, max_size=3)


@given(st.lists(st.tuples(_PARTS, st.sampled_from([".wav", ".flac"])), max_size=8))
def test_no_two_inputs_share_an_output(files):
    paths = [Path("/absent", *parts).with_suffix(suffix) for parts, suffix in files]
    assert len({name.lower() for name in output_names(paths).values()}) == len(set(paths))

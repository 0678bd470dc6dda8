import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hfviewer.render.colours import colour_map
from hfviewer.render.heatmap import Columns
from hfviewer.render.orbit import Orbit
from hfviewer.render.points import splat
from hfviewer.render.pyramid import Pyramid
from hfviewer.render.spectrogram import spectrogram


@given(st.integers(0, 99_999), st.integers(1, 99_999), st.integers(1, 99_999))
def test_a_spike_survives_any_zoom(at, before, after):
    values = np.zeros((100_000, 2), np.float32)
    values[at] = 5, -7
    start, stop = (at - before) * 1000, (at + after) * 1000
    trace = Pyramid.of(values).trace(np.arange(100_000) * 1000, (start, stop), 300, [0, 1])
    x, y = trace.x, trace.y
    assert (y[:, 0].max(), y[:, 1].min()) == (5, -7)
    assert abs(x[y[:, 0].argmax()] - 300 * before / (before + after)) <= 2
    assert len(x) <= 604


def test_a_gap_breaks_the_line():
    times = np.delete(np.arange(50_000), slice(20_000, 30_000))
    for width in (100, 50_000):
        pyramid = Pyramid.of(np.ones((len(times), 1)))
        trace = pyramid.trace(times, (0, 50_000), width, [0], np.array([19_999]))
        assert trace.x[np.isnan(trace.y[:, 0])] == pytest.approx([19_999 / 50_000 * width])


@given(st.integers(1, 600), st.integers(20, 400))
def test_a_spike_beside_a_gap_stays_on_its_side(extra, width):
    count = 100_000 + extra
    times = np.append(np.arange(count), np.arange(100_000) + 300_000)
    values = np.zeros((len(times), 1))
    values[[count - 2, count + 1], 0] = 5, -5
    trace = Pyramid.of(values).trace(times, (0, 400_000), width, [0], times[[count - 1]])
    for value, time in ((5, count), (-5, 300_000)):
        assert trace.x[trace.y[:, 0] == value] == pytest.approx(time / 400_000 * width, abs=2)
        assert (trace.y == value).any()


def test_a_held_value_steps_at_the_next_sample_also_after_a_dense_burst():
    times = np.append(np.arange(5000), 90_000)
    values = np.append(np.sin(np.arange(4999)), [0.25, 7])[:, None]
    trace = Pyramid.of(values).trace(times, (0, 100_000), 100, [0]).stepped(100)
    assert np.interp([10, 89, 95], trace.x, trace.y[:, 0]).tolist() == [0.25, 0.25, 7]
    assert trace.x[-1] == 100


def test_a_spectrogram_has_a_tones_frequency_and_power_and_is_blank_in_a_gap():
    rows = np.delete(np.arange(20_000), slice(9000, 11_000))
    values = 3 * np.sin(2 * np.pi * np.where(rows < 10_000, 125, 250) * rows / 1000) + 10
    times = rows * 10**6
    found = spectrogram(times, values.take, 1000, times[[8999]], (0, 20 * 10**9), 100)
    assert found.top_hz == 500
    for column, hertz in ((20, 125), (80, 250)):
        power = 10 ** (found.decibels[:, column] / 10)
        assert power.argmax() * found.step_hz == hertz
        assert power.sum() * found.step_hz == pytest.approx(3**2 / 2, rel=0.01)
    assert np.isnan(found.decibels[:, 45:55]).all()


@given(st.integers(0, 9_999), st.integers(5, 20_000))
def test_one_marked_frame_reaches_a_column(at, width):
    marked = np.arange(10_000) == at
    assert Columns.of(np.arange(10_000) * 100, 100, 0, 10**6, width).greatest(marked).any()


def test_the_nearest_point_wins_and_nan_is_not_drawn():
    pixels = np.zeros((4, 4), np.uint32)
    column, row = np.array([1, 1, np.nan, 9.0]), np.array([2, 2, 1, 1.0])
    splat(pixels, column, row, np.array([5, 3, 1, 1.0]), np.array([10, 200, 0, 0]), "turbo", 1)
    assert np.argwhere(pixels).tolist() == [[2, 1]]
    assert pixels[2, 1] == colour_map("turbo")[200]


def test_the_top_view_has_ahead_up_and_left_on_the_left():
    x, y, _ = Orbit(distance=10, flat=True).project(np.eye(3, dtype=np.float32), 100, 100)
    assert y[0] < 50 and x[1] < 50
    np.testing.assert_allclose([x[2], y[2]], 50, atol=1e-3)


def test_a_heatmap_computed_in_parts_is_the_same(monkeypatch):
    monkeypatch.setattr("hfviewer.render.heatmap._FRAMES_AT_ONCE", 37)
    rng = np.random.default_rng(0)
    times, values = np.cumsum(rng.choice([10, 10, 10, 400], 500)), rng.integers(1, 99, 500)
    for view, width in (((-900, 70_000), 90), ((3000, 3600), 200), ((0, 50_000), 5)):
        columns = Columns.of(times, 10, *view, width)
        assert columns.greatest_of(values.__getitem__).tolist() == columns.greatest(values).tolist()

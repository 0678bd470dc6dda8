import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hfviewer.render.colours import colour_map
from hfviewer.render.heatmap import Columns
from hfviewer.render.points import Orbit, splat
from hfviewer.render.pyramid import Pyramid


@given(st.integers(0, 99_999), st.integers(1, 99_999), st.integers(1, 99_999))
def test_a_spike_survives_any_zoom(at, before, after):
    values = np.zeros((100_000, 2), np.float32)
    values[at] = 5, -7
    start, stop = (at - before) * 1000, (at + after) * 1000
    x, y = Pyramid(values).trace(np.arange(100_000) * 1000, start, stop, 300, None)
    assert (y[:, 0].max(), y[:, 1].min()) == (5, -7)
    assert abs(x[y[:, 0].argmax()] - 300 * before / (before + after)) <= 2
    assert len(x) <= 602


def test_a_gap_breaks_the_line():
    times = np.delete(np.arange(50_000), slice(20_000, 30_000))
    for width in (100, 50_000):
        _, y = Pyramid(np.ones((len(times), 1))).trace(times, 0, 50_000, width, 3)
        assert np.isnan(y).sum() == 1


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

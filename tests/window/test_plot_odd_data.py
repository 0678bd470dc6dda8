"""Plots of data that is unusual in its type, its values or its times."""

from dataclasses import replace

import numpy as np
import pytest
from support.plots import plotted

import hfcore as hf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LARGEST = np.finfo(np.float64).max
DRAWN = {
    "one sample": np.array([2.5]),
    "uninitialised memory": np.array([5e-324, 0, 6.9e-310] * 10),
    "boolean": np.arange(40) % 3 == 0,
    "uint64": np.array([2**64 - 1, 0] * 20, np.uint64),
    "int8": np.array([-128, 127] * 20, np.int8),
    "float16": np.array([65504, -65504] * 20, np.float16),
    "float32": np.array([3.4e38, -3.4e38] * 20, np.float32),
    "big-endian": np.arange(40).astype(">f4"),
}


def plot_of(show, values):
    return plotted(show(hf.Hyperframe({"a": hf.Channel(values, sample_rate=10)})), ["a.value"])


@pytest.mark.parametrize("name", DRAWN)
def test_every_sample_is_drawn_inside_the_axis(show, name):
    plot = plot_of(show, DRAWN[name])
    ((_, y),) = plot.dots()
    assert y.tolist() == DRAWN[name].astype(float).tolist()
    low, high = plot.ranges()[1]
    assert low < y.min() <= y.max() < high


@pytest.mark.parametrize("no_value", [np.nan, np.inf, LARGEST, -LARGEST])
def test_a_mark_for_no_value_does_not_flatten_the_other_samples(show, no_value):
    plot = plot_of(show, np.array([1, no_value, 2] * 10))
    assert plot.dots()[0][1].tolist() == [1, 2] * 10
    assert plot.ranges()[1] == pytest.approx((0.92, 2.08))


def test_a_row_with_nothing_to_draw_says_why(show):
    plot = plot_of(show, np.full(40, LARGEST))
    assert plot.box().traced.notice == "Every value in view is NaN, infinite or missing."
    plot.model.set_rows((replace(plot.model.rows[0], spectrogram=True),))
    plot.ui.wait()
    assert np.isnan(plot.box().traced.spectrogram.decibels).all()

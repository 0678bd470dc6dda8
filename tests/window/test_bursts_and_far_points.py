"""What is drawn for samples that come in bursts, and for points in map coordinates."""

import numpy as np
import pytest

import hfcore as hf
from hfcore.timing.matching import runs
from hfviewer.render.orbit import Orbit
from hfviewer.timeline.axis import Axis
from hfviewer.timeline.sample_lanes import _tick_columns


def holes(channel, width):
    """The times, in seconds from the start, at which the lane's band is broken."""
    start, stop = channel.timebase.ends
    drawn = _tick_columns(channel, Axis(0, width, start, stop, start), width)
    return runs(~drawn) * (stop - start) / width / 1e9


@pytest.mark.parametrize("width", [1000, 2500, 4000])
def test_bursts_wider_apart_than_a_pixel_leave_no_hole_and_a_dropout_does(width):
    times = (np.arange(1200)[:, None] * 0.1 + [0, 0.0002, 0.0005]).ravel()
    times = times[(times < 60) | (times > 62)]
    (hole,) = holes(hf.Channel(times, times), width)
    assert hole == pytest.approx([60, 62], abs=0.3)


def test_a_real_bursty_topic_has_no_hole(real):
    battery = hf.load(real / "ros/mcap-ros2-auv").channels["/coug2/battery/data"]
    assert [len(holes(battery, width)) for width in (1000, 2500, 4000)] == [0, 0, 0]


def test_points_far_from_the_origin_are_drawn_where_near_ones_are():
    near, origin = np.array([[0.05, 0.11], [0.02, -0.07], [0, 0]]), (691000.0, 5334000.0, 0.0)
    far = Orbit(distance=1, centre=origin).project(near + np.array(origin)[:, None], 400, 300)
    assert np.allclose(far, Orbit(distance=1).project(near, 400, 300), atol=0.01)

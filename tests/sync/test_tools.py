"""Measuring all sensors, devices, marks, the overlay and the report."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from support.rigs import EPOCH_NS, GYRO, channel, clocks_of, gyro, still, wander

import hfcore as hf
from hfcore.model import calibration
from hfcore.model.coverage import Matcher
from hfcore.model.rules import Settings
from hfcore.sync.checks.report import report_html
from hfcore.sync.offset.devices import device_of
from hfcore.sync.offset.marks import correction_from_marks
from hfcore.sync.offset.references import default_reference
from hfcore.sync.overlay import overlay_sources, project

TIMES = np.arange(1000) / 100


def test_the_survey_gives_every_sensor_a_state():
    rng = np.random.default_rng(0)
    angles, steps = wander(rng, 10), []
    channels = {
        "battery": channel(TIMES, TIMES),
        "wrist": gyro(rng, angles, TIMES[::4], TIMES[::4] + 0.1),
        "imu": gyro(rng, angles, TIMES),
        "base": gyro(rng, still, TIMES[::4]),
        "cmd_vel": gyro(rng, angles, TIMES),
    }
    frame = hf.Hyperframe(channels)
    states = clocks_of(frame, progress=lambda done, total: steps.append(done / total)).sensors
    assert default_reference(frame) == "imu"
    assert [s.status for s in states] == [
        "not measured", "measured", "reference", "unreliable", "not measured",
    ]  # fmt: skip
    assert [bool(s.reason) for s in states] == [True, False, False, True, True]
    assert steps == sorted(steps) and steps[-1] == 1
    assert (
        clocks_of(hf.Hyperframe({"battery": channels["battery"]})).sensors[0].status
        == "not measured"
    )


@pytest.mark.parametrize(
    ("device", "others"),
    [
        (["clip", "clip/loudness"], ["imu", "clip2"]),
        (["rgb", "depth"], ["groundtruth"]),
        (
            ["/cam/color/image_raw", "/cam/depth/image_rect_raw", "/cam/info"],
            ["/imu/data", "/scan"],
        ),
        (["/robot/scan"], ["/robot/imu", "/robot/odom"]),
        (["watch/gyro", "watch/accel"], ["phone/gyro"]),
    ],
)
def test_a_device_is_its_channels_but_never_the_reference(device, others):
    frame = hf.Hyperframe({name: channel(TIMES, TIMES) for name in device + others})
    assert device_of(frame, device[0], others[0]) == device


def test_the_channels_of_one_merged_file_are_a_device():
    sources = {"a": "phone", "b": "phone", "c": "logger", "d": "logger"}
    channels = {n: channel(TIMES, TIMES, metadata={"source": s}) for n, s in sources.items()}
    assert device_of(hf.Hyperframe(channels), "a", "c") == ["a", "b"]
    assert device_of(hf.Hyperframe(channels), "d", "c") == ["d"]


def test_marks_give_the_offset_and_then_the_drift():
    own = channel(TIMES, TIMES)
    pairs = [(EPOCH_NS + 10**9, 7), (EPOCH_NS + 9 * 10**9, 8 * 10**9 + 800_007)]
    one, two = (correction_from_marks(own, pairs[:count]) for count in (1, 2))
    assert (one.offset_ns, one.drift_ppm) == (7 - EPOCH_NS - 10**9, 0)
    assert two.drift_ppm == pytest.approx(100)
    assert own._corrected(two).timestamps_ns[[100, 900]].tolist() == [7, pairs[1][1]]
    for bad in ([], [(EPOCH_NS, 0), (EPOCH_NS + 10, -50)]):
        with pytest.raises(hf.HyperframeError):
            correction_from_marks(own, bad)


def rig(**more):
    """A camera that looks along z, and one scan taken 0.1 s before its image."""
    mount = calibration.mounting(np.eye(4))
    lens = calibration.lens((100, 100, 49.5, 49.5), (100, 100), (-0.2, 0, 0, 0))
    points = np.array([(1, 0, 5), (0, 0, -5), (40, 0, 5), (np.nan, 0, 5)], np.float32)
    channels = {
        "cam": channel(
            np.zeros((1, 100, 100), "u1"), [1.1], metadata={"calibration": mount | lens}
        ),
        "lidar": channel([points], [1.0], kind="points", metadata={"calibration": mount}),
        "loose": channel([points], [1.0], kind="points"),
    }
    for name, (values, columns) in more.items():
        metadata = {"calibration": mount, "velocity_frame": "body"}
        channels[name] = channel(values, TIMES, columns=columns, metadata=metadata)
    return hf.Hyperframe(channels)


def test_points_go_through_the_lens_at_any_image_size():
    frame = rig()
    assert overlay_sources(frame)["cam"] == ["lidar"]
    found = project(frame, "cam", 0, "lidar", 0, (200, 200))
    assert found.pixels == pytest.approx(np.array([[100 + 40 * (1 - 0.2 * 0.04), 100]]))
    assert found.ranges == pytest.approx([26**0.5]) and not found.compensated
    with pytest.raises(hf.HyperframeError):
        project(frame, "cam", 0, "loose", 0, (100, 100))


@pytest.mark.parametrize(
    ("values", "columns"),
    [
        (np.tile([10, 0, 0, 0, 0, 0.0], (1000, 1)), ["vx", "vy", "vz", *GYRO]),
        (np.tile([0, 0, 0, 0, 1.974, 0], (1000, 1)), ["vx", "vy", "vz", *GYRO]),
        (
            np.outer(TIMES, [10, 0, 0, 0, 0, 0, 0]) + np.eye(7)[6],
            ["px", "py", "pz", "qx", "qy", "qz", "qw"],
        ),
    ],
)
def test_travel_between_scan_and_image_is_compensated(values, columns):
    found = project(rig(odometry=(values, columns)), "cam", 0, "lidar", 0, (100, 100))
    assert found.compensated
    assert found.pixels == pytest.approx(np.array([[50, 50]]), abs=0.1)


def test_the_report_stands_alone_keeps_text_as_text_and_shows_one_missing_frame():
    times = np.arange(50_000) / 100
    holed = np.delete(times, 31_234)
    frame = hf.Hyperframe({"cam": channel(times, times), "<b>行人</b>": channel(holed, holed)})
    coverage = Matcher(frame).coverage(Settings(tolerance_ns=10**6))
    page = report_html(frame, hf.check(frame), coverage, clocks_of(frame))
    assert "<b>行人" not in page and "&lt;b&gt;行人&lt;/b&gt; has a gap" in page
    assert "49,999 of 50,000" in page and not re.search("<script|src=|href=", page)
    lane = ElementTree.fromstring(re.search("<svg.*</svg>", page)[0]).find("g")
    assert [bar.get("class") for bar in lane.iter("rect")].count("missing") == 1

"""`align`'s defaults, options and messages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hfcore as hf
from hfcore.model.coverage import Matcher
from hfcore.model.rules import Settings

NAN = np.nan


def one(values, times, targets, method=None, channel=None, **options):
    frame = hf.Hyperframe({"s": hf.Channel(values, times, **(channel or {}))})
    return frame.align(targets, ["s"], method, **options).channels["s"]


@pytest.fixture
def rig():
    """One second. The lidar drops its scans at 0.41 and 0.51 s."""
    ticks = np.arange(101) / 100
    scans = np.delete(np.arange(10) / 10 + 0.01, [4, 5])
    images = np.arange(10, dtype="u1")[:, None, None, None] * np.ones((16, 16, 3), "u1")
    return hf.Hyperframe(
        {
            "imu": hf.Channel(np.c_[ticks, ticks], ticks, columns=["a", "gripper"]),
            "camera": hf.Channel(images, np.arange(10) / 10 + 0.005),
            "lidar": hf.Channel([np.full((5 + n, 3), n, "f4") for n in range(8)], scans),
            "gear": hf.Channel(np.arange(101), ticks),
            "action": hf.Channel(ticks, ticks),
            "log": hf.Channel(["start", "stop"], [0.15, 0.62]),
            "map": hf.Channel([[1.0, 2.0]], [0.3]),
            "unused": hf.Channel([]),
        }
    )


def test_default_target_and_methods(rig):
    out = rig.align().channels
    assert out["imu"].timestamps[2] == 0.205
    assert out["imu"][2] == pytest.approx([0.205, 0.2])
    assert (out["gear"][2], out["gear"].dtype, out["action"][2]) == (20, np.int64, 0.2)
    assert out["lidar"].source_index.tolist() == [-1, 1, 2, 3, 3, 4, 4, 5, 6, 7]
    assert list(out["log"]) == [None] * 2 + ["start"] * 5 + ["stop"] * 3
    assert not out["unused"].valid.any()


def test_only_regular_sensors_are_required_and_bound_by_the_tolerance(rig):
    out = rig.align(tolerance="5ms", missing="drop").channels
    assert out["camera"].source_index.tolist() == [0, 1, 2, 3, 6, 7, 8, 9]
    assert out["map"].valid.tolist() == [False] * 3 + [True] * 5
    assert out["lidar"].time_error_ns.tolist() == [5_000_000] * 8
    assert len(rig.align(tolerance="4999999ns", missing="drop").channels["camera"]) == 0


def test_named_channels_are_required(rig):
    out = rig.align("camera", ["log"], missing="drop")
    assert {n: len(c) for n, c in out.channels.items()} == {"camera": 8, "log": 8}


def test_methods_and_tolerances_by_channel(rig):
    limits = {"lidar": "5ms", "imu": None}
    out = rig.align("camera", method={"imu": "hold", "gear": "linear"}, tolerance=limits).channels
    assert (out["imu"][2][0], out["gear"][2], out["lidar"].valid.sum()) == (0.2, 20.5, 8)


def test_one_method_for_all_applies_where_it_can(rig):
    out = rig.align("camera", method="linear").channels
    assert out["imu"][2] == pytest.approx([0.205, 0.205])
    assert out["lidar"][1].shape == (6, 3)


def test_images_and_points_are_indexed_not_copied(rig):
    out = rig.align("imu", ["camera", "lidar"], tolerance="5ms").channels
    assert np.shares_memory(out["camera"][10], rig.channels["camera"].to_numpy())
    assert out["lidar"][11] is rig.channels["lidar"][1]
    assert (out["camera"][5], out["lidar"][5], out["camera"].dtype) == (None, None, np.uint8)


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("linear", {}, [NAN, 15, NAN]),
        ("spline", {"tolerance": 9}, [NAN, 15, NAN]),
        ("nearest", {}, [NAN, 10, NAN]),
        ("nearest", {"tolerance": 1}, [10, 10, NAN]),
        ("unique", {}, [NAN, 10, NAN]),
        ("hold", {}, [NAN, 10, 20]),
        ("hold", {"tolerance": 1}, [NAN, 10, NAN]),
        ("hold", {"allow_extrapolate": True}, [10, 10, 20]),
        ("nearest", {"allow_extrapolate": True}, [10, 10, 20]),
        ("spline", {"allow_extrapolate": True}, [10, 15, 20]),
        ("linear", {"allow_extrapolate": True, "tolerance": 1}, [10, 15, NAN]),
        ("linear", {"max_gap": 1}, [NAN, 15, NAN]),
        ("linear", {"max_gap": "999ms"}, [NAN, NAN, NAN]),
    ],
)
def test_beyond_the_ends(method, options, expected):
    assert_array_equal(one([10.0, 20], [1, 2], [0, 1.5, 4], method, **options), expected)


def test_a_nan_spreads_only_to_the_intervals_beside_it():
    values = np.array([0, 1, 4, 9, NAN, 25, 36])
    out = one(values, range(7), [2.5, 3, 3.5, 5, 5.5], "spline")
    assert_allclose(out, [6.25, 9, NAN, 25, 30.5])
    assert out.valid.all()


def test_a_spline_takes_nothing_from_beyond_a_gap():
    out = one([0.0, 1, 4, 1000], [0, 1, 2, 9], [1.5, 5], "spline", max_gap=2)
    assert_allclose(out, [2.25, NAN])


@pytest.mark.parametrize("method", ["linear", "spline", "mean"])
@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("yaw (deg)", [179.99, -179.94], -179.975),
        ("heading", [350, 20], 5),
        ("yaw", [3.1, -3.0], 0.05 - np.pi),
        ("yaw (deg)", [710, 730], 720),
        ("yaw_rate", [3.1, -3.0], 0.05),
    ],
)
def test_angles_go_the_short_way(method, column, values, expected):
    out = one(np.array(values, float), [0, 1], [0.5], method, {"columns": [column]})
    assert out[0] == pytest.approx(expected)


def test_a_small_angle_that_overshoots_zero_stays_small():
    out = one([0.2, 0, 0, 0.2], range(4), [1.5], "spline", {"columns": ["pitch"]})
    assert out[0] == pytest.approx(-0.025)


@pytest.mark.parametrize("method", ["linear", "spline", "mean"])
def test_a_sign_flip_is_no_turn(method):
    q = np.array([0, 0, 0.6, 0.8])
    out = one([q, -q], [0, 1], [0.5], method, {"groups": {"orientation": range(4)}})
    assert_allclose(out[0], q)


def test_missing_whole_numbers_show_in_valid_and_floats_keep_their_type():
    out = one(np.array([7, 8], "i2"), [1, 2], [0, 1])
    assert (out.dtype, out.valid.tolist(), out[1]) == (np.int16, [False, True], 7)
    assert one(np.array([1, 2], ">f4"), [1, 2], [1.5]).dtype == np.float32
    assert one(np.array([200, 100], "u1"), [1, 2], [1.5], "linear")[0] == 150


def test_collect_of_every_kind(rig):
    out = rig.align([0.15, 0.7], ["imu", "lidar", "log", "camera"], "collect").channels
    assert [cell.shape for cell in out["imu"]] == [(16, 2), (55, 2)]
    assert (out["lidar"].kind, [len(cell) for cell in out["lidar"]]) == ("points", [11, 24])
    assert list(out["log"]) == [["start"], ["stop"]]
    assert out["camera"][1][:, 0, 0, 0].tolist() == [2, 3, 4, 5, 6]


def test_targets(rig):
    def times(target):
        return rig.align(target, ["imu"]).channels["imu"].timestamps_ns.tolist()

    assert times("250ms") == times("4Hz") == [n * 250_000_000 for n in range(5)]
    assert times("3Hz") == [0, 333333333, 666666667, 10**9]
    assert times(["+0.5s", "600000001ns"]) == [500_000_000, 600_000_001]
    assert times(rig.channels["log"]) == times("log") == [150_000_000, 620_000_000]
    assert times(hf.Channel([5.0, 6.0], [0.1, 0.2])) == [10**8, 2 * 10**8]
    assert times([]) == []


def test_aligning_again_passes_over_missing_rows(rig):
    first = rig.align("camera", ["lidar"], tolerance="5ms")
    assert first.align([0.42], ["lidar"]).channels["lidar"][0][0, 0] == 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tolerance": "5ms", "missing": "raise"}, "lidar has no sample within 5 ms for 2 of 10"),
        ({"tolerance": "5ms", "min_coverage": 0.81}, "lidar covers 80.0%"),
        ({"min_coverage": 80}, "from 0 to 1"),
        ({"missing": "skip"}, "keep, drop, raise"),
        ({"method": "cubic"}, "spline"),
        ({"method": {"lidar": "linear"}}, "lidar cannot be aligned by linear"),
        ({"channels": ["gps"]}, "no channel 'gps'"),
        ({"tolerance": {"gps": 1}}, "no channel 'gps'"),
        ({"tolerance": -1}, "negative"),
        ({"target": "cam"}, "camera"),
        ({"target": 100}, "100Hz"),
        ({"target": "0Hz"}, "above zero"),
        ({"target": [2, 1]}, "backwards"),
        ({"target": [NAN]}, "NaN"),
        ({"target": [1403715273262142976]}, "datetime64"),
    ],
)
def test_refusals(rig, options, words):
    with pytest.raises(hf.HyperframeError, match=words):
        rig.align(**options)


def test_coverage_equal_to_the_least_asked_for_passes(rig):
    assert len(rig.align(tolerance="5ms", min_coverage=0.8).channels["lidar"]) == 10


@pytest.mark.parametrize(
    ("first", "second", "target", "cause"),
    [
        ([0, 1], [1.7e9, 1.7e9 + 1], "100Hz", "separate clocks"),
        ([1, 5e9], [1, 5e9], "100Hz", "timestamp_unit"),
        ([0, 3600], [0, 3600], "1ns", "lower rate"),
    ],
)
def test_a_huge_grid_is_refused_with_its_cause(first, second, target, cause):
    frame = hf.Hyperframe({"a": hf.Channel([0.0, 1], first), "b": hf.Channel([0.0, 1], second)})
    with pytest.raises(hf.HyperframeError, match=f"too many for memory.*{cause}"):
        frame.align(target)


@pytest.fixture
def edited(rig, tmp_path):
    hf.save(rig, tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as ed:
        car = ed.add_track("camera", "car")
        ed.set_box(car, 1, (0, 0, 4, 4))
        ed.set_box(car, 3, (8, 0, 4, 4))
        ed.add_label(0.2, 0.4, "turn")
        ed.exclude(0.7, 0.8)
        ed.exclude(0.1, 0.15, channel="lidar")
        return ed.frame


def test_boxes_follow_their_camera_and_labels_go_by_containment(edited):
    out = edited.align([0.19, 0.2, 0.4], ["camera/boxes"], missing="drop").channels
    assert [cell["x"].tolist() for cell in out["camera/boxes"]] == [[4], [4], []]
    assert [cell["label"].tolist() for cell in out["labels"]] == [[], ["turn"], []]


def test_excluded_frames_and_samples_are_not_valid(edited):
    out = edited.align("camera", ["lidar", "imu"], tolerance="5ms").channels
    assert np.flatnonzero(~out["lidar"].valid).tolist() == [1, 4, 5, 7]
    assert (out["camera"][7], np.flatnonzero(~out["imu"].valid).tolist()) == (None, [7])
    assert len(edited.align("camera", ["imu"], missing="drop").channels["imu"]) == 9


def test_class_numbers_may_be_labels_too():
    classes = hf.Channel([3, 4], [0, 1], kind="labels")
    frame = hf.Hyperframe({"x": hf.Channel([0.0, 1], [0.5, 1.5]), "class": classes})
    assert list(frame.align("x").channels["class"]) == [3, 4]
    assert list(frame.select_time(0.5).channels["class"]) == [4]


@pytest.mark.parametrize("method", ["nearest", "hold", "linear", "unique", "mean"])
def test_the_curve_of_complete_frames_counts_as_align_does(method):
    random = np.random.default_rng(0)
    times = {name: np.sort(random.uniform(0, 5, 100)) for name in ("frames", "a", "b", "own")}
    frame = hf.Hyperframe({name: hf.Channel(at, at) for name, at in times.items()})
    names, tolerances = ["a", "b", "own"], [1, 10, 25, 60, 1000]
    settings = Settings().given("frames", names, method, "5ms").given(tolerance={"own": "40ms"})
    curve = Matcher(frame).coverage(settings).complete_curve(np.array(tolerances) * 10**6)
    for count, milliseconds in zip(curve, tolerances, strict=True):
        limits = dict.fromkeys(names, f"{milliseconds}ms") | {"own": "40ms"}
        aligned = frame.align("frames", names, method, limits, missing="drop")
        assert count == len(aligned.channels["frames"])


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_quaternion_too_large_to_normalise_is_interpolated_linearly():
    huge = np.full((2, 4), 1e200)
    aligned = one(huge, [0, 1], [0.5], channel={"columns": ["qx", "qy", "qz", "qw"]})
    assert_array_equal(aligned[0], huge[0])

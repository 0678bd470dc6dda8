"""What each operation computes."""

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from scipy.signal import butter, sosfiltfilt
from scipy.spatial.transform import Rotation

import hfcore as hf
from hfcore.editing.workspace import Workspace
from hfcore.model.derived import OPERATIONS, applies, suggested_name, suggested_parameters
from hfcore.timing.calculus import derivative

EVEN = np.arange(2000) / 100
UNEVEN = EVEN + np.random.default_rng(0).uniform(0, 0.004, len(EVEN))


def editor_of(**channels):
    return Workspace.of(hf.Hyperframe(channels))[1]


def derived(operation, source, columns=None, other=None, **parameters):
    editor = editor_of(source=source, **({} if other is None else {"other": other}))
    if other is not None:
        parameters["other"] = "other"
    editor.derive("result", operation, "source", columns, **parameters)
    return editor.frame.channels["result"]


def values(operation, data, times, **parameters):
    return derived(operation, hf.Channel(data, times), **parameters).to_numpy()[:, 0]


def imu():
    names = [f"{vector}_{axis}" for vector in ("gyro", "accel") for axis in "xyz"]
    data = np.tile([0.0, 1, 0, 3, 4, 12], (len(EVEN), 1))
    return hf.Channel(data, EVEN, columns=names, units={"gyro": "rad/s", "accel": "m/s²"})


@pytest.mark.parametrize(
    ("columns", "expected"), [("accel", 13), (["accel_x", "accel_y"], 5), ("accel_z", 12)]
)
def test_magnitude_of_a_group_a_list_or_a_column(columns, expected):
    result = derived("magnitude", imu(), columns)
    assert (result.columns, result.units) == (["magnitude"], ["m/s²"])
    assert (result.to_numpy() == expected).all()


def test_a_magnitude_of_integers_does_not_overflow():
    assert values("magnitude", np.full((2, 4), 30000, np.int16), [0, 1]).tolist() == [60000] * 2


@pytest.mark.parametrize("order", ["xyzw", "wxyz"])
def test_euler_goes_by_the_column_names_whatever_the_sign_and_length(order):
    rotations = Rotation.random(50, 1)
    data = rotations.as_quat()[:, ["xyzw".index(axis) for axis in order]]
    data[::2] *= -3
    named = hf.Channel(data, EVEN[:50], columns=[f"q{axis}" for axis in order])
    for columns in (None, "orientation", named.columns):
        result = derived("euler", named, columns, unit="deg")
        assert result.to_numpy() == pytest.approx(rotations.as_euler("xyz", degrees=True))
    assert (result.units, result.groups) == (["deg"] * 3, {"angles": ["roll", "pitch", "yaw"]})
    unnamed = hf.Channel(data, EVEN[:50])
    with pytest.raises(hf.HyperframeError, match="which part of the quaternion is w"):
        derived("euler", unnamed)
    result = derived("euler", unnamed, order=order)
    assert result.to_numpy() == pytest.approx(rotations.as_euler("xyz"))


def test_euler_at_gimbal_lock_and_without_a_rotation():
    upright = Rotation.from_euler("xyz", [20, 90, 50], degrees=True)
    source = hf.Channel(np.array([upright.as_quat(), np.zeros(4)]), [0, 1])
    angles = derived("euler", source, order="xyzw").to_numpy()
    assert Rotation.from_euler("xyz", angles[0]).approx_equal(upright, atol=1e-6)
    assert np.isnan(angles[1]).all()


def test_derivative_and_integral_on_uneven_timestamps():
    signal = np.sin(3 * UNEVEN)
    assert values("derivative", signal, UNEVEN) == pytest.approx(
        np.gradient(signal, UNEVEN), abs=1e-5
    )
    assert values("integral", signal, UNEVEN) == pytest.approx(
        cumulative_trapezoid(signal, UNEVEN, initial=0), abs=1e-7
    )


@pytest.mark.parametrize(
    ("unit", "rate", "total"),
    [("m", "m/s", "m·s"), ("m/s", "m/s²", "m"), ("m/s^2", "m/s³", "m/s"), ("", "", "")],
)
def test_units_of_derivatives_and_integrals(unit, rate, total):
    source = hf.Channel(EVEN, EVEN, columns=["x"], units=unit)
    assert derived("derivative", source).units == [rate]
    assert derived("integral", source).units == [total]


def test_nothing_reaches_across_a_gap():
    times = np.concatenate([EVEN[:500], EVEN[600:]])
    level = np.where(times < 5.5, 1.0, 100.0)
    assert values("derivative", level, times) == pytest.approx(0)
    assert values("filter", level, times, high_hz=0.5) == pytest.approx(level)
    assert values("filter", level, times, low_hz=0.1) == pytest.approx(0)
    assert values("integral", level, times)[499:501] == pytest.approx(4.99)


def test_nan_stays_in_its_own_cells_and_a_few_lost_samples_are_bridged():
    data = np.column_stack([2 * EVEN, 3 * EVEN, np.full(len(EVEN), np.nan)])
    data[100:102, 0] = data[700:900, 1] = np.nan
    source, known = hf.Channel(data, EVEN), np.isfinite(data)
    slopes = derived("derivative", source).to_numpy()
    assert slopes == pytest.approx(np.where(known, [2, 3, 0], np.nan), nan_ok=True)
    smooth = derived("filter", source, high_hz=5).to_numpy()
    assert smooth == pytest.approx(data, nan_ok=True, abs=1e-3)
    assert derived("integral", source).to_numpy()[-1, 0] == pytest.approx(EVEN[-1] ** 2)


def test_samples_with_one_timestamp_count_as_their_mean():
    times = np.repeat(EVEN, 2)
    signal = 2 * times + np.tile([1, -1], len(EVEN))
    assert values("derivative", signal, times) == pytest.approx(2)
    assert values("filter", signal, times, high_hz=5) == pytest.approx(2 * times, abs=1e-3)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_very_short_channels(count):
    for operation, parameters in [("derivative", {}), ("integral", {}), ("filter", {"low_hz": 1})]:
        assert len(values(operation, EVEN[:count], EVEN[:count], **parameters)) == count


@pytest.mark.parametrize(
    ("band", "hertz"),
    [({"high_hz": 1}, 0.2), ({"low_hz": 1, "high_hz": 10}, 3), ({"low_hz": 10}, 25)],
)
def test_a_filter_passes_its_band_without_lag_on_uneven_timestamps(band, hertz):
    tones = {f: np.sin(2 * np.pi * f * UNEVEN) for f in (0.2, 3, 25)}
    result = values("filter", sum(tones.values()), UNEVEN, **band)
    assert result[200:-200] == pytest.approx(tones[hertz][200:-200], abs=0.1)


@pytest.mark.parametrize(("parameter", "kind"), [("high_hz", "low"), ("low_hz", "high")])
def test_on_even_timestamps_a_filter_is_a_butterworth_run_both_ways(parameter, kind):
    noise = np.random.default_rng(2).normal(size=len(EVEN))
    expected = sosfiltfilt(butter(4, 5, kind, fs=100, output="sos"), noise)
    result = values("filter", noise, EVEN, **{parameter: 5})
    assert result[200:-200] == pytest.approx(expected[200:-200], abs=1e-8)


def test_angles_that_wrap_make_no_spikes():
    yaw = (50 * EVEN + 180.2) % 360 - 180
    source = hf.Channel(yaw, EVEN, columns=["yaw"])
    assert derived("derivative", source).to_numpy() == pytest.approx(50)
    assert derived("filter", source, high_hz=3).to_numpy()[:, 0] == pytest.approx(yaw, abs=0.02)
    behind = hf.Channel((yaw - 10 + 180) % 360 - 180, EVEN + 0.004, columns=["yaw"])
    assert derived("difference", source, other=behind).to_numpy()[1:] == pytest.approx(10.2)


def test_a_filtered_quaternion_ignores_changes_of_sign():
    data = Rotation.from_rotvec(np.outer(EVEN / 5, [0, 0, 1])).as_quat()
    data[::3] *= -1
    source = hf.Channel(data, EVEN, columns=["qx", "qy", "qz", "qw"])
    assert derived("filter", source, high_hz=3).to_numpy() == pytest.approx(data, abs=1e-4)


def test_scale_keeps_a_unit_only_while_it_is_true():
    result = derived("scale", imu(), "gyro_y", factor=2, offset=1)
    assert (result[0].tolist(), result.units) == ([3], [""])
    assert derived("scale", imu(), "gyro_y", factor=-1).units == ["rad/s"]
    assert derived("scale", imu(), "gyro_y", factor=57.3, unit="deg/s").units == ["deg/s"]


def test_a_difference_pairs_columns_by_name_and_invents_no_values():
    source = hf.Channel(np.column_stack([EVEN, 5 * EVEN]), EVEN, columns=["a", "b"])
    times = np.concatenate([np.arange(1, 8, 0.125), np.arange(10, 15.1, 0.125)])
    other = hf.Channel(np.column_stack([5 * times - 2, times - 1]), times, columns=["b", "a"])
    covered = ((EVEN >= 1) & (EVEN <= 7.875)) | ((EVEN >= 10) & (EVEN <= 15))
    expected = np.where(covered[:, None], [1, 2], np.nan)
    result = derived("difference", source, other=other)
    assert result.to_numpy() == pytest.approx(expected, nan_ok=True)
    within = derived("difference", source, "b", other_columns="a")
    assert within.to_numpy()[:, 0] == pytest.approx(4 * EVEN)


def test_local_metres_start_at_the_first_fix_and_cross_the_date_line():
    fixes = [[0, 0, 0], [60, 179.9995, 10], [60.001, 179.9995, 15], [60, -179.9995, np.nan]]
    source = hf.Channel(np.array(fixes), range(4), columns=["Latitude", "Longitude", "Altitude"])
    result = derived("local_metres", source)
    # On WGS 84 at 60°, a degree of latitude is 111,412 m and one of longitude 55,800 m.
    expected = [[np.nan] * 3, [0, 0, 0], [0, 111.412, 5], [55.8, 0, np.nan]]
    assert result.to_numpy() == pytest.approx(np.array(expected), abs=0.002, nan_ok=True)
    assert (result.columns, result.units) == (["east", "north", "up"], ["m"] * 3)


@pytest.mark.parametrize(
    ("operation", "columns", "parameters", "message"),
    [
        ("norm", None, {}, "no operation 'norm'"),
        ("magnitude", "acel", {}, "'acel'. Choose from: gyro, accel"),
        ("magnitude", None, {}, "different units"),
        ("magnitude", [], {}, "a name or a list of names"),
        ("magnitude", "accel", {"factor": 2}, "no parameter 'factor'"),
        ("euler", "gyro", {}, "four columns"),
        ("filter", None, {}, "Give either or both"),
        ("filter", None, {"low_hz": 5, "high_hz": 2}, "from low_hz up to high_hz"),
        ("filter", None, {"high_hz": 50}, "half its rate"),
        ("scale", None, {"factor": "2*3"}, "must be a number"),
        ("scale", None, {"factor": np.nan}, "must be a number"),
        ("difference", "gyro", {}, "channel to subtract"),
        ("difference", "gyro", {"other_columns": "accel"}, "Scale one of them"),
        ("difference", "gyro_x", {"other_columns": "gyro"}, "Choose as many"),
        ("local_metres", "accel", {}, "latitude and longitude"),
    ],
)
def test_what_cannot_be_computed_is_refused_at_once(operation, columns, parameters, message):
    with pytest.raises(hf.HyperframeError, match=message):
        derived(operation, imu(), columns, **parameters)


def test_suggestions_for_the_window():
    editor = editor_of(imu=imu())
    offered = [name for name in OPERATIONS if applies(name, imu(), "accel")]
    assert offered == ["magnitude", "derivative", "integral", "filter", "scale", "difference"]
    assert not applies("magnitude", imu()) and not applies("scale", hf.Channel(["text"], [0]))
    assert suggested_parameters("filter", imu()) == {"low_hz": None, "high_hz": 10}
    name = suggested_name(editor.frame, "filter", "imu", "gyro_y", high_hz=3)
    assert name == "gyro y, low-pass 3 Hz"
    for expected in ("|accel|", "|accel| of imu", "|accel| of imu 2"):
        assert suggested_name(editor.frame, "magnitude", "imu", "accel") == expected
        editor.derive(expected, "magnitude", "imu", "accel")


def test_samples_that_are_stamped_in_bursts_give_the_true_slope():
    taken = np.arange(300) / 20
    stamped = (np.arange(300) // 3 * 3 + 2) / 20 + np.arange(300) % 3 * 2e-5
    slopes = derivative(np.rint(stamped * 1e9).astype(np.int64), 0.1 * taken[:, None])
    np.testing.assert_allclose(slopes, 0.1, rtol=1e-6)


def test_a_stretch_at_a_much_higher_rate_is_no_burst():
    times = np.concatenate([np.arange(1000) / 10, 100 + np.arange(500) / 1000])
    slopes = derivative(np.rint(times * 1e9).astype(np.int64), times[:, None] ** 2)
    np.testing.assert_allclose(slopes[1001:-1, 0], 2 * times[1001:-1])

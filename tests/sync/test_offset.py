"""Offsets and drift on generated rigs, whose true clocks are known."""

import re

import numpy as np
import pytest
from support.rigs import (
    EPOCH_NS,
    GYRO,
    camera,
    channel,
    gyro,
    pose,
    sines,
    still,
    trial,
    turn_rates,
    wander,
)

import hfcore as hf
from hfcore.errors import CancelledError
from hfcore.timing.clocks import Correction


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def at(rate, seconds=12, start=0.0):
    return np.arange(start, seconds, 1 / rate)


def measure(ours, theirs, **options):
    return hf.estimate_offset(hf.Hyperframe({"a": ours, "b": theirs}), "a", "b", **options)


def assert_found(estimate, offset, within=1e-3):
    assert estimate.reliable, estimate.reason
    assert estimate.offset == pytest.approx(offset, abs=within)


def test_the_truth_lies_within_the_stated_uncertainty():
    trials = [trial(seed) for seed in range(100)]
    found = [(hf.estimate_offset(frame, "a", "b"), offset) for frame, offset in trials]
    assert sum(e.reliable and abs(e.offset - truth) <= e.uncertainty for e, truth in found) >= 90
    assert np.median([e.uncertainty for e, _ in found]) < 1e-3
    assert max(abs(e.offset - truth) for e, truth in found if e.reliable) < 0.015


def test_no_unrelated_or_still_pair_is_reliable(rng):
    for seed in range(50):
        assert not hf.estimate_offset(trial(seed, related=False)[0], "a", "b").reliable
    for make in (gyro, pose) * 10:
        found = measure(make(rng, still, at(50)), gyro(rng, still, at(100)))
        assert not found.reliable and "too little motion" in found.reason
        assert (found.offset, found.uncertainty) == (pytest.approx(0, abs=1e-6), np.inf)


def test_a_fixed_camera_beside_a_moving_gyro_is_not_reliable(rng):
    found = measure(camera(rng, still, at(20, 5)), gyro(rng, wander(rng, 5), at(100, 5)))
    assert found.reason == "a shows too little motion"


@pytest.mark.parametrize("hertz", [0.4, 1.0, 3.0])
@pytest.mark.parametrize("circling", [False, True])
def test_a_repeating_motion_is_not_reliable(rng, hertz, circling):
    def swing(times):
        phase = 2 * np.pi * hertz * times
        return 0.1 * np.column_stack([np.sin(phase), circling * np.cos(phase), 0 * phase])

    found = measure(gyro(rng, swing, at(50), at(50) + 0.1), gyro(rng, swing, at(100)))
    assert not found.reliable
    assert circling or "repeats" in found.reason


@pytest.mark.parametrize("late", [1.2, 3.0, 7.0])
def test_an_offset_beyond_the_search_is_not_reliable(rng, late):
    angles = wander(rng, 20)
    ours, theirs = gyro(rng, angles, at(50, 20), at(50, 20) + late), gyro(rng, angles, at(100, 20))
    found = measure(ours, theirs)
    assert not found.reliable
    assert late > 3 or "edge of the search" in found.reason
    assert_found(measure(ours, theirs, search="10s"), -late)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 1, 2)])
def test_either_quaternion_order_against_degrees_a_second(rng, order):
    angles = wander(rng, 12, 0.3, 0.6)
    ours = pose(rng, angles, at(60), at(60) - 0.123, order=order)
    assert_found(measure(ours, gyro(rng, angles, at(200), scale=57.3)), 0.123)


def test_a_wrapping_heading_against_a_gyro(rng):
    turning = wander(rng, 30, 0.3, 0.3, axes=1)

    def angles(times):
        return (turning(times) + 0.8 * times[:, None]) * (0, 0, 1)

    yaw = (np.degrees(angles(at(20, 30))[:, 2:]) + 180) % 360 - 180
    ours = channel(yaw, at(20, 30) + 0.25, columns=["yaw"])
    assert_found(measure(ours, gyro(rng, angles, at(100, 30))), -0.25, 2e-3)


def test_holes_bursts_and_flipped_poses_do_no_harm(rng):
    angles, times = wander(rng, 20), at(100, 20)
    values = pose(rng, angles, times).to_numpy().copy()
    values[300:380], values[900], values[1200:1203] = np.nan, 0, values[1200:1203, ::-1]
    kept = (times < 14) | (times > 15.5)
    ours = channel(values[kept], times[kept] + 0.3, columns=["qx", "qy", "qz", "qw"])
    pairs = (np.arange(8000) // 2 * 2 + 0.5) / 400
    assert_found(measure(ours, gyro(rng, angles, at(400, 20), pairs)), -0.3, 2e-3)


def test_a_camera_with_a_bonnet_in_view_and_dropped_frames(rng):
    angles, times = wander(rng, 8, 0.12, 0.04), np.delete(at(25, 8), [40, 41, 130])
    ours, theirs = (
        camera(rng, angles, times, times + 0.31, bonnet=60),
        gyro(rng, angles, at(200, 8)),
    )
    assert_found(measure(ours, theirs), -0.31)


def test_a_camera_against_a_pose_and_another_camera(rng):
    angles = wander(rng, 7, 0.12, 0.04)
    ours = camera(rng, angles, at(25, 7), at(25, 7) - 0.2)
    assert_found(measure(pose(rng, angles, at(100, 7), noise=2e-4), ours), -0.2)
    assert_found(measure(ours, camera(rng, angles, at(25, 7, 0.011))), 0.2)


def test_two_fixed_cameras_that_watch_one_thing(rng):
    path = wander(rng, 10, 0.2, 14, axes=1)

    def watch(times, late):
        frames = np.zeros((len(times), 24, 120), np.uint8)
        frames[:, 8:16] = 200 * np.exp(-(((np.arange(120) - 60 - path(times)) / 9) ** 2))[:, None]
        return channel(frames, times + late, kind="image")

    assert_found(measure(watch(at(30, 10), 0.4), watch(at(25, 10), 0)), -0.4, 5e-3)


def test_any_two_chosen_columns(rng):
    load = wander(rng, 12, axes=2)
    ours = channel(load(at(40)) * (3, 1) + 7, at(40) + 0.05, columns=["current [A]", "other"])
    theirs = channel(-load(at(90)), at(90), columns=["torque", "heat"])
    assert "choose" in measure(ours, theirs).reason
    assert_found(measure(ours, theirs, columns="current", reference_columns=["torque"]), -0.05)
    assert not measure(ours, theirs, columns=[0], reference_columns="heat").reliable


def knocks(rng, moments, rate, width):
    times = at(rate, 20)
    since = times[:, None] - moments
    envelope = np.where(since >= 0, np.exp(-np.abs(since) / 0.03), 0).sum(axis=1, keepdims=True)
    return times, (envelope + 0.01) * rng.standard_normal((len(times), width))


def tapped(rng, moments):
    times, shaking = knocks(rng, moments, 200, 3)
    return channel(5 * shaking + (0, 0, 9.8), times, columns=["accel_x", "accel_y", "accel_z"])


def heard(rng, moments, late):
    times, sound = knocks(rng, moments, 200, 40)
    return channel(sound.std(axis=1, keepdims=True), times + late, columns=["loudness"])


@pytest.mark.parametrize("moments", [[6.0], [3.0, 9.3], [3.0, 4.1, 4.8, 15.2]])
def test_claps_against_acceleration(rng, moments):
    found = measure(heard(rng, moments, 0.37), tapped(rng, moments))
    assert_found(found, -0.37, found.uncertainty)
    assert found.uncertainty < 0.015
    anywhere = measure(heard(rng, moments, 5000), tapped(rng, moments), search="all")
    assert anywhere.offset == pytest.approx(-5000, abs=0.015)
    assert anywhere.reliable == (len(moments) > 1)


def test_unrelated_claps_are_not_reliable(rng):
    for count in (2, 3, 5, 9) * 5:
        ours, theirs = (np.sort(rng.uniform(1, 19, count)) for _ in range(2))
        assert not measure(heard(rng, ours, 0), tapped(rng, theirs)).reliable


def test_taps_before_a_fixed_camera(rng):
    moments, times = np.array([3.0, 7.7, 12.1]), at(30, 20, 0.01)
    frames = np.full((len(times), 32, 48), 60, np.uint8)
    frames[np.searchsorted(moments, times) % 2 == 1, 8:20, 8:30] = 200
    found = measure(channel(frames, times - 0.5, kind="image"), tapped(rng, moments))
    assert_found(found, 0.5, found.uncertainty)


def test_unrelated_clocks_that_overlap_in_part(rng):
    angles, times = wander(rng, 300), at(50, 300, 200)
    ours = gyro(rng, angles, times, times - EPOCH_NS / 1e9)
    theirs = gyro(rng, angles, at(50, 260))
    assert 'search "all"' in measure(ours, theirs).reason
    assert_found(measure(ours, theirs, search="all"), EPOCH_NS / 1e9)


@pytest.fixture(scope="module")
def ten_minutes():
    rng = np.random.default_rng(8)
    angles, times = wander(rng, 600), at(50, 600)
    values, theirs = gyro(rng, angles, times).to_numpy(), gyro(rng, angles, at(100, 600))
    return times, lambda timestamps: hf.Hyperframe(
        {"a": channel(values, timestamps, columns=GYRO), "b": theirs}
    )


def test_drift_is_found_and_applying_it_twice_changes_nothing(ten_minutes):
    times, stamped = ten_minutes
    frame = stamped(times / (1 + 50e-6) - 0.1)
    found = hf.estimate_offset(frame, "a", "b")
    assert_found(found, 0.1)
    assert found.drift_ppm == pytest.approx(50, abs=5)
    assert found.residual == pytest.approx(0.115, abs=1e-3)
    frame.channels["a"] = frame.channels["a"]._corrected(found.correction)
    again = hf.estimate_offset(frame, "a", "b")
    assert (again.correction, again.residual) == (found.correction, 0)
    assert again.sentence.startswith("a is in sync with b")


def test_a_steady_clock_is_given_no_drift(ten_minutes):
    times, stamped = ten_minutes
    assert hf.estimate_offset(stamped(times + 0.2), "a", "b").drift_ppm == 0


@pytest.mark.parametrize(("jump", "words"), [(0.03, "jumps by 30"), (9, "fit only from")])
def test_a_jump_is_exposed(ten_minutes, jump, words):
    times, stamped = ten_minutes
    found = hf.estimate_offset(stamped(times + jump * (times > 400)), "a", "b")
    assert not found.reliable and words in found.reason
    assert jump > 1 or found.suspect_ns[0] < EPOCH_NS + 400e9 < found.suspect_ns[1]


def test_one_shake_in_a_long_rest_is_enough(rng):
    shaking = wander(rng, 200, 0.08)

    def angles(times):
        return shaking(times) * np.exp(-(((times[:, None] - 131) / 1.5) ** 2))

    ours = gyro(rng, angles, at(50, 200), at(50, 200) + 0.6)
    assert_found(measure(ours, gyro(rng, angles, at(100, 200))), -0.6)


def test_the_search_is_centred_on_the_correction_and_the_evidence_lines_up(rng):
    angles = sines(rng)
    ours = gyro(rng, angles, at(50), at(50) + 30)._corrected(Correction(-29_700_000_000))
    found = measure(ours, gyro(rng, angles, at(100)))
    assert_found(found, -30)
    assert found.residual == pytest.approx(-0.3, abs=1e-3)
    assert found.sentence.startswith("a is still stamped") and " ms late against b, ±" in str(found)
    shown = found.evidence
    assert shown.shifts[shown.fit.argmax()] == pytest.approx(-30, abs=0.03)
    moved = shown.times_ns + found.correction.offset_ns - EPOCH_NS
    theirs = np.interp(moved, shown.reference_times_ns - EPOCH_NS, shown.reference_motion)
    assert np.abs(theirs - shown.motion).mean() < 0.1 * shown.motion.std()


def test_exact_data_with_silent_axes(rng):
    turning = wander(rng, 12, axes=1)
    rates = [turn_rates(lambda t: turning(t) * (0, 0, 1), at(rate)) for rate in (30, 100)]
    ours, theirs = (
        channel(rates[0], at(30) + 0.2, columns=GYRO),
        channel(rates[1], at(100), columns=GYRO),
    )
    found = measure(ours, theirs)
    assert_found(found, -0.2, found.uncertainty)


@pytest.mark.parametrize("fill", [0.0, 3.3, np.nan, np.inf])
@pytest.mark.parametrize("count", [0, 1, 13, 600])
def test_empty_constant_and_nan_channels_get_a_reason(rng, fill, count):
    ours = channel(np.full((count, 3), fill), np.arange(count) / 50, columns=GYRO)
    theirs = gyro(rng, wander(rng, 12), at(100))
    for found in (measure(ours, theirs), measure(theirs, ours, search="all"), measure(ours, ours)):
        assert not found.reliable and found.reason


@pytest.mark.parametrize(
    "options",
    [{"reference": "a"}, {"reference": "c"}, {"search": "soon"}, {"search": 0}, {"columns": "w"}],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(hf.HyperframeError):
        hf.estimate_offset(trial(1)[0], "a", **options)


def test_progress_can_cancel():
    def cancel(done, total):
        raise CancelledError

    with pytest.raises(CancelledError):
        hf.estimate_offset(trial(1)[0], "a", progress=cancel)


@pytest.mark.parametrize(("rate", "other_rate"), [(50, 50), (100, 50), (200, 40)])
def test_a_noisy_sensor_is_not_drawn_to_half_a_sample(rate, other_rate):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        angles = wander(rng, 20, smooth=0.4)
        clean = gyro(rng, angles, at(other_rate, 20), noise=1e-4)
        noisy = gyro(rng, angles, at(rate, 20), noise=0.15)
        found = hf.estimate_offset(hf.Hyperframe({"a": clean, "b": noisy}), "a", "b")
        assert found.reliable and abs(found.offset) < 2 * found.uncertainty


@pytest.mark.parametrize("jump", [0.03, 0.12])
def test_a_jump_in_a_short_recording_is_not_averaged_away(rng, jump):
    angles, times = wander(rng, 15), at(30, 15)
    jumping = gyro(rng, angles, times, times + jump * (times > 7))
    frame = hf.Hyperframe({"a": jumping, "b": gyro(rng, angles, at(100, 15))})
    found = hf.estimate_offset(frame, "a", "b")
    apart = float(re.search(r"up to ([\d.]+) ms apart", found.reason)[1])
    assert not found.reliable and apart == pytest.approx(1000 * jump, abs=2)


def test_an_unfilled_axis_and_a_driver_s_largest_float_do_no_harm(rng):
    angles, times = wander(rng, 12), at(50)
    rates = turn_rates(angles, times) + rng.normal(0, 0.01, (len(times), 3))
    rates[:, 0], rates[::97, 1] = np.nan, np.finfo(np.float32).max
    channels = {"a": channel(rates, times + 0.1, columns=GYRO), "b": gyro(rng, angles, at(100))}
    found = hf.estimate_offset(hf.Hyperframe(channels), "a", "b")
    assert found.reliable and found.offset == pytest.approx(-0.1, abs=1e-3)

"""The cost of a tolerance, against the error of `align` on a signal whose true values are known."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import hfcore as hf
from hfcore.model.coverage import Matcher
from hfcore.model.rules import Settings
from hfcore.sync.interpolation_cost import COMPARED, interpolation_cost, quantities

EUROC = Path(__file__).parents[3] / "shared/data/datasets/euroc-v101-flight"
TIMES = np.arange(6000) / 100


def with_frames(signal, times_ns):
    frames = hf.Channel(np.zeros(len(times_ns)), times_ns, timestamp_unit="ns")
    return hf.Hyperframe({"frames": frames, "signal": signal})


def cost_of(frame, tolerance):
    coverage = Matcher(frame).coverage(Settings().given("frames", tolerance=tolerance))
    channel = frame.channels["signal"]
    return interpolation_cost(channel, "signal", coverage, quantities(channel)[0])


def with_dropouts(whole):
    """The frames are at all of the signal's original times."""
    random, kept = np.random.default_rng(0), np.ones(len(whole), bool)
    for start in random.integers(50, len(whole) - 50, len(whole) // 100):
        kept[start : start + random.integers(1, 20)] = False
    return with_frames(whole._take(np.flatnonzero(kept)), whole.timestamps_ns)


def assert_costs_are_the_errors(whole, tolerance, distance):
    frame = with_dropouts(whole)
    cost = cost_of(frame, tolerance)
    for method in COMPARED:
        aligned = frame.align("frames", method=method, tolerance=tolerance).channels["signal"]
        errors = distance(aligned.to_numpy()[aligned.valid], whole.to_numpy()[aligned.valid])
        assert cost.of_frames[method].rms == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.2)
        assert not cost.of_frames[method].is_bound


def length(a, b):
    return np.linalg.norm(a - b, axis=1)


@pytest.mark.parametrize("tolerance", ["30ms", "200ms"])
def test_a_vectors_cost_is_the_length_of_its_error(tolerance):
    values = np.sin(TIMES[:, None] * [5, 7, 11])
    whole = hf.Channel(values, TIMES, columns=["gyro_x", "gyro_y", "gyro_z"])
    assert_costs_are_the_errors(whole, tolerance, length)


def test_a_rotations_cost_is_an_angle_whatever_the_signs():
    turns = Rotation.from_rotvec(np.sin(TIMES[:, None] * [5, 7, 11])).as_quat()
    turns[::3] *= -1

    def degrees(a, b):
        return np.degrees((Rotation.from_quat(a).inv() * Rotation.from_quat(b)).magnitude())

    whole = hf.Channel(turns, TIMES, columns=["qx", "qy", "qz", "qw"])
    assert quantities(whole)[0].unit == "deg"
    assert_costs_are_the_errors(whole, "100ms", degrees)


def test_the_cost_at_the_tolerance_is_that_of_a_gaps_middle_and_angles_wrap():
    heading = hf.Channel((TIMES * 200 + 180) % 360 - 180, TIMES, columns=["yaw (deg)"])
    cost = cost_of(with_frames(heading, heading.timestamps_ns[::10]), "50ms")
    assert cost.at_limit["nearest"].rms == pytest.approx(200 * 0.05, rel=0.01)
    assert cost.at_limit["linear"].rms == pytest.approx(0, abs=1e-9)
    assert [error.rms for error in cost.of_frames.values()] == [0] * 4


def test_frames_between_neighbouring_samples_get_an_upper_bound():
    ramp = hf.Channel(TIMES, TIMES)
    error = cost_of(with_frames(ramp, ramp.timestamps_ns + 3_000_000), "5ms").of_frames["nearest"]
    assert error.is_bound and error.rms == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("values", "tolerance", "reason"),
    [
        (TIMES[:10], "50ms", "only 10 samples"),
        (TIMES * np.nan, "50ms", "hold numbers"),
        (TIMES, "1e9s", "too short"),
    ],
)
def test_it_says_why_it_cannot_tell(values, tolerance, reason):
    signal = hf.Channel(values, TIMES[: len(values)])
    error = cost_of(with_frames(signal, signal.timestamps_ns), tolerance).at_limit["linear"]
    assert error.rms is None and reason in error.reason


@pytest.mark.skipif(not EUROC.is_dir(), reason="The real recordings are absent.")
def test_a_real_gyros_cost_is_its_error_on_the_samples_held_back():
    assert_costs_are_the_errors(hf.load(EUROC).channels["imu0"].select("gyro"), "30ms", length)

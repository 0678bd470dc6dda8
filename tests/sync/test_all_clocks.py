"""All clocks solved together, on generated rigs whose true clocks are known."""

import re

import numpy as np
import pytest
from support.rigs import EPOCH_NS, GYRO, channel, clocks_of, gyro, pose, still, turn_rates, wander
from support.vehicles import Vehicle, filtered, rig_of_several

import hfcore as hf
from hfcore.editing.clocks import correct_clocks
from hfcore.editing.workspace import Workspace
from hfcore.sync.offset import measuring
from hfcore.sync.offset.survey import survey_clocks


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def car(rng):
    return Vehicle(rng, 14, smooth=0.2)


def assert_found(estimate, offset, within=2e-3):
    assert estimate.reliable, estimate.reason
    assert estimate.offset == pytest.approx(offset, abs=within)


@pytest.mark.parametrize("first", [0, 50])
def test_the_truth_lies_within_the_stated_uncertainty(first):
    inside = 0
    for frame, offsets in map(rig_of_several, range(first, first + 50)):
        found = hf.estimate_offsets(frame, "imu")
        assert found.keys() == offsets.keys()
        errors = [
            abs(e.offset - offsets[n]) / e.uncertainty for n, e in found.items() if e.reliable
        ]
        assert max(errors, default=0) < 3
        inside += len(errors) == len(found) and max(errors) <= 1
    assert inside >= 45


@pytest.mark.parametrize("seed", [5017, 5269])
def test_a_lag_that_is_too_smooth_to_measure_widens_the_uncertainty(seed):
    frame, offsets = rig_of_several(seed)
    found = hf.estimate_offsets(frame, "imu")["attitude"]
    assert abs(found.offset - offsets["attitude"]) < 1.5 * found.uncertainty < 0.15
    assert "the turn rates of attitude may lag its own pose" in "".join(found.notes)


def test_a_sensor_is_reached_through_another(car):
    channels = {"gyro": car.gyro(), "odometry": car.odometry(0.2), "wheels": car.wheels(-0.3)}
    frame = hf.Hyperframe(channels)
    assert "no motion of the same kind" in hf.estimate_offset(frame, "wheels", "gyro").reason
    found = hf.estimate_offsets(frame)
    assert_found(found["odometry"], -0.2)
    assert_found(wheels := found["wheels"], 0.3)
    assert wheels.uncertainty > found["odometry"].uncertainty
    assert (wheels.reference, wheels.evidence.reference) == ("gyro", "odometry")
    shown = wheels.evidence
    moved = (shown.times_ns + wheels.correction.offset_ns).astype(float)
    theirs = np.interp(moved, shown.reference_times_ns.astype(float), shown.reference_motion)
    assert np.abs(theirs - shown.motion).mean() < 0.15 * shown.motion.std()
    assert_found(hf.estimate_offsets(frame, "wheels")["gyro"], -0.3)


def test_a_channel_that_cannot_be_reached_says_why(car):
    channels = {
        "gyro": car.gyro(),
        "left": car.wheels(),
        "battery": channel(np.ones(20), range(20)),
    }
    (found,) = hf.estimate_offsets(hf.Hyperframe(channels)).values()
    assert not found.reliable and "no motion of the same kind" in found.reason
    clocks = clocks_of(hf.Hyperframe(channels | {"right": car.wheels(), "other": car.gyro()}))
    assert "only with right" in clocks.sensors[1].reason
    assert clocks.headline == "Both clocks agree"


def test_a_dead_imu_is_not_taken_as_the_reference(car, rng):
    dead = gyro(rng, still, car.times(200))
    clocks = clocks_of(hf.Hyperframe({"imu": dead, "a": car.gyro(), "b": car.gyro(0.1, 25)}))
    assert (clocks.reference, clocks.headline) == ("a", "1 of 3 clocks is off")
    assert clocks.sensors[0].reason == "imu shows too little motion"


@pytest.mark.parametrize("reference", ["imu", "odometry"])
def test_a_channel_whose_rates_lag_is_timed_by_its_pose(car, reference):
    frame = hf.Hyperframe({"imu": car.imu(), "odometry": car.odometry(turn_lag=0.06)})
    (found,) = hf.estimate_offsets(frame, reference).values()
    assert_found(found, 0)
    assert hf.estimate_offset(frame, found.channel, reference) == found
    (finding,) = hf.check(frame, deep=True)
    assert (finding.kind, finding.channel, finding.severity) == ("lag", "odometry", "warning")
    size = re.search(
        r"\(gyro_x, y, z\) of odometry lag its own orientation by (\d+)", finding.message
    )
    assert int(size[1]) == pytest.approx(60, abs=6)


def test_an_imu_whose_orientation_lags_is_timed_by_its_gyro(car):
    times = car.times(50)
    values = np.hstack([turn_rates(car.angles, times), filtered(car.angles, times, 0.05)])
    unit = channel(car.noisy(values, 2e-4), times + 0.1, columns=[*GYRO, "roll", "pitch", "yaw"])
    found = hf.estimate_offsets(hf.Hyperframe({"unit": unit, "gyro": car.gyro()}), "gyro")["unit"]
    assert_found(found, -0.1)
    assert "The orientation of unit lags its own turn rates" in found.notes[-1]


def test_a_lone_comparison_is_noted_with_the_numbers_of_the_result(car):
    """The turn rates of `unit` lag, so they add to the result but are not listed."""
    times = car.times(50)
    rates = filtered(lambda t: turn_rates(car.angles, t), times, 0.05)
    values = np.hstack([car.noisy(rates, 0.05), car.noisy(car.angles(times), 0.005)])
    unit = channel(values, times, columns=[*GYRO, "roll", "pitch", "yaw"])
    frame = hf.Hyperframe({"unit": unit, "odometry": car.odometry(0.1)})
    found = hf.estimate_offsets(frame, "unit")["odometry"]
    assert found.notes[0] == f"Turning, against unit: {found.brief}."


@pytest.mark.parametrize(("lag", "reliable"), [(0, True), (0.012, True), (0.08, False)])
def test_a_loop_that_does_not_close_is_never_hidden(car, lag, reliable):
    twist = car.odometry(0.1, with_pose=False, turn_lag=lag)
    frame = hf.Hyperframe({"imu": car.imu(), "pose": car.odometry(), "twist": twist})
    found = hf.estimate_offsets(frame)["twist"]
    assert found.reliable == reliable
    assert abs(found.offset + 0.1) <= found.uncertainty < lag + 0.002
    assert ("disagree by" in found.reason + "".join(found.notes)) == bool(lag)
    assert ("They agree." in found.notes) == (not lag)
    assert reliable or min(abs(offset + 0.1) for offset in found.candidates) < 0.003


def test_a_broken_loop_is_laid_on_the_sensor_that_breaks_it(car):
    twist = car.odometry(0.1, rate=50, with_pose=False, speed_lag=0.1)
    channels = {"imu": car.imu(), "pose": car.odometry(0.2), "wheels": car.wheels(-0.1)}
    found = hf.estimate_offsets(hf.Hyperframe(channels | {"other": car.odometry(), "twist": twist}))
    assert not found["twist"].reliable and "disagree by" in found["twist"].reason
    for name, offset in {"pose": -0.2, "wheels": 0.1, "other": 0}.items():
        assert_found(found[name], offset)


def test_a_drift_stays_with_its_own_clock_along_a_route(rng):
    car = Vehicle(rng, 70, smooth=0.2)
    channels = {"gyro": car.gyro(), "odometry": car.odometry(), "wheels": car.wheels()}
    own = channels["odometry"]
    seconds = (own.timestamps_ns - EPOCH_NS) / 1e9
    channels["odometry"] = channel(np.asarray(own), seconds * 1.0003, columns=own.columns)
    found = hf.estimate_offsets(hf.Hyperframe(channels), "gyro")
    assert found["odometry"].drift_ppm == pytest.approx(-300, abs=30)
    assert found["wheels"].drift_ppm == pytest.approx(0, abs=40)


def test_a_steady_clock_is_told_how_much_drift_could_hide(rng):
    car = Vehicle(rng, 70, smooth=0.2)
    found = hf.estimate_offsets(hf.Hyperframe({"imu": car.gyro(), "a": car.gyro()}))["a"]
    assert 0 < int(re.search(r"any is under (\d+) ppm", "".join(found.notes))[1]) < 50


@pytest.mark.parametrize("hertz", [1.0, 3.0])
def test_a_repeating_motion_offers_candidates_and_a_narrower_search_settles_it(rng, hertz):
    def swing(times):
        return 0.1 * np.sin(2 * np.pi * hertz * times)[:, None] * (1, 0, 0)

    times = np.arange(600) / 50
    channels = {
        "imu": gyro(rng, swing, np.arange(1200) / 100),
        "a": gyro(rng, swing, times, times + 0.03),
    }
    frame = hf.Hyperframe(channels)
    found = hf.estimate_offsets(frame)["a"]
    apart = float(re.search(r"repeats.*\((\d+) ms apart", found.reason)[1])
    assert apart == pytest.approx(500 / hertz, abs=10) and len(found.candidates) > 2
    assert found.candidates[0] == pytest.approx(-0.03, abs=0.003)
    assert_found(hf.estimate_offsets(frame, search="60ms")["a"], -0.03)


def test_a_narrow_search_does_not_make_a_wrong_offset_reliable(car):
    frame = hf.Hyperframe({"imu": car.imu(), "a": car.gyro(0.4)})
    assert "edge of the search" in hf.estimate_offsets(frame, search="100ms")["a"].reason
    headline = survey_clocks(frame, search="100ms").solve(frame).headline
    assert headline == "A clock is off, by an unknown time"


def test_a_jump_is_laid_on_the_clock_that_jumps(rng):
    angles, times = wander(rng, 80), np.arange(2000) / 25
    jumping = gyro(rng, angles, times, times + 0.05 * (times > 40))
    channels = {"imu": gyro(rng, angles, np.arange(4000) / 50), "a": jumping}
    found = hf.estimate_offsets(hf.Hyperframe(channels | {"b": pose(rng, angles, times)}))
    assert "jumps by" in found["a"].reason
    assert_found(found["b"], 0)


def test_one_survey_answers_for_every_later_correction(car):
    channels = {
        "imu": car.imu(),
        "/rig/a": car.gyro(0.2),
        "/rig/b": car.gyro(),
        "c": car.gyro(-0.1),
    }
    frame = hf.Hyperframe(channels | {"/rig/battery": channel(np.ones(14), range(14))})
    _, editor = Workspace.of(frame)
    survey = survey_clocks(frame)
    clocks = survey.solve(frame)
    assert clocks.headline == "2 of 4 clocks are off"
    moved = correct_clocks(editor, clocks.off, False, clocks.measured)
    assert sorted(moved) == ["/rig/a", "/rig/battery", "c"]
    assert survey.solve(editor.frame).headline == "All 4 clocks agree"
    editor.undo()
    editor.set_clock("imu", "50ms", drift_ppm=1000)
    for estimate, offset in zip(survey.solve(editor.frame).measured, (-0.2, 0, 0.1), strict=True):
        assert_found(estimate, offset + 0.05)
        assert estimate.drift_ppm == pytest.approx(1000, abs=1)


def test_measuring_one_channel_again_keeps_the_others(car):
    channels = {"imu": car.imu(), "odometry": car.odometry(4.5), "b": car.gyro(0.1)}
    frame = hf.Hyperframe(channels)
    survey = survey_clocks(frame)
    assert [e.channel for e in survey.solve(frame).measured] == ["b"]
    odometry, b = survey.remeasured(frame, "odometry", "imu", "5s").solve(frame).measured
    assert_found(odometry, -4.5)
    assert_found(b, -0.1)


def test_commands_against_their_effect_are_not_called_a_clock_error(rng):
    wanted, times = wander(rng, 12, axes=2), np.arange(360) / 30
    names = {"columns": ["elbow", "wrist"]}
    action, state = (channel(wanted(times - lag), times, **names) for lag in (0, 0.1))
    frame = hf.Hyperframe({"action": action, "state": state})
    assert hf.estimate_offsets(frame) == {}
    assert [(f.kind, f.severity) for f in hf.check(frame, deep=True)] == [("lag", "note")]
    assert "latency" in hf.estimate_offset(frame, "state", "action", columns="elbow").sentence


def test_measuring_can_pause_or_stop_while_it_chooses_pairs_among_many_channels(monkeypatch):
    events = []
    pairings = measuring.pairings
    monkeypatch.setattr(measuring, "pairings", lambda *both: events.append("p") or pairings(*both))
    still = {f"gyro{n}": channel(np.ones((40, 3)), np.arange(40) / 20) for n in range(30)}
    survey_clocks(hf.Hyperframe(still), progress=lambda done, total: events.append("|"))
    assert 0 < max(map(len, "".join(events).split("|"))) < 2 * len(still)

"""Findings: each fault is named once and placed, and healthy data is left in peace."""

import numpy as np
import pytest
from support.rigs import EPOCH_NS, channel, gyro, wander

import hfcore as hf
from hfcore.model import imaging
from hfcore.model.rules import Settings
from hfcore.sync.checks.idle import frozen_stretches, idle_stretches
from hfcore.sync.checks.limits import threshold_findings
from hfcore.timing.clocks import Correction

TIMES = np.arange(2000) / 100


def signal(times, **options):
    return channel(np.random.default_rng(0).standard_normal((len(times), 3)), times, **options)


def check(deep=False, **channels):
    return hf.check(hf.Hyperframe(channels), deep)


def only(findings, kind, severity="warning"):
    assert [(f.kind, f.severity) for f in findings] == [(kind, severity)]
    assert findings[0].message.startswith(findings[0].channel) and findings[0].message[-1] == "."
    return findings[0]


def seconds(finding):
    return [(ns - EPOCH_NS) / 1e9 for ns in (finding.start_ns, finding.stop_ns)]


def test_jitter_bursts_and_events_are_healthy():
    rng = np.random.default_rng(1)
    held_up = TIMES.copy()
    held_up[500:504] = TIMES[504] - np.array([4, 3, 2, 1]) * 1e-4
    assert not check(
        deep=True,
        jitter=signal(np.sort(TIMES + rng.normal(0, 0.002, 2000))),
        bursts=signal(TIMES // 0.04 * 0.04 + TIMES % 0.04 / 100),
        held_up=signal(held_up),
        events=signal(np.sort(rng.uniform(5, 12, 30))),
        cmd_vel=signal(np.delete(TIMES, np.s_[300:900])),
        latched=channel(["hello"], [0.0]),
        empty=hf.Channel(np.zeros((0, 3))),
    )


def test_a_late_start_and_an_early_stop():
    late = only(check(a=signal(TIMES), b=signal(TIMES[150:])), "late_start")
    assert (late.message, seconds(late)) == (
        "b has no samples in the first 1.5 s of the recording.",
        [0, 1.5],
    )
    assert seconds(only(check(a=signal(TIMES), b=signal(TIMES[:1001])), "early_stop"))[0] == 10


@pytest.mark.parametrize("row", [1, 700, 1998])
def test_one_dropped_sample(row):
    gap = only(check(a=signal(np.delete(TIMES, row))), "gap")
    assert gap.message == "a has a gap of 20 ms: 1 sample missing."
    assert seconds(gap) == pytest.approx(TIMES[[row - 1, row + 1]])


def test_many_gaps_are_one_finding_on_the_longest():
    gap = only(check(a=signal(np.delete(TIMES, [*range(50, 1900, 50), *range(910, 930)]))), "gap")
    assert "38 gaps: 57 samples missing" in gap.message
    assert seconds(gap) == pytest.approx([9.09, 9.3])


def test_a_change_of_rate_is_not_a_run_of_gaps():
    found = only(check(a=signal(np.concatenate([TIMES[:1200], TIMES[1200::2]]))), "rate")
    assert "50 Hz" in found.message and "100 Hz elsewhere" in found.message


def test_faults_in_the_timestamps():
    swapped, doubled, zero = TIMES.copy(), TIMES.copy(), EPOCH_NS + np.arange(2000) * 10**7
    swapped[[5, 6]], doubled[10:12], zero[70] = TIMES[[6, 5]], TIMES[9], 0
    only(check(a=signal(swapped)), "out_of_order")
    only(check(a=signal(doubled)), "duplicate_stamps")
    only(check(a=hf.Channel(TIMES, zero, timestamp_unit="ns")), "bad_stamps")
    only(check(a=signal(0 * TIMES)), "duplicate_stamps", "error")
    reset = signal(TIMES - 947 * (TIMES >= 8))._corrected(Correction(10**9))
    assert seconds(only(check(a=reset), "clock_reset", "error"))[0] == 9
    assert not hf.check(hf.Hyperframe({"a": reset}).select_time(stop="+5s"))


def test_separate_clocks_are_not_called_late():
    found = check(a=signal(TIMES), b=signal(TIMES), lidar=signal(TIMES - 1.6e9))
    assert only(found, "separate_clocks", "error").channel == "lidar"


@pytest.mark.parametrize(("lag", "words"), [(0.5 + TIMES / 6, "grows from"), (0.5, "500 ms after")])
def test_latency(lag, words):
    def received(lag):
        return hf.Channel(TIMES, TIMES + 1000, receive_time=TIMES + 1000 + lag)

    assert words in only(check(a=received(lag)), "latency").message
    assert not check(a=received(0.02))


def test_shallow_checks_read_no_sample():
    class Untouchable:
        shape, dtype = (2000, 3), np.dtype(float)

        def __getitem__(self, key):
            raise AssertionError

    assert not check(a=hf.Channel(Untouchable(), TIMES))


def test_nan_and_a_stuck_accelerometer_need_deep():
    values = signal(TIMES).to_numpy().copy()
    values[100:130, 1] = np.nan
    assert not check(a=channel(values, TIMES))
    assert seconds(only(check(True, a=channel(values, TIMES)), "nan"))[0] == 1
    values[100:200] = values[99]
    stuck = channel(values, TIMES, columns=["accel_x", "accel_y", "accel_z"])
    assert only(check(True, a=stuck), "frozen").message == "a repeats one reading for 1 s."
    values[:, 2] = np.nan
    only(check(True, a=channel(values[200:], TIMES[200:])), "nan", "note")


def test_damaged_odd_and_frozen_images():
    frames = list(np.random.default_rng(0).integers(0, 255, (40, 16, 24), np.uint8))
    frames[11:16], frames[30] = [frames[10]] * 5, np.zeros((20, 20), np.uint8)
    encoded = [imaging.encode(frame) for frame in frames]
    encoded[3] = encoded[3][:60]
    frame = hf.Hyperframe({"cam": channel(encoded, np.arange(40) / 10)})
    found = hf.check(frame, deep=True)
    assert [(f.kind, seconds(f)[0]) for f in found] == [
        ("unreadable", 0.3),
        ("frozen", 1.1),
        ("shape", 3),
    ]
    assert frozen_stretches(frame, "cam") == [(found[1].start_ns, found[1].stop_ns)]


def test_a_flipped_bit_fails_its_checksum(tmp_path):
    path, values = tmp_path / "a.hframe", signal(TIMES)
    hf.save(hf.Hyperframe({"a": values}), path)
    data = bytearray(path.read_bytes())
    data[data.index(values[900].tobytes())] ^= 1
    path.write_bytes(data)
    assert "checksum" in only(hf.check(hf.load(path), deep=True), "unreadable", "error").message


@pytest.fixture
def late():
    rng = np.random.default_rng(2)
    angles, times = wander(rng, 20), np.delete(TIMES[::2], np.s_[400:450])
    return hf.Hyperframe(
        {"imu": gyro(rng, angles, TIMES), "b": gyro(rng, angles, times, times + 0.03)}
    )


def test_an_offset_finding_is_about_what_remains(late):
    assert [f.kind for f in hf.check(late, deep=True)] == ["offset", "gap"]
    late.channels["b"] = late.channels["b"]._corrected(Correction(-30_000_000))
    only(hf.check(late, deep=True), "gap")


def test_limits_give_errors_only_when_broken(late):
    assert not threshold_findings(late, Settings(), 0.9, 2 * 10**9, 50 * 10**6)
    broken = threshold_findings(late, Settings(), 0.99, 10**8, 10**7)
    assert [(f.kind, f.severity, f.channel) for f in broken] == [
        (kind, "error", "b") for kind in ("offset", "gap", "gap")
    ]


@pytest.mark.parametrize(("rate", "noise"), [(10, 0), (30, 0.001), (200, 0.002)])
def test_idle_stretches_of_a_short_episode(rate, noise):
    times = np.arange(8 * rate) / rate
    moved = np.interp(times, [0, 2, 4, 4.5, 6.5, 8], [0, 0, 1, 1, 3, 3])
    joints = moved[:, None] * (1, -0.3, 0) + np.random.default_rng(0).normal(
        0, noise, (len(times), 3)
    )
    channels = {"state": channel(joints, times), "frame_index": channel(times * rate, times)}
    found = (np.array(idle_stretches(hf.Hyperframe(channels))) - EPOCH_NS) / 1e9
    assert found == pytest.approx(np.array([(0, 2), (6.5, 8)]), abs=0.25)


def test_a_steady_speed_is_not_idle():
    rolling = channel(np.tile([1.5, 0, 0], (2000, 1)), TIMES, columns=["vx", "vy", "vz"])
    assert idle_stretches(hf.Hyperframe({"odom": rolling})) == []
    assert idle_stretches(hf.Hyperframe()) == []

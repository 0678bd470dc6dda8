"""A noisy signal that repeats exactly is frozen. One that is held, idle or coarse is not."""

import numpy as np
import pytest

import hfcore as hf
from hfcore.sync.checks import samples

TIMES = np.arange(3000) / 100
NOISE = np.random.default_rng(0).standard_normal(len(TIMES))


def held(values, start=1000, stop=1300, at=None):
    values = values.copy()
    values[start:stop] = values[start] if at is None else at
    return values


def frozen(**columns):
    channel = hf.Channel(np.column_stack(list(columns.values())), TIMES, columns=list(columns))
    found = samples.sample_findings("a", channel, lambda done, total: None)
    return [finding for finding in found if finding.kind == "frozen"]


@pytest.mark.parametrize(
    "values",
    [1013 + NOISE, np.rint(500 + 2 * NOISE), np.cumsum(NOISE), 50 * np.sin(TIMES) + 0.01 * NOISE],
    ids=["white", "coarse", "wandering", "on a slope"],
)
@pytest.mark.parametrize("stop", [1300, 3000])
def test_a_noisy_signal_that_repeats_is_frozen(monkeypatch, values, stop):
    monkeypatch.setattr(samples, "_VALUES_AT_ONCE", 1100)
    assert frozen(pressure=values) == []
    (finding,) = frozen(pressure=held(values, stop=stop))
    seconds = finding.start_ns / 1e9, finding.stop_ns / 1e9
    assert seconds == pytest.approx((10, stop / 100), abs=0.03)


def test_one_frozen_column_among_live_ones_is_named():
    (finding,) = frozen(counter=np.arange(3000), force=held(NOISE), torque=NOISE[::-1])
    assert finding.message == "a repeats one value of force for 2.99 s."


@pytest.mark.parametrize(
    "columns",
    [
        {"speed": held(NOISE, at=0)},
        {"force": held(NOISE, at=10)},
        {"cmd_speed": held(NOISE)},
        {"joint": held(np.rint(NOISE / 2).clip(0, 1) + np.floor(TIMES / 20))},
        {"joint": np.rint(900 * np.sin(np.cumsum(held(np.ones(3000), at=0)) / 70))},
        {"setting": np.floor(TIMES / 3)},
    ],
    ids=["idle", "saturated", "command", "flickering encoder", "stopping encoder", "steps"],
)
def test_a_signal_that_has_reason_to_repeat_is_not_frozen(columns):
    assert frozen(live=NOISE, **columns) == []


def test_no_real_signal_is_frozen(real):
    names = (
        "ros/bag1-husky-imu-odom",
        "ros/db3-neato",
        "ros/mcap-ros2-auv",
        "datasets/lerobot3-open50",
        "datasets/lerobot3-so101-novideo",
    )
    for path in names:
        for name, channel in hf.load(real / path).channels.items():
            if channel.kind == "signal" and len(channel):
                assert not list(samples.read_through(channel, lambda *_: None).repeats.frozen()), (
                    name
                )

"""What the window shows first, and the alignment that it starts with."""

from pathlib import Path

import numpy as np
import pytest
from support.log_files import MS, START, Sent, by_time, header, write_mcap

import hfcore as hf
from hfcore.model.coverage import Matcher
from hfcore.model.roles import lead_channel, opening_settings
from hfcore.overview.first_screen import Comparison, first_screen
from hfcore.readers.logs import topic_table

DATA = Path(__file__).parents[3] / "shared" / "data"
TIMES = np.arange(400) / 100
WAVE = np.sin(3 * TIMES)


def table(**columns):
    values = np.column_stack([np.broadcast_to(c, TIMES.shape) for c in columns.values()])
    return hf.Channel(values, TIMES, columns=list(columns))


def plotted(screen):
    return [(row.channel, *row.columns) for row in screen.signals]


def sent(topic, kind, step_ms, fields, count=None):
    times = range(START, START + 4000 * MS, step_ms * MS)[:count]
    return [Sent(topic, kind, at, fields(at, (at - START) / 1e9)) for at in times]


def robot_log(path):
    def imu(at, t):
        turning = {"z": np.sin(3 * t)}
        return {"header": header(at), "angular_velocity": turning, "orientation": {"w": 1.0}}

    def pose(**position):
        return {"position": position, "orientation": {"w": 1.0}}

    messages = by_time(
        sent("/power", "sensor_msgs/BatteryState", 10, lambda at, t: {"voltage": 12 - np.sin(t)}),
        sent("/cmd_vel", "geometry_msgs/Twist", 100, lambda at, t: {"linear": {"x": 1.0}}, 25),
        sent("/planner/cost", "std_msgs/Float64", 50, lambda at, t: {"data": 1.0}, 12),
        sent("/imu", "sensor_msgs/Imu", 20, imu),
        sent("/depth", "geometry_msgs/Pose", 40, lambda at, t: pose(z=np.cos(t))),
        sent("/pose", "geometry_msgs/Pose", 100, lambda at, t: pose(x=t, y=t * t)),
    )
    return write_mcap(path, messages)


def test_only_columns_that_move_and_measure_something_are_plotted():
    rows = np.arange(len(TIMES))
    channel = table(
        still=3.0, empty=np.nan, wrapping=rows % 64, uptime=TIMES * 1000 + 7, variance=WAVE,
        battery_voltage=WAVE, force=WAVE, gyro_x=0.0, gyro_y=WAVE, gyro_z=-WAVE,
    )  # fmt: skip
    assert plotted(first_screen(hf.Hyperframe({"log": channel}))) == [
        ("log", "gyro_y", "gyro_z"),
        ("log", "force"),
    ]


def test_a_row_has_one_unit():
    channel = table(**{"left (N)": WAVE, "speed (m/s)": WAVE, "right (N)": -WAVE})
    rows = first_screen(hf.Hyperframe({"rig": channel})).signals
    assert [(row.unit, row.columns) for row in rows] == [
        ("N", ("left (N)", "right (N)")),
        ("m/s", ("speed (m/s)",)),
    ]


def test_a_log_is_judged_without_decoding_any_topic_whole(tmp_path, monkeypatch):
    frame = hf.load(robot_log(tmp_path / "robot.mcap"))
    monkeypatch.setattr(
        topic_table, "read_tables", lambda *_: pytest.fail("A whole topic was read.")
    )
    screen = first_screen(frame)
    assert (screen.lead, screen.trajectory) == ("/imu", "/pose")
    assert plotted(screen) == [("/imu", "angular_velocity.z"), ("/depth", "position.z")]


def test_the_window_waits_for_no_battery_or_command_and_align_is_as_it_was(tmp_path):
    frame = hf.load(robot_log(tmp_path / "robot.mcap"))
    coverage = Matcher(frame).coverage(opening_settings(frame))
    assert coverage.target == "/imu"
    assert {name for name, rule in coverage.rules.items() if rule.required} == {"/depth", "/pose"}
    assert coverage.valid["/cmd_vel"].all()
    assert len(frame.align().channels["/imu"]) == len(frame.channels["/power"])


def test_a_sensor_that_falls_silent_and_a_datasets_actions_stay_required():
    camera = hf.Channel(np.zeros((40, 16, 16, 3), "u1"), TIMES[::10])
    gyro = table(gyro_x=WAVE, gyro_y=WAVE, gyro_z=WAVE)[:50]
    gyro.metadata["type"] = "sensor_msgs/msg/Imu"
    frame = hf.Hyperframe({"camera": camera, "imu": gyro, "action": table(a=WAVE)})
    assert opening_settings(frame).required == {}


def test_a_battery_is_shown_when_there_is_nothing_else():
    frame = hf.Hyperframe({"battery": table(voltage=WAVE)})
    assert lead_channel(frame.channels) == "battery"
    assert plotted(first_screen(frame)) == [("battery", "voltage")]


def test_actions_are_paired_with_the_joints_that_move():
    action = table(**{"wrist.pos": WAVE, "elbow.pos": 5 * WAVE, "base.pos": 0.0})
    state = table(**{"base.pos": 0.0, "elbow.pos": 5 * WAVE, "wrist.pos": WAVE})
    screen = first_screen(hf.Hyperframe({"action": action, "observation.state": state}))
    joints = (("elbow.pos", "elbow.pos"), ("wrist.pos", "wrist.pos"))
    assert screen.comparison == Comparison("action", "observation.state", joints)
    assert screen.signals == ()


def test_numbered_columns_that_do_not_follow_the_actions_are_not_paired():
    noise = np.random.default_rng(0).normal(size=(2, len(TIMES), 3))
    channels = {"actions": hf.Channel(noise[0], TIMES), "state": hf.Channel(noise[1], TIMES)}
    screen = first_screen(hf.Hyperframe(channels))
    assert screen.comparison is None
    assert [row.channel for row in screen.signals] == ["state", "actions"]


def test_a_log_or_a_message_is_shown_when_nothing_moves():
    still = {"gauge": table(level=1.0)}
    assert first_screen(hf.Hyperframe(still)).message == "gauge"
    notes = {"notes": hf.Channel(["start", "stop"], [0, 1])}
    assert first_screen(hf.Hyperframe(still | notes)).channels == ["notes"]
    assert first_screen(hf.Hyperframe()).channels == []


def test_the_imu_is_found_among_a_thousand_channels():
    channels = {f"gauge{n}": table(level=WAVE) for n in range(1000)}
    channels["z"] = table(gyro_x=WAVE, gyro_y=WAVE, gyro_z=WAVE)
    assert first_screen(hf.Hyperframe(channels)).signals[0].channel == "z"


@pytest.mark.skipif(not DATA.is_dir(), reason="The real recordings are absent.")
def test_what_is_chosen_from_a_real_log_moves_in_all_its_samples():
    frame = hf.load(DATA / "ros/mcap-ros2-auv/SO_lastbag_mcap_0.mcap")
    screen = first_screen(frame)
    assert not [name for name in [screen.lead, *screen.channels] if "battery" in name]
    assert len(screen.signals) == 4
    for row in screen.signals:
        for column in row.columns:
            assert np.nanstd(frame.channels[row.channel].select(column).to_numpy()) > 0

"""How long measured joints follow behind their commands."""

import h5py
import numpy as np
import pytest

import hfcore as hf
from hfcore.errors import CancelledError
from hfcore.sync.latency import command_pairs, joint_latencies, joint_latency
from tests.support.joints import following, gripping, sampled, simulated_times, wandering
from tests.support.log_files import START, Sent, header, write_mcap

TIMES = simulated_times(12)


def paths(count, seed=0):
    rng = np.random.default_rng(seed)
    return [wandering(rng, TIMES) for _ in range(count)]


def only_joint(command, state):
    frame = hf.Hyperframe({"action": command, "state": state})
    return joint_latency(frame, "action", "state").joints[0]


def seconds_of(latency):
    return {joint.name: joint.seconds for joint in latency.joints}


def test_each_joint_has_its_own_latency_or_a_reason():
    shoulder, finger, elbow, other, wrist = paths(5)
    rest = np.zeros(len(TIMES))
    joints = {
        "shoulder": (shoulder, following(TIMES, shoulder, 0.108)),
        "finger": (finger, following(TIMES, finger, 0.32)),
        "elbow": (elbow, other),
        "wrist": (wrist, wrist),
        "neck": (rest, other),
        "jammed": (other, rest),
    }
    commands, states = zip(*joints.values(), strict=True)
    action = sampled(TIMES, commands, names=list(joints))
    state = sampled(TIMES, [*states[::-1], other], names=[*reversed(joints), "battery"])
    (found,) = joint_latencies(hf.Hyperframe({"action": action, "observation.state": state}))
    assert found.sentence == (
        "observation.state responds to action with a latency of "
        "108 ms (shoulder) to 320 ms (finger)"
    )
    assert found.text_of(found.joints[0]) == "108 ± 5 ms"
    assert [(joint.seconds, joint.reason) for joint in found.joints[2:]] == [
        (None, "it does not follow its command"),
        (None, "it is a copy of its command, not a measurement"),
        (None, "its command does not change"),
        (None, "it does not move"),
    ]


@pytest.mark.parametrize(
    ("make", "longest_lag", "widest"),
    [(wandering, 0, 0.015), (wandering, 0.3, 0.03), (gripping, 0.3, 0.08)],
)
def test_the_interval_holds_the_dead_time_plus_the_lag(make, longest_lag, widest):
    errors, widths = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        times = simulated_times(rng.uniform(5, 15))
        dead_time, lag = rng.uniform(0.02, 0.4), rng.uniform(0, longest_lag)
        rate, command = rng.choice([10, 30, 50]), make(rng, times)
        state = following(times, command, dead_time, lag)
        joint = only_joint(
            sampled(times, [command], rate), sampled(times, [state], rate, noise=0.01, step=0.02)
        )
        errors.append(abs(joint.seconds - dead_time - lag) / joint.uncertainty)
        widths.append(joint.uncertainty)
    assert sum(error <= 1 for error in errors) >= 28
    assert max(errors) < 2
    assert np.median(widths) < widest


def test_a_binary_gripper_in_other_units_that_stalls():
    command = gripping(np.random.default_rng(1), TIMES)
    width = 0.08 * np.minimum(following(TIMES, command, 0.2, lag=0.1), 0.7)
    joint = only_joint(sampled(TIMES, [2 * command - 1]), sampled(TIMES, [width], step=0.001))
    assert abs(joint.seconds - 0.3) < joint.uncertainty < 0.1


@pytest.mark.parametrize("kind", ["velocity", "delta", "target minus state", "rate", "wave", "far"])
def test_commands_of_another_kind_give_no_number(kind):
    for path in paths(8):
        state, wave = following(TIMES, path, 0.1, lag=0.1), np.sin(TIMES + path[0])
        command, state = {
            "velocity": (np.gradient(path, TIMES), state),
            "delta": (np.gradient(path, TIMES) / 30, state),
            "target minus state": (path - state, state),
            "rate": (path, np.gradient(state, TIMES)),
            "wave": (np.gradient(wave, TIMES), following(TIMES, wave, 0.1)),
            "far": (path, following(TIMES, path, 2.9)),
        }[kind]
        joint = only_joint(sampled(TIMES, [command]), sampled(TIMES, [state], noise=0.005))
        assert joint.seconds is None
        assert "does not follow" in joint.reason


def test_a_quick_wave_fits_at_several_latencies():
    wave = np.sin(2 * np.pi * TIMES)
    joint = only_joint(sampled(TIMES, [wave]), sampled(TIMES, [following(TIMES, wave, 0.1)]))
    assert "repeats" in joint.reason


def test_one_likeness_among_unnamed_columns_is_not_believed():
    own = paths(5)
    state = sampled(TIMES, [following(TIMES, own[0], 0.3), *own[3:]])
    frame = hf.Hyperframe({"actions": sampled(TIMES, own[:3]), "obs/joint_pos": state})
    assert joint_latencies(frame) == []
    assert "another space" in joint_latency(frame, "actions", "obs/joint_pos").joints[0].reason


def test_gaps_missing_values_and_an_angle_that_wraps():
    command = 2 * paths(1)[0] + 2
    state = (following(TIMES, command, 0.15) + np.pi) % (2 * np.pi) - np.pi
    whole = sampled(TIMES, [state], rate=100)
    values = whole.to_numpy().copy()
    values[::7], values[400:520] = np.nan, np.inf
    joint = only_joint(sampled(TIMES, [command], rate=100), hf.Channel(values, whole.timestamps))
    assert joint.seconds == pytest.approx(0.15, abs=0.003)


@pytest.mark.parametrize(
    "times", [np.arange(5) / 30, np.full(99, 3.0), 50 + np.arange(99) / 30, np.arange(99) / 1e6]
)
def test_unusable_timestamps_give_a_reason(times):
    state = hf.Channel(np.sin(np.arange(len(times)))[:, None], times)
    joint = only_joint(sampled(TIMES, paths(1)), state)
    assert joint.seconds is None
    assert "overlap" in joint.reason


def test_latency_is_in_corrected_time(tmp_path):
    (path,) = paths(1)
    state = sampled(TIMES, [following(TIMES, path, 0.2)])
    hf.save(
        hf.Hyperframe({"action": sampled(TIMES, [path]), "state": state}), tmp_path / "a.hframe"
    )
    with hf.edit(tmp_path / "a.hframe") as editor:
        editor.set_clock("state", "-50ms")
        (found,) = joint_latencies(editor.frame)
    assert found.joints[0].seconds == pytest.approx(0.15, abs=0.002)


def test_an_aloha_file_without_time_is_worded_in_steps(tmp_path):
    commands = paths(2)
    states = [following(TIMES, commands[0], 0.1), following(TIMES, commands[1], 0.2)]
    with h5py.File(tmp_path / "episode_0.hdf5", "w") as file:
        file["action"] = sampled(TIMES, commands, 50).to_numpy()
        file["observations/qpos"] = sampled(TIMES, states, 50).to_numpy()
        file["observations/qvel"] = np.gradient(file["observations/qpos"], axis=0) * 50
    (found,) = joint_latencies(hf.load(tmp_path / "episode_0.hdf5"))
    assert found.sentence == (
        "observations/qpos responds to action with a latency of "
        "5.0 steps (joint 0) to 10.0 steps (joint 1)"
    )


def pairs_among(**columns):
    channels = {}
    for name, own in columns.items():
        names = None if isinstance(own, int) else own
        values = np.zeros((30, len(names) if names else own))
        channels[name.replace("__", "/")] = hf.Channel(values, sample_rate=10, columns=names)
    return command_pairs(hf.Hyperframe(channels))


def test_pairs_go_by_names_and_widths():
    assert pairs_among(
        actions=7, obs__actions=7, obs__joint_pos=7, next_obs__joint_pos=7, imu=7
    ) == [("actions", "obs/joint_pos")]
    assert pairs_among(action_left=6, state_left=6, state_right=6, state=3) == [
        ("action_left", "state_left")
    ]
    assert pairs_among(action=["a", "b"], state=["c", "d"], gripper_state=1) == []
    assert pairs_among(action=["a.pos"], state=["a.current", "a.effort"]) == []
    assert pairs_among(log=["knee_cmd", "knee"]) == [("log", "log")]
    twist, odometry = ["linear.x"], ["position.x", "linear_velocity.x"]
    assert pairs_among(red__cmd_vel=twist, red__odom=odometry, blue__odom=odometry) == [
        ("red/cmd_vel", "red/odom")
    ]
    assert pairs_among(leader__joints=["a"], follower__joints=["a"]) == [
        ("leader/joints", "follower/joints")
    ]


def test_numbered_motors_go_by_their_numbers():
    own = paths(3)
    states = [following(TIMES, path, 0.1 * (at + 1)) for at, path in enumerate(own)]
    action = sampled(TIMES, [own[2], own[0]], names=["motor_2", "motor_0"])
    state = sampled(TIMES, states, names=["motor_0", "motor_1", "motor_2"])
    (found,) = joint_latencies(hf.Hyperframe({"action": action, "state": state}))
    assert seconds_of(found) == pytest.approx({"motor_2": 0.3, "motor_0": 0.1}, abs=0.002)


def test_channels_that_do_not_match_are_refused():
    frame = hf.Hyperframe({"a": sampled(TIMES, paths(3)), "b": sampled(TIMES, paths(2))})
    with pytest.raises(hf.HyperframeError, match="neither by name nor by number"):
        joint_latency(frame, "a", "b")


def messages(topic, kind, channel, fields):
    return [
        Sent(topic, kind, START + ns, {"header": header(START + ns), **fields(row.tolist())})
        for ns, row in zip(channel.timestamps_ns.tolist(), channel.to_numpy(), strict=True)
    ]


def test_ros_commands_in_another_order_than_the_joint_states(tmp_path):
    wrist, elbow, other = paths(3)
    commands = sampled(TIMES, [wrist, elbow], 40)
    states = [following(TIMES, elbow, 0.08), other, following(TIMES, wrist, 0.25)]
    sent = [
        *messages("/joint_states", "sensor_msgs/JointState", sampled(TIMES, states, 50, 0.007),
                  lambda row: {"name": ["elbow", "head", "wrist"], "position": row}),
        *messages("/joint_commands", "sensor_msgs/JointState", commands,
                  lambda row: {"name": ["wrist", "elbow"], "position": row}),
        *messages("/arm/joint_trajectory", "trajectory_msgs/JointTrajectory", commands,
                  lambda row: {"joint_names": ["wrist", "elbow"], "points": [{"positions": row}]}),
        *messages("/arm/plan", "trajectory_msgs/JointTrajectory", commands[::40],
                  lambda row: {"joint_names": ["wrist", "elbow"],
                               "points": [{"positions": row}] * 2}),
        *messages("/arm/commands", "std_msgs/Float64MultiArray", commands,
                  lambda row: {"data": row}),
    ]  # fmt: skip
    found = joint_latencies(hf.load(write_mcap(tmp_path / "arm.mcap", sent)))
    commanded = {latency.command for latency in found}
    assert commanded == {"/joint_commands", "/arm/joint_trajectory", "/arm/commands"}
    expected = {"wrist.position": 0.25, "elbow.position": 0.08}
    for latency in found:
        assert seconds_of(latency) == pytest.approx(expected, abs=0.003)


def test_a_twist_that_is_sent_only_when_it_changes_is_held():
    orders, speeds = np.array([0.5, 2.1, 5.3, 6.4, 9.0]), np.array([0, 0.3, 0.1, 0.4, 0])
    held = speeds[np.maximum(np.searchsorted(orders, TIMES, "right") - 1, 0)]
    state = following(TIMES, held, 0.15, lag=0.1)
    odometry = sampled(TIMES, [TIMES, state], 50, names=["position.x", "linear_velocity.x"])
    twist = hf.Channel(speeds[:, None], orders, columns=["linear.x"])
    (found,) = joint_latencies(hf.Hyperframe({"/cmd_vel": twist, "/odom": odometry}))
    assert seconds_of(found) == pytest.approx({"linear_velocity.x": 0.25}, abs=0.01)


class CountedRows:
    def __init__(self, values):
        self.values, self.shape, self.dtype, self.read = values, values.shape, values.dtype, 0

    def __len__(self):
        return len(self.values)

    def __getitem__(self, rows):
        self.read += self.values[rows].size // self.shape[1]
        return self.values[rows]


def test_a_long_recording_is_read_only_where_its_joints_move():
    times = np.arange(3600 * 50) / 50

    def joints(arm_delay, finger_delay):
        arm, finger = times - arm_delay, times - finger_delay
        brief = np.exp(-(((finger - 2345) / 6) ** 2)) * np.sin(finger + np.sin(1.7 * finger))
        return np.column_stack([np.sin(arm + 2 * np.sin(0.73 * arm)), brief.round(4)])

    channels = {"action": CountedRows(joints(0, 0)), "state": CountedRows(joints(0.1, 0.3))}
    frame = hf.Hyperframe({name: hf.Channel(data, times) for name, data in channels.items()})
    reports = []
    (found,) = joint_latencies(frame, lambda done, total: reports.append(done / total))
    assert seconds_of(found) == pytest.approx({"joint 0": 0.1, "joint 1": 0.3}, abs=0.003)
    assert all(0 < data.read < len(times) / 8 for data in channels.values())
    assert reports == sorted(reports)
    assert reports[-1] == 1

    def cancel(done, total):
        raise CancelledError

    with pytest.raises(CancelledError):
        joint_latencies(frame, cancel)


def test_push_t_has_the_latency_of_its_controller(real):
    # Its gains of 100 and 20 make a lag of 0.2 s, or two steps. Holding an action adds half a step.
    (found,) = joint_latencies(hf.load(real / "arrays" / "zarr2-pusht-lowdim", episode=0))
    assert [joint.seconds for joint in found.joints] == pytest.approx([2.5, 2.5], abs=0.1)

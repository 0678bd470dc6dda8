"""An end is idle only while nothing moves, however slowly, and noise is not movement."""

import numpy as np
import pytest
import zarr

import hfcore as hf
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording
from hfcore.sync.checks.idle import idle_ends, idle_stretches, still_stretches

TIMES = np.arange(300) / 30


def ramp(start, stop, times=TIMES):
    return np.clip((times - start) / (stop - start), 0, 1)


def arm(times=TIMES, noise=3e-4):
    """Four joints that work from 2 s to 7 s, and one that is not in use."""
    path = ramp(2, 4, times) - 0.7 * ramp(5, 7, times)
    jitter = np.random.default_rng(0).normal(0, noise, (len(times), 5))
    return path[:, None] * [1, -0.5, 0.8, 0.3, 0] + [0.2, 1, -1, 0.5, 0.4] + jitter


def cuts(threshold=None, times=TIMES, **tables):
    frame = hf.Hyperframe({name: hf.Channel(table, times) for name, table in tables.items()})
    ends = idle_ends(frame, threshold)
    return ends.start_seconds, ends.end_seconds


def about(start, end):
    return pytest.approx((start, end), abs=0.3)


@pytest.mark.parametrize(("rate", "noise"), [(10, 0), (30, 2e-3), (500, 1e-3)])
def test_still_ends_are_found_under_noise_and_encoder_steps(rate, noise):
    times = np.arange(10 * rate) / rate
    counts = np.round(arm(times, noise) * 650) / 650
    assert cuts(times=times, state=counts) == about(2, 3)


def test_the_cuts_leave_every_sample_of_a_clean_movement():
    ends = idle_ends(hf.Hyperframe({"state": hf.Channel(arm(noise=0), TIMES)}))
    assert 1.8e9 < ends.start[1] <= 2e9
    assert 7e9 < ends.end[0] < 7.2e9


@pytest.mark.parametrize("noise", [0, 3e-4])
def test_a_slow_push_smaller_than_the_threshold_is_not_idle(noise):
    state = arm(noise=noise)
    state[:, 0] += 0.012 * ramp(8, 10)
    assert cuts(state=state) == about(2, 0)
    assert cuts(0.2, state=state) == about(2, 3)


def test_a_tremor_is_idle_up_to_the_threshold():
    state = arm()
    state[:, 0] += 0.015 * np.sin(2 * np.pi * 4 * TIMES) * (TIMES < 2)
    assert cuts(state=state) == about(0, 3)
    assert cuts(0.05, state=state) == about(2, 3)


def test_small_jumps_add_up():
    state = arm(noise=0)
    state[:, 0] += 0.015 * (TIMES > 8.8)
    assert cuts(state=state) == about(2, 3)
    state[:, 0] += 0.015 * (TIMES > 9.2)
    assert 0.7 < cuts(state=state)[1] <= 1.2


@pytest.mark.parametrize("gripper", [0.04 * ramp(8, 9), 1.0 * (TIMES > 9)], ids=["m", "switch"])
def test_a_column_in_a_smaller_unit_counts(gripper):
    assert cuts(state=np.column_stack([200 * arm(), gripper])) == about(2, 1)


def test_any_signal_counts_whatever_its_name_or_shape():
    keypoints = np.ones((300, 4, 2)) * ramp(6, 9)[:, None, None]
    frame = hf.Hyperframe({"state": hf.Channel(arm(), TIMES), "b": hf.Channel(keypoints, TIMES)})
    ends = idle_ends(frame)
    assert (ends.start_seconds, ends.end_seconds) == about(2, 1)
    assert (ends.first_to_move, ends.last_to_move) == ("state", "b")


def test_clocks_rewards_and_a_wrapping_angle_are_not_movement():
    heading = (np.random.default_rng(1).normal(0, 0.01, 300) + 40 * ramp(3, 4) * (TIMES < 5)) % 360
    others = {"reward": TIMES**2, "done": TIMES > 9.9, "a": np.arange(300), "b": TIMES + 5}
    assert cuts(state=arm(), c=heading, **others) == about(2, 3)


def test_a_steady_speed_is_movement_and_a_gyro_bias_is_not():
    speed = hf.Channel(np.outer(ramp(2, 3), [1.5, 0, 0]), TIMES, columns=["vx", "vy", "vz"])
    gyro = hf.Channel(np.full((300, 3), 0.05), TIMES, columns=["gyro_x", "gyro_y", "gyro_z"])
    ends = idle_ends(hf.Hyperframe({"odom": speed, "imu": gyro}))
    assert (ends.start_seconds, ends.end_seconds) == about(2, 0)


def test_a_few_commands_are_not_noise_and_a_wandering_gps_is():
    keys = hf.Channel(np.array([0, 0, 1, 0, 1, 0, 1, 0]) * 0.3, np.arange(8.0) + 1.5)
    altitude = 40 + 2 * np.sin(TIMES)
    fix = np.column_stack([np.full(300, 48.1), np.full(300, 11.5), altitude])
    gps = hf.Channel(fix, TIMES, columns=["latitude", "longitude", "altitude"])
    ends = idle_ends(hf.Hyperframe({"state": hf.Channel(arm(), TIMES), "cmd": keys, "gps": gps}))
    assert (ends.start_seconds, ends.end_seconds) == about(2, 1.5)


def test_settling_into_a_held_command_is_idle_but_a_commanded_move_is_not():
    settling = arm() + 0.3 * (1 - ramp(0, 0.35))[:, None]
    assert cuts(state=settling, action=arm(noise=0)) == about(2, 3)
    assert cuts(state=settling, action=settling) == about(0, 3)


def test_what_no_signal_saw_is_not_idle():
    state = arm()
    state[250:] = np.nan
    state[20:23] = np.nan
    assert cuts(state=state) == about(2, 0)


def test_a_recording_that_never_moves_is_not_trimmed():
    ends = idle_ends(hf.Hyperframe({"state": hf.Channel(arm()[:50], TIMES[:50])}))
    assert ends.never_moves
    assert not ends
    assert not idle_ends(hf.Hyperframe()).never_moves


def camera(positions):
    """A small square on a noisy scene whose exposure changes."""
    random = np.random.default_rng(0)
    images = np.empty((len(positions), 48, 64, 3))
    images[:] = random.uniform(60, 120, (48, 64, 3))
    for image, x in zip(images, positions, strict=True):
        cover = np.clip(np.minimum(np.arange(64) + 1 - x, x + 4 - np.arange(64)), 0, 1)[:, None]
        image[20:24] += cover * (220 - image[20:24])
    images *= 1 + 0.05 * np.sin(TIMES[::2, None, None, None])
    return hf.Channel((images + random.normal(0, 1, images.shape)).astype(np.uint8), TIMES[::2])


def test_a_slow_movement_of_the_image_is_not_idle():
    creeping = camera(10 + 20 * ramp(3, 4, TIMES[::2]) + ramp(6, 9, TIMES[::2]))
    alone = idle_ends(hf.Hyperframe({"camera": creeping}))
    assert (alone.start_seconds, alone.end_seconds) == about(3, 1)
    frame = hf.Hyperframe({"camera": creeping, "state": hf.Channel(arm(), TIMES)})
    ends = idle_ends(frame)
    assert (ends.start_seconds, ends.end_seconds) == about(2, 1)
    assert idle_stretches(frame, "1.5s")[-1][0] < 7.3e9
    assert np.ravel(still_stretches(frame, "1.5s")) / 1e9 == about(0, 2)


@pytest.mark.parametrize("threshold", [-0.1, 2, float("nan"), "2%"])
def test_a_threshold_is_a_share(threshold):
    with pytest.raises(hf.HyperframeError, match="share of a signal's range"):
        cuts(threshold, state=arm())


def test_no_push_t_ending_is_cut_while_the_block_moves(real):
    """Some episodes are also given a still last second, so that there is something to cut."""
    path = real / "arrays/zarr2-pusht-lowdim/pusht_cchi_v7_replay.zarr"
    store = zarr.open(path, mode="r")
    stops = store["meta/episode_ends"][:]
    arrays = {name: np.split(array[:], stops[:-1]) for name, array in store["data"].arrays()}
    recording = Recording(path, Options(rate=10))

    def block_rests(state, seconds):
        block = state[-round(10 * seconds) - 1 :, 2:]
        return (block == block[0]).all()

    for number, state in enumerate(arrays["state"]):
        assert block_rests(state, idle_ends(recording.load(number)).end_seconds)
    for number in range(0, len(stops), 8):
        held = {
            name: np.concatenate([a[number], a[number][[-1] * 10]]) for name, a in arrays.items()
        }
        _, seconds = cuts(times=np.arange(len(held["state"])) / 10, **held)
        assert block_rests(held["state"], seconds)
        assert seconds == pytest.approx(1)


def test_the_still_ends_of_a_real_arm_are_found(real):
    """In the first two episodes the follower snaps to its leader, and then waits."""
    recording = Recording(real / "datasets/lerobot3-so101-novideo", Options())
    found = [idle_ends(recording.load(name)) for name in recording.episodes]
    expected = [about(1.1, 1.5), about(1.5, 0), about(4.4, 3), about(2.9, 2.1)]
    assert [(ends.start_seconds, ends.end_seconds) for ends in found] == expected


def test_an_imus_drifting_orientation_is_not_movement():
    turning = 0.5 * np.sin(np.pi * ramp(2, 7))
    yaw = np.cumsum(turning + 0.015) / 30
    values = np.zeros((len(TIMES), 10))
    values[:, [2, 8, 9]] = np.column_stack([turning + 0.015, np.sin(yaw / 2), np.cos(yaw / 2)])
    groups = {"gyro": [0, 1, 2], "accel": [3, 4, 5], "orientation": [6, 7, 8, 9]}
    ends = idle_ends(hf.Hyperframe({"imu": hf.Channel(values, TIMES, groups=groups)}))
    assert (ends.start_seconds, ends.end_seconds) == about(2, 3)

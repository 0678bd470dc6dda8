"""Tracking cuboids through ray-cast scenes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.ray_casting import ONE_BEAM, box, car, person, recording, seen_from

import hfcore as hf
from hfcore.errors import CancelledError
from hfcore.geometry.cuboid import interpolate, iou
from hfcore.motion.ego_motion import EgoMotion
from hfcore.tracking.cuboid.tracker import TRACKER


def driving(time):
    return 6 * time, 0.3 * time**2, 0.1 * time


def standing(time):
    return 0, 0, 0


def turning(time):
    return car(12 + 8 * np.sin(0.7 * time), 4 - 8 * np.cos(0.7 * time), 0.7 * time)


class Trial:
    """A recording, in which the first thing of the scene is tracked."""

    def __init__(self, scene, scans=15, rig=standing, times=None, unreadable=(), **lidar):
        self.times = np.arange(scans) / 10 if times is None else times
        self.frame = recording(scene, self.times, rig, **lidar)
        height = lidar.get("height", 1.7)
        self.true = np.array([seen_from(scene(t)[0], rig(t), height) for t in self.times])
        self._unreadable = unreadable

    def _call(self, function, *arguments, advance=lambda: None):
        with TRACKER.reader(self.frame, "lidar") as read:
            times_ns = self.frame.channels["lidar"].timestamps_ns
            return function(
                lambda row: None if row in self._unreadable else read(row),
                times_ns,
                *arguments,
                advance,
            )

    def onward(self, start=None, tracker=TRACKER, **more):
        start = self.true[0] if start is None else start
        return self._call(tracker.onward, 0, start, len(self.times), **more)

    def between(self, last=None, tracker=TRACKER):
        last = self.true[-1] if last is None else last
        return self._call(tracker.between, 0, self.true[0], len(self.times) - 1, last)

    def overlaps(self, found):
        """For each scan after the first. A lost scan scores 0."""
        scores = np.zeros(len(self.times))
        scores[found.rows] = list(map(iou, found.geometry, self.true[found.rows]))
        return scores[1:]


ROW = [car(x, -4) for x in (9, 14, 19, 24)]
MOVING = {
    "turning": lambda t: [turning(t)],
    "oncoming past parked cars": lambda t: [car(42 - 22 * t, 2.5, np.pi), *ROW],
    "in a convoy": lambda t: [car(x + 14 * t, 3.5) for x in (12, 6, 18)],
    "crossing": lambda t: [car(20, 8 - 11 * t, -np.pi / 2), box(22, 0, 0.3, 40, 3)],
    "a bus alongside": lambda t: [box(8 + 9 * t, 5, 11, 2.5, 3)],
    "braking": lambda t: [car(12 + 12 * t - 3.5 * t**2, 0)],
    "in a group": lambda t: [person(14 + t, 3 + y - 1.2 * t) for y in (0, 0.8, -0.8)],
}


@pytest.mark.parametrize("name", MOVING)
def test_a_moving_object_is_followed_from_a_moving_lidar(name):
    trial = Trial(MOVING[name], 13, driving)
    assert trial.overlaps(trial.onward()).min() > 0.75


def test_size_roll_and_pitch_are_kept_and_a_rough_cuboid_keeps_its_offset():
    trial = Trial(lambda t: [turning(t)])
    rough = trial.true[0] + (0.3, 0.15, -0.1, 0.3, -0.1, 0.1, 0.08, 0.01, -0.02)
    found = trial.onward(rough)
    assert (found.geometry[:, [3, 4, 5, 7, 8]] == rough[[3, 4, 5, 7, 8]]).all()
    assert trial.overlaps(found).min() > iou(rough, trial.true[0]) - 0.08


def test_height_follows_a_slope():
    trial = Trial(lambda t: [car(9 + 8 * t, 3, bottom=0.05 * (9 + 8 * t))], slope=(0.05, 0))
    assert_allclose(trial.onward().geometry[:, 2], trial.true[1:, 2], atol=0.08)


def test_a_still_object_stays_exactly_still():
    trial = Trial(lambda t: [ROW[2], ROW[1], ROW[3]], rig=driving)
    assert_allclose(trial.onward().geometry, trial.true[1:], atol=1e-3)


def test_uneven_timestamps_and_unreadable_scans():
    times = np.array([0, 0.1, 0.2, 0.3, 0.9, 1.0, 1.1, 1.2, 1.3, 1.8])
    trial = Trial(lambda t: [car(8 + 10 * t, 4)], times=times, unreadable={6, 7})
    found = trial.onward()
    assert found.rows[~found.tracked].tolist() == [6, 7]
    assert trial.overlaps(found).min() > 0.85


def test_without_ego_motion_it_tracks_in_the_frame_of_the_lidar(monkeypatch):
    monkeypatch.setattr(EgoMotion, "between", lambda *rows: None)
    trial = Trial(lambda t: [car(20, 4), car(25.5, 4)], rig=driving)
    assert trial.overlaps(trial.onward()).min() > 0.8
    assert len(trial.onward(tracker=TRACKER.when_parked).rows) == 0


def test_a_2d_laser_scan():
    trial = Trial(lambda t: [turning(t), box(26, 0, 0.2, 40, 2)], beams=ONE_BEAM, height=0.6)
    assert trial.overlaps(trial.onward()).min() > 0.75


def test_an_occlusion_is_bridged_and_is_the_first_thing_to_check():
    trial = Trial(lambda t: [car(16, 9 - 9 * t, -np.pi / 2), box(8, 0, 0.3, 4.5, 3)], 21)
    found = trial.onward()
    hidden = found.rows[~found.tracked]
    assert 3 <= len(hidden) <= 8 and trial.overlaps(found).min() > 0.75
    assert found.rows[found.uncertainty.argmax()] in hidden[1:-1]


@pytest.mark.parametrize("tracker", [TRACKER, TRACKER.when_parked], ids=["free", "parked"])
@pytest.mark.parametrize("last", [0, 4])
def test_it_stops_when_the_object_vanishes_among_others(tracker, last):
    def scene(time):
        gone = car(14, -4, bottom=0 if time < last / 10 + 0.05 else -10)
        return [gone, ROW[0], *ROW[2:], box(15, -5.5, 30, 0.3, 2)]

    found = Trial(scene, 14, lambda t: (t, 0, 0)).onward(tracker=tracker)
    assert found.rows.tolist() == list(range(1, last + 1))


def test_a_person_who_is_lost_is_not_found_again_in_a_fence():
    def scene(time):
        walker = box(20, -1.5 * time, 0.5, 0.5, 1.7, bottom=0 if time < 0.35 else -10)
        # The fence is behind a van at first, so it is new when the van has left.
        return [walker, box(20, -4, 0.1, 4, 3), box(12, -3 - 40 * (time > 0.95), 2, 4, 3)]

    assert Trial(scene, 22).onward().rows.tolist() == [1, 2, 3]


def test_it_stops_at_the_end_of_the_lidars_range():
    trial = Trial(lambda t: [car(40 + 15 * t, 2)])
    assert trial.onward().rows[-1] in (7, 8)


def test_a_parked_track_stays_behind_when_the_object_drives_off():
    trial = Trial(lambda t: [car(10 + 2 * t**2, 4)], 20)
    found = trial.onward(tracker=TRACKER.when_parked)
    assert 2 <= len(found.rows) <= 11
    assert_allclose(found.geometry, [trial.true[0]] * len(found.rows), atol=1e-6)


def test_an_empty_cuboid_is_not_tracked():
    trial = Trial(lambda t: [car(10, 4)], 4)
    assert len(trial.onward(seen_from(car(10, -4))).rows) == 0


def test_between_keyframes_it_beats_interpolation_and_ends_on_both():
    trial = Trial(lambda t: [turning(t)], 21)
    last = trial.true[-1] + (0.2, 0.2, 0, 0.4, 0, 0, 0, 0, 0)
    found = trial.between(last)
    share = np.arange(1, 20) / 20
    straight = interpolate(np.tile(trial.true[0], (19, 1)), np.tile(last, (19, 1)), share)
    assert trial.overlaps(found)[:-1].min() > 0.75 > iou(straight[9], trial.true[10])
    assert_allclose(found.geometry[:, 3:6], straight[:, 3:6])
    offsets = (found.geometry - trial.true[1:-1])[[0, -1], :2]
    assert_allclose(offsets, [(0, 0), (0.2, 0.2)], atol=0.06)


def test_between_keyframes_a_long_gap_is_interpolated():
    def scene(time):
        return [car(10 + 2 * time, 4, bottom=-10 if 0.9 < time < 4.1 else 0)]

    found = Trial(scene, times=np.arange(21) / 4).between()
    assert found.rows[~found.tracked].tolist() == list(range(4, 17))
    assert found.rows[found.uncertainty.argmax()] == 10


def test_it_can_be_cancelled():
    def cancel():
        raise CancelledError

    with pytest.raises(CancelledError):
        Trial(lambda t: [car(10, 4)], 3).onward(advance=cancel)


def test_fill_track_goes_both_ways(tmp_path):
    trial = Trial(lambda t: [turning(t)], 11, driving)
    hf.save(trial.frame, tmp_path / "drive.hframe")
    with hf.edit(tmp_path / "drive.hframe") as editor:
        track = editor.add_track("lidar", "car")
        editor.set_cuboid(track, 5, trial.true[5])
        assert editor.fill_track(track, forward=True, backward=True).tracked == 10
        for records, true in zip(editor.frame.channels["lidar/cuboids"], trial.true, strict=True):
            assert iou(np.array([*records[0].tolist()[:7], 0, 0]), true) > 0.85

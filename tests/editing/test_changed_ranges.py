"""Ranges, clocks and decisions about episodes, after their source has changed."""

import h5py
import numpy as np
import pytest
from support.numbered_images import about_edits, image_folder, number_of, write_image
from support.small_recordings import START_NS, STEP_NS, at, demos, labels

import hfcore as hf


@pytest.fixture
def rig(tmp_path):
    """A camera from 2 s to 4 s, whose files are named by time, and an IMU from 0 s to 6 s."""
    for row in range(20, 40):
        write_image(tmp_path / f"run/cam/{START_NS + row * STEP_NS}.png", row)
    rows = "".join(f"{START_NS + n * STEP_NS // 10},{np.sin(n)}\n" for n in range(600))
    (tmp_path / "run/imu.csv").write_text("timestamp_ns,x\n" + rows)
    return tmp_path / "run"


def test_ranges_keep_their_times_when_their_images_come_and_go(rig):
    with hf.edit(rig) as editor:
        for start, stop in [(5, 10), (15, 21.5), (30, 31), (35, 55), (25, None)]:
            editor.add_label(at(start), stop and at(stop), f"from {start}")
        editor.save()
        before = labels(editor.frame)
    for row in (20, 22, 25, 30, 39):
        (rig / f"cam/{START_NS + row * STEP_NS}.png").unlink()
    with hf.edit(rig) as editor:
        assert labels(editor.frame) == before and about_edits(editor.frame) == {}
        editor.save()
    for row in (*range(21), 22, 25, 30, *range(39, 60)):
        write_image(rig / f"cam/{START_NS + row * STEP_NS}.png", row)
    assert labels(hf.load(rig)) == before


def excluded(cam):
    channel = hf.load(cam).channels["cam"]
    return [number_of(channel[row]) for row in np.flatnonzero(~channel.valid)]


@pytest.mark.parametrize("away", [3, 7])
def test_a_range_without_timestamps_gets_its_end_back(tmp_path, away):
    cam = image_folder(tmp_path / "cam")
    with hf.edit(cam) as editor:
        editor.exclude(3, 7)
        editor.save()
    (cam / f"frame_000{away}.png").unlink()
    with hf.edit(cam) as editor:
        assert about_edits(editor.frame) == {}
        editor.save()
    assert excluded(cam) == [number for number in (3, 4, 5, 6) if number != away]
    write_image(cam / f"frame_000{away}.png", away)
    assert excluded(cam) == [3, 4, 5, 6] and not hf.load(cam).context.edits.aside


def test_ranges_over_replaced_images_are_set_aside_or_in_doubt(tmp_path):
    cam = image_folder(tmp_path / "cam", range(30))
    with hf.edit(cam) as editor:
        editor.add_label(10, 20, "inside"), editor.add_label(2, 28, "around")
        editor.mark_reviewed("cam", 2, 28)
        editor.save()
    for row in range(8, 26):
        write_image(cam / f"frame_{row:04}.png", 100 + row)
    frame = hf.load(cam)
    assert [text for *_, text in labels(frame)] == ["around"]
    assert frame.metadata["hfviewer"]["reviewed"] == []
    assert sorted(about_edits(frame)) == ["edits_doubted", "edits_set_aside"]


def test_rows_without_timestamps_are_followed_through_scattered_deletions(tmp_path):
    path, values = tmp_path / "imu.csv", np.random.default_rng(0).random(2000).round(8)
    np.savetxt(path, values, header="v", comments="")
    with hf.edit(path, rate=1) as editor:
        for start in range(0, 2000, 20):
            editor.add_label(start, start + 5, str(start))
        editor.save()
    np.savetxt(path, np.delete(values, range(10, 2000, 20)), header="v", comments="")
    frame = hf.load(path)
    firsts = {int(text): frame.channels["imu"][a // 10**9].item() for a, _, text in labels(frame)}
    assert firsts == {start: values[start] for start in range(0, 2000, 20)}


def test_a_deleted_cameras_clock_does_not_go_to_one_that_begins_alike(tmp_path):
    with h5py.File(path := tmp_path / "rig.h5", "w") as file:
        file["time"] = np.arange(20) / 10
        for name, step in (("left", 1), ("right", 2)):
            file[name] = np.broadcast_to(
                np.arange(20, dtype="u1")[:, None, None, None] * step, (20, 32, 32, 3)
            )
    with hf.edit(path) as editor:
        editor.set_clock("left", "250ms")
        editor.save()
    del editor
    with h5py.File(path, "r+") as file:
        del file["left"]
    assert hf.load(path).channels["right"].timestamps_ns[0] == 0


def test_a_renumbered_or_missing_episode_is_reported_by_exports(tmp_path):
    path = demos(tmp_path, lengths=(8, 8, 8))
    with h5py.File(path, "r+") as file:
        for number in range(3):
            file[f"data/demo_{number}/obs/image"][1:] = 50 * number + 9
    for name in ("demo_1", "demo_2"):
        with hf.edit(path, episode=name) as editor:
            editor.set_kept(False)
            editor.save()
    del editor
    with h5py.File(path, "r+") as file:
        del file["data/demo_1"]
        file.move("data/demo_2", "data/demo_1")
    notes = " ".join(hf.export(path, tmp_path / "out").notes)
    assert "demo_1: obs/image has changed" in notes and notes.count("edits of demo_2 are kept") == 1


def test_a_recovered_label_on_other_values_is_in_doubt(tmp_path):
    path = tmp_path / "imu.csv"
    path.write_text("time,v\n" + "".join(f"{n / 10},{n}\n" for n in range(50)))
    with pytest.raises(ZeroDivisionError), hf.edit(path) as editor:
        editor.add_label(1, 2, "step")
        raise ZeroDivisionError
    path.write_text("time,v\n" + "".join(f"{n / 10},{n + 0.5}\n" for n in range(50)))
    with hf.edit(path) as editor:
        editor.recover()
        assert len(labels(editor.frame)) == 1 and list(about_edits(editor.frame)) == [
            "edits_doubted"
        ]

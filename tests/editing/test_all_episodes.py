"""Correcting a clock in every episode of a dataset."""

import h5py
import numpy as np
import pytest

import hfcore as hf
from hfcore.editing.clocks import correct_all_episodes, plan_all_episodes
from hfcore.editing.workspace import Workspace
from hfcore.errors import CancelledError
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording
from hfcore.timing.clocks import Correction

MS = 10**6
CORRECTIONS = {"force": Correction(-40 * MS, 1000), "state": Correction(5 * MS)}


@pytest.fixture
def workspace(tmp_path):
    """Three episodes of 10 s that start an hour apart. The second has no `force`."""
    (tmp_path / "runs").mkdir()
    for number in range(3):
        with h5py.File(tmp_path / "runs" / f"episode_{number}.hdf5", "w") as file:
            file["timestamp"] = 1.7e9 + 3600 * number + np.arange(41) / 4
            file["action"] = file["state"] = np.zeros((41, 2))
            if number != 1:
                file["force"] = np.zeros((41, 2))
    opened = Workspace(Recording(tmp_path / "runs", Options()))
    yield opened
    opened.close()


def shifts_ms(frame, name):
    channel = frame.channels[name]
    return ((channel.timestamps_ns - channel.raw_timestamps_ns)[[0, -1]] / MS).tolist()


def test_each_episode_gets_one_unsaved_step_and_counts_drift_from_its_start(workspace, tmp_path):
    first, second, third = workspace.episodes
    done = correct_all_episodes(workspace, CORRECTIONS)
    assert done.sentence == f"Corrected force, state in 3 episodes. force is not in {second}."
    assert [editor.unsaved for editor in done.editors] == [1, 1, 1]
    assert shifts_ms(hf.load(tmp_path / "runs", episode=third), "force") == [0, 0]

    workspace.editor(first).undo()
    workspace.write(workspace.snapshots(workspace.editor(third)), None, "raise")
    saved = [hf.load(tmp_path / "runs", episode=name) for name in workspace.episodes]
    assert [shifts_ms(frame, "state") for frame in saved] == [[0, 0], [5, 5], [5, 5]]
    assert shifts_ms(saved[2], "force") == [-40, -30]
    assert shifts_ms(saved[2], "action") == [0, 0]


def test_applying_twice_changes_nothing(workspace):
    correct_all_episodes(workspace, CORRECTIONS)
    correct_all_episodes(workspace, CORRECTIONS)
    assert workspace.unsaved == 3


def test_planning_and_cancelling_change_nothing(workspace):
    def cancel(done, total):
        if done == 2:
            raise CancelledError

    with pytest.raises(CancelledError):
        correct_all_episodes(workspace, CORRECTIONS, cancel)
    plan = plan_all_episodes(workspace, {"force": Correction(MS)})
    assert workspace.unsaved == 0
    plan.apply()
    assert workspace.unsaved == 2


def test_an_episode_that_does_not_open_is_named(workspace, tmp_path):
    (tmp_path / "runs" / "episode_2.hdf5").write_bytes(b"damaged")
    done = correct_all_episodes(workspace, {"state": Correction(MS)})
    assert (
        done.sentence == f"Corrected state in 2 episodes. Could not open {workspace.episodes[2]}."
    )


def test_a_recording_without_episodes_counts_as_one():
    frame = hf.Hyperframe({"state": hf.Channel(np.zeros(5), sample_rate=10)})
    workspace, editor = Workspace.of(frame)
    correct_all_episodes(workspace, CORRECTIONS)
    assert shifts_ms(editor.frame, "state") == [5, 5]

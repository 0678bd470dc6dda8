"""Range labels in training datasets."""

import pytest
from support.small_recordings import at, drive

import hfcore as hf
from hfcore.editing.workspace import Workspace


@pytest.fixture
def frame():
    editor = Workspace.of(drive())[1]
    editor.add_label(at(3), at(12), "turn"), editor.add_label(at(11), None, "bump")
    return editor.frame


def test_windows_hold_the_labels_that_overlap_them(frame):
    windows = hf.WindowDataset([frame, drive()], "0.5s", channels=["imu", "labels"])
    found = [item["labels"]["label"].tolist() for item in windows]
    assert found == [["turn"], ["turn"], ["turn", "bump"], []] + [[]] * 4
    assert (
        windows[2]["labels"].tolist()
        == frame.window("0.5s")[2].channels["labels"].to_numpy().tolist()
    )
    assert hf.collate(list(windows), pad=True)["labels/mask"].sum() == 4


def test_windows_say_that_they_hold_no_labels_unless_named(frame):
    with pytest.warns(UserWarning, match="do not hold labels"):
        assert hf.WindowDataset(frame, "0.5s")[0].keys() == {"camera", "imu"}


def test_clips_hold_the_labels_of_each_frame(frame):
    clip = hf.ClipDataset(frame, 3, stride=9, step=2)[1]
    assert [found["label"].tolist() for found in clip["labels"]] == [["turn"], ["turn", "bump"], []]

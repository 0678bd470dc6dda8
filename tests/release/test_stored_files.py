"""What users stored with a release opens whole.

The release itself wrote the files in `v1`, and `expected.json` is what it read from them. They are
never written again: a new version of a format gets a folder of its own.
"""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
from release.contents import contents

import hfcore as hf
import hfviewer

V1 = Path(__file__).parent / "v1"
EXPECTED = json.loads((V1 / "expected.json").read_bytes())


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(V1, tmp_path / "v1")
    shutil.unpack_archive(V1 / "edited.zarr.zip", tmp_path / "v1/edited.zarr")
    return tmp_path / "v1"


@pytest.fixture
def state_folder():
    folder = Path(os.environ["HFVIEWER_HOME"], "state")
    (folder / "journals").mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("edited.hframe", "edited"),
        ("edited.h5", "edited"),
        ("edited.zarr", "edited"),
        ("theirs.npz", "sidecar"),
    ],
)
def test_a_recording_opens_with_its_edits_and_keeps_them_through_a_save(stored, name, expected):
    assert contents(hf.load(stored / name)) == EXPECTED[expected]
    with hf.edit(stored / name) as editor:
        editor.set_metadata("new", 1)
        editor.save()
    again = contents(hf.load(stored / name))
    assert again["metadata"].pop("new") == 1
    assert again == EXPECTED[expected]


def test_track_attributes_are_kept(stored):
    hf.export(stored / "theirs.npz", stored / "coco", format="coco", missing="keep")
    annotations = json.loads((stored / "coco/annotations.json").read_bytes())["annotations"]
    assert annotations[0]["attributes"]["colour"] == {"name": "rot", "ral": 3020}


def test_a_recording_without_time_is_still_known_to_have_none(stored):
    done = hf.export(stored / "untimed.hframe", stored / "out", format="lerobot", task="a")
    assert any("has no time" in note for note in done.notes)


def test_a_journal_is_recovered(stored, state_folder):
    path = (stored / "edited.hframe").resolve()
    name = hashlib.blake2b(ascii((path, None)).encode(), digest_size=12).hexdigest()
    shutil.copy(V1 / "journal.jsonl", state_folder / f"journals/{name}-0a1b2c3d.jsonl")
    with hf.edit(path) as editor:
        assert editor.recoverable == 7
        editor.recover()
        assert contents(editor.frame) == EXPECTED["journal"]


def test_a_recipe_gives_the_same_export(stored):
    hf.export(stored / "edited.hframe", stored / "out.hframe", recipe=stored / "recipe.json")
    found = contents(hf.load(stored / "out.hframe"))
    del found["metadata"]["export"]
    assert found == EXPECTED["recipe"]


def test_settings_bring_back_the_theme_the_keys_and_the_layout(stored, state_folder, qtbot):
    shutil.copy(V1 / "settings.json", state_folder)
    viewer = hfviewer.show(stored / "edited.hframe", block=False)
    try:
        viewer.wait_idle()
        window, panels = viewer._window, viewer._window.area.panels
        assert window.actions_by_name["light"].isChecked()
        assert window.actions_by_name["play"].shortcut().toString() == "P"
        assert ["drive.mcap"] in window.session.preferences.get("recent")
        assert set(panels) == {"camera", "imu", "log"}
        assert window.area.tabifiedDockWidgets(panels["imu"]) == [panels["log"]]
    finally:
        viewer.close()

"""Tiers as edits, and in exports, imports and datasets."""

import json
import pickle

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import zarr
from support.small_recordings import STORES, store

import hfcore as hf
from hfcore.editing.classes import add_classes, read_classes, write_classes
from hfcore.model.labels import tiers_of

LABELS = [
    (0, 4, "walk", "gait"),
    (1, 2.5, "grass", "=surface"),
    (4, 6, "run", "gait"),
    (5, 5.25, "walk", ""),
]


def recording(folder, name="run.hframe"):
    times = np.arange(81) / 10
    hf.save(hf.Hyperframe({"actions": hf.Channel(np.ones((81, 2)), times)}), folder / name)
    return folder / name


@pytest.fixture
def editor(tmp_path):
    with hf.edit(recording(tmp_path)) as opened:
        for start, stop, label, tier in LABELS:
            opened.add_label(start, stop, label, tier=tier)
        yield opened


def classes(frame):
    return frame.channels["labels"].to_numpy()[["label", "tier"]].tolist()


def keys(editor):
    return {name: item.key for name, item in editor.history.edits.range_classes.items()}


@pytest.mark.parametrize("kind", STORES)
def test_records_gain_a_tier_only_once_one_is_used(tmp_path, kind):
    with hf.edit(path := store(tmp_path, kind)) as editor:
        editor.add_tier("unused")
        editor.add_label("+0s", "+1s", "plain")
        assert editor.frame.channels["labels"].dtype.names[-1] == "channel"
        editor.add_label("+1s", None, "step", tier="gait")
        editor.save()
    frame = hf.load(path)
    assert frame.channels["labels"].dtype.names[-2:] == ("channel", "tier")
    assert classes(frame) == [("plain", ""), ("step", "gait")]
    assert frame.metadata["hfviewer"]["tiers"] == ["unused", "gait"]


@pytest.mark.parametrize(("tier", "version"), [(None, 1), ("gait", 2)])
def test_only_a_file_with_tiers_needs_the_newer_version(tmp_path, tier, version):
    with hf.edit(recording(tmp_path)) as editor:
        editor.add_label(0, 1, "walk", tier=tier)
        hf.save(editor.frame, tmp_path / "copy.zarr")
    stored = zarr.open_array(next((tmp_path / "copy.zarr/edits").glob("*/document")))[:].tobytes()
    assert (json.loads(stored)["version"], b'"tier"' in stored) == (version, bool(tier))


def test_a_label_keeps_its_tier_through_other_edits(editor):
    editor.set_range(1, 0.5, 3)
    editor.attach_range(1, "actions")
    editor.set_clock("actions", "1s")
    assert classes(editor.frame.select_time(stop=1.7).compact()) == [("walk", "gait")]
    assert editor.frame.align().channels["labels"][6]["tier"].tolist() == ["gait"]


def test_moving_renaming_merging_and_removing(editor):
    before = classes(editor.frame)
    assert keys(editor) == {("gait", "walk"): 1, ("=surface", "grass"): 2, ("gait", "run"): 3}
    editor.set_range(4, tier="=surface")
    editor.set_range(3, tier="")
    editor.rename_class("walk", "stroll", tier="gait")
    assert tiers_of(editor.frame) == {
        "": ["run"], "gait": ["stroll", "run"], "=surface": ["grass", "walk"]
    }  # fmt: skip
    editor.remove_class("run", tier="gait")
    editor.rename_tier("=surface", "gait")
    assert keys(editor) == {("gait", "stroll"): 1, ("gait", "grass"): 2, ("gait", "walk"): 4}
    editor.remove_tier("gait")
    assert tiers_of(editor.frame) == {"": ["run"]}
    for _ in range(6):
        editor.undo()
    assert classes(editor.frame) == before


def test_refusals_change_nothing(editor):
    cut, before = editor.exclude(7, 8), editor.history.edits
    for command, message in [
        (lambda: editor.add_label(0, 1, "a", tier=" "), "non-empty text"),
        (lambda: editor.set_range(cut, tier="gait"), "not a label"),
        (lambda: editor.rename_tier("gate", "b"), "Choose from: gait"),
        (lambda: editor.remove_tier(""), "no tier"),
        (lambda: editor.remove_class("walk", tier="gait"), "in use"),
    ]:
        with pytest.raises(hf.HyperframeError, match=message):
            command()
    assert editor.history.edits is before


def test_two_editors_lose_no_label_and_share_no_key(editor, tmp_path):
    editor.save()
    with hf.edit(tmp_path / "run.hframe") as other:
        other.add_label(6, 7, "sun", tier="weather")
        other.remove_tier("=surface")
        other.save()
    editor.add_label(7, 8, "sand", tier="=surface")
    editor.save(conflict="merge")
    assert classes(hf.load(tmp_path / "run.hframe"))[-2:] == [
        ("sun", "weather"),
        ("sand", "=surface"),
    ]
    used = [key for key in keys(editor).values() if key]
    assert len(used) == len(set(used)) == 3


def test_recovered_after_a_crash(tmp_path):
    with pytest.raises(KeyError), hf.edit(path := recording(tmp_path)) as editor:
        editor.add_label(0, 1, "walk", tier="gait")
        raise KeyError
    with hf.edit(path) as editor:
        editor.recover()
        assert (classes(editor.frame), keys(editor)) == ([("walk", "gait")], {("gait", "walk"): 1})


def test_csv_and_class_lists_carry_tiers_to_another_recording(editor, tmp_path):
    editor.set_class("run", "#112233", 9, tier="gait")
    hf.export(editor.frame, tmp_path / "labels.csv")
    write_classes(tmp_path / "classes.json", editor.history.edits)
    with hf.edit(recording(tmp_path, "other.hframe")) as other:
        add_classes(other, read_classes(tmp_path / "classes.json"))
        assert other.history.edits.range_classes == editor.history.edits.range_classes
        assert other.import_labels(tmp_path / "labels.csv").ranges == 4
        assert list(other.frame.channels["labels"]) == list(editor.frame.channels["labels"])
        assert other.import_labels(tmp_path / "labels.csv").ranges == 0
        (tmp_path / "theirs.csv").write_text(
            "Tier name,Begin Time,End Time,Annotation\nfoot,0,4,walk\n"
        )
        other.import_labels(tmp_path / "theirs.csv")
        assert tiers_of(other.frame)["foot"] == ["walk"]


def test_each_format_has_a_column_for_each_class_of_each_tier(editor, tmp_path):
    editor.add_label(7, 7.1, "gait/walk")
    for name in ("hframe", "folder", "lerobot", "robomimic"):
        hf.export(editor.frame, tmp_path / f"out.{name}", format=name)
    names = {"walk": 3, "gait/walk": 1, "gait/walk_": 40, "gait/run": 20, "=surface/grass": 15}
    ours, table = (
        hf.load(tmp_path / "out.hframe"),
        pq.read_table(tmp_path / "out.folder/frames.parquet"),
    )
    assert classes(ours) == classes(editor.frame)
    for name, count in names.items():
        assert ours.channels[f"label/{name}"].to_numpy().sum() == count
        assert sum(table[f"label/{name}"].to_pylist()) == count
    table = pq.read_table(next((tmp_path / "out.lerobot/data").rglob("*.parquet")))
    assert np.sum(table["label.gait.walk"].to_pylist()) == 40
    with h5py.File(tmp_path / "out.robomimic") as file:
        assert file["data/demo_0/hfviewer/labels/gait.walk"][:].sum() == 40
    hf.export(ours, tmp_path / "again.hframe")
    assert hf.load(tmp_path / "again.hframe").channels.keys() == ours.channels.keys()


@pytest.mark.parametrize(("name", "frames", "ranges"), [("walk", 43, 2), ("gait/walk", 40, 1)])
def test_an_export_chooses_labels_by_text_or_with_their_tier(
    editor, tmp_path, name, frames, ranges
):
    assert hf.export(editor.frame, tmp_path / "out.h5", labels=[name]).frames == frames
    hf.export(editor.frame, tmp_path / "out.csv", labels=[name])
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + ranges


NAMES = ["walk", "=surface/grass", "gait/run", "gait/walk"]
PRESENT = [[0, 1, 0, 1], [0, 1, 0, 1], [1, 0, 1, 0], [0, 0, 0, 0]]


def test_fixed_windows_have_every_label_and_each_tiers_majority(editor, tmp_path):
    hf.export(editor.frame, tmp_path / "out.npz", window="2s")
    with np.load(tmp_path / "out.npz") as out:
        assert (out["classes"].tolist(), out["multi_label"].tolist()) == (NAMES, PRESENT)
        assert out["multi_label_share"][:, 1].tolist() == [0.5, 0.25, 0, 0]
        assert out["label"].tolist() == ["walk", "walk", "run", ""]
        assert out["tiers"].tolist() == ["", "=surface", "gait"]
        assert out["tier_label"][:3].tolist() == [
            ["", "grass", "walk"],
            ["", "", "walk"],
            ["", "", "run"],
        ]


def test_datasets_have_the_same_classes_for_every_recording(editor, tmp_path):
    paths = [editor.save(), recording(tmp_path, "unlabelled.hframe")]
    windows = hf.WindowDataset(paths, "2s", channels=["actions", "labels"], multi_label=True)
    batch = hf.collate(list(pickle.loads(pickle.dumps(windows))), pad=True)
    assert windows.classes == NAMES
    assert batch["multi_label"].tolist() == PRESENT + [[0] * 4] * 4
    assert batch["labels"]["tier"][0].tolist() == ["gait", "=surface"]
    clips = hf.ClipDataset(paths, 20, multi_label=True)
    assert clips[1]["multi_label"].sum(axis=0).tolist() == [0, 5, 0, 20]


def test_a_label_that_leaves_its_channel_moves_with_the_camera(tmp_path):
    images = np.zeros((20, 4, 4, 3), np.uint8)
    channels = {
        "camera": hf.Channel(images, sample_rate=10),
        "imu": hf.Channel(np.zeros(200), sample_rate=100),
    }
    hf.save(hf.Hyperframe(channels), tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as editor:
        editor.attach_range(editor.add_label(0.5, 1.0, "walk", "imu"), None)
        editor.set_clock("imu", "300ms")
        assert editor.frame.channels["labels"][0]["start_ns"] == 500_000_000
        editor.save()

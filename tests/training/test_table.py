"""`FrameTable`."""

import json
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from support.recordings import core, ramp

import hfcore as hf
from hfcore.model import imaging

SUFFIXES = [".hframe", ".h5", ".zarr"]


@pytest.fixture
def table():
    def episode(first, steps):
        numbers = np.arange(first, first + steps)
        return {"state": np.c_[numbers, -numbers] / 1, "reward": numbers, "task": ["go"] * steps}

    episodes = {"a": episode(0, 5), "b": episode(10, 2), "c": episode(20, 3)}
    return hf.FrameTable(episodes, rate=10, metadata={"robot": "arm"})


def test_rows_columns_and_episodes(table):
    assert (len(table), table.lengths) == (10, {"a": 5, "b": 2, "c": 3})
    assert repr(table) == "<FrameTable 3 episodes, 10 rows: state, reward, task>"
    assert table["b", 1]["reward"] == table[6]["reward"] == table[1, -1]["reward"] == 11
    assert (table.index[6], table[-1]["task"], table["state"].shape) == (("b", 1), "go", (10, 2))
    assert [row["reward"] for row in table] == table["reward"].tolist()
    assert table.episode("c").channels["state"].timestamps.tolist() == [0, 0.1, 0.2]


def test_selection_is_a_view(table):
    part = table.select(["state"], ["c", "a"], slice(1, None, 2))
    assert (part.columns, part["state"][:, 0].tolist()) == (["state"], [21, 1, 3])
    assert np.shares_memory(part["a", 0]["state"], table.episode("a").channels["state"].to_numpy())
    assert table.select("task", "b").index == [("b", 0), ("b", 1)]


def test_adding_and_mapping_columns(table):
    more = table.with_column("row", np.arange(10)).map("state", np.sum, into="sum")
    more = more.with_column("ok", {"a": [True] * 5, "b": [False] * 2, "c": [True] * 3})
    assert {k: more["b", 0][k] for k in ("row", "sum", "ok")} == {"row": 5, "sum": 0, "ok": False}
    assert table.map("task", str.upper)["task"].tolist() == ["GO"] * 10
    assert (table.columns, more.metadata) == (["state", "reward", "task"], {"robot": "arm"})


def test_uniform_sampling(table):
    assert table.sample(3)["reward"].tolist() == [0, 2, 4, 10, 10, 11, 20, 21, 22]


def test_a_split_is_seeded_and_keeps_episodes_whole():
    table = hf.FrameTable([{"x": np.arange(n + 1)} for n in range(20)])
    train, held = table.split(0.25, seed=1)
    assert (len(held.episodes), train.lengths | held.lengths) == (5, table.lengths)
    assert not set(train.episodes) & set(held.episodes)
    assert held.episodes == table.split(0.25, 1)[1].episodes != table.split(0.25, 2)[1].episodes


def test_stacking_never_crosses_an_episode(table):
    stacked = table.stack("reward", 3, into="history")["history"]
    assert stacked[4:8].tolist() == [[2, 3, 4], [10, 10, 10], [10, 10, 11], [20, 20, 20]]


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda t: t["speed"], "state, reward, task"),
        (lambda t: t["z", 0], "a, b, c"),
        (lambda t: t.with_column("x", [1]), "1 cells for 10 rows"),
        (lambda t: t.with_column("x", {"a": [1] * 5}), "episode b"),
        (lambda t: t.stack("task", 2), "do not stack"),
        (lambda t: t.sample(0), "at least one"),
        (lambda t: t.select(episodes=["a"]).split(), "cannot be split"),
        (lambda t: hf.FrameTable([{"x": [1], "y": [1, 2]}]), "x has 1, y has 2"),
        (lambda t: hf.FrameTable([core()]), "Align it first"),
        (lambda t: hf.FrameTable({"x": [1, 2]}), "dict of columns"),
        (lambda t: hf.FrameTable.from_pandas(pd.DataFrame({"x": [1]})), "episode"),
    ],
)
def test_refusals(table, use, words):
    with pytest.raises(hf.HyperframeError, match=words):
        use(table)


def test_pandas_both_ways(table):
    table = table.with_column("note", [None, "x"] * 5).with_column("pose", ramp(10, 2, 2))
    frame = table.to_pandas()
    assert (frame.index.names, frame.loc[("b", 1), "reward"]) == (["episode", "step"], 11)
    again = hf.FrameTable.from_pandas(frame.iloc[::-1]).select(episodes=table.episodes)
    for column in table.columns:
        assert again[column].tolist() == table[column].tolist()


def test_any_object_may_be_a_cell_until_it_is_saved(table, tmp_path):
    thing = object()
    table = table.with_column("thing", [thing] * 10)
    assert table["c", 0]["thing"] is thing
    with pytest.raises(hf.HyperframeError, match="thing is a object, which cannot be saved"):
        table.save(tmp_path / "a.hframe")


def test_mixed_shapes_warn_and_still_save(tmp_path):
    episodes = [
        {"points": [ramp(2, 3), ramp(4, 3)], "state": ramp(2, 2), "note": [None, None]},
        {"points": [ramp(5, 3)], "state": ramp(1, 3), "note": ["x"]},
    ]
    with pytest.warns(UserWarning, match="mixed shapes") as caught:
        hf.FrameTable(episodes).save(tmp_path / "a.hframe")
    assert [str(warning.message).split()[0] for warning in caught] == ["points", "state"]
    table = hf.FrameTable.load(tmp_path / "a.hframe")
    assert [cell.shape for cell in table["points"]] == [(2, 3), (4, 3), (5, 3)]
    assert (table[2]["state"].tolist(), table["note"].tolist()) == ([0, 1, 2], [None, None, "x"])


@pytest.fixture
def with_files(table, tmp_path):
    (folder := tmp_path / "set/files").mkdir(parents=True)
    for n in range(10):
        (folder / f"{n}.png").write_bytes(imaging.encode(np.full((16, 16, 3), n, "u1")))
        np.save(folder / f"{n}.npy", [n, n])
    for suffix in ("png", "npy"):
        table = table.with_column(suffix, [folder / f"{n}.{suffix}" for n in range(10)])
    return table


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_references_stay_relative_and_lazy(with_files, tmp_path, suffix):
    with_files.stack("state", 2).save(tmp_path / f"set/a{suffix}")
    moved = shutil.move(tmp_path / "set", tmp_path / "moved")
    table = hf.FrameTable.load(moved / f"a{suffix}")
    np.save(moved / "files/6.npy", [7, 7])
    assert (table.lengths, table.metadata) == (with_files.lengths, {"robot": "arm"})
    row = table["b", 1]
    assert (row["png"][0, 0, 0], row["npy"].tolist()) == (6, [7, 7])
    assert row["state"].tolist() == [[10, -10], [11, -11]]
    assert table.to_pandas()["png"].iloc[6] == moved / "files/6.png"
    assert table.episode("b").channels["png"].sample_rate == 10


def test_references_that_leave_the_folder_need_consent(with_files, tmp_path):
    with_files.save(path := tmp_path / "other/a.hframe")
    with pytest.warns(UserWarning, match="follow-links"):
        assert hf.FrameTable.load(path)[3]["npy"] is None
    assert hf.FrameTable.load(path, follow_links=True)[3]["npy"].tolist() == [3, 3]


def test_a_plain_recording_is_joined_by_time_even_if_its_counts_agree(tmp_path):
    channels = {"a": hf.Channel([0.0, 1], [0.5, 1]), "b": hf.Channel([0.0, 10], [0, 1])}
    hf.save(hf.Hyperframe(channels), tmp_path / "a.hframe")
    assert hf.FrameTable.load(tmp_path / "a.hframe")["b"].tolist() == [5, 10]


def test_rejected_episodes_are_left_out_and_labels_are_no_column(table, tmp_path):
    table.save(path := tmp_path / "a.hframe")
    for episode, change in (
        ("a", lambda e: e.add_label(0, 0.2, "x")),
        ("b", lambda e: e.set_kept(False)),
    ):
        with hf.edit(path, episode=episode) as ed:
            change(ed)
            ed.save()
    loaded = hf.FrameTable.load(path).sample(2)
    assert (loaded.lengths, loaded.columns) == ({"a": 2, "c": 2}, table.columns)


@pytest.mark.skipif(sys.platform != "linux", reason="counts open files")
def test_episodes_share_one_open_file(tmp_path):
    hf.FrameTable([{"x": [n]} for n in range(200)]).save(tmp_path / "a.hframe")
    before = len(os.listdir("/proc/self/fd"))
    table = hf.FrameTable.load(tmp_path / "a.hframe")
    assert len(os.listdir("/proc/self/fd")) < before + 5
    assert table["x"].tolist() == list(range(200))


@pytest.fixture
def boxed_table(tmp_path):
    images = hf.Channel(np.zeros((4, 32, 32, 3), np.uint8), sample_rate=10)
    speed = hf.Channel(np.arange(4.0), sample_rate=10)
    hf.save(hf.Hyperframe({"cam": images, "speed": speed}), tmp_path / "run.hframe")
    with hf.edit(tmp_path / "run.hframe") as editor:
        car = editor.add_track("cam", "car")
        editor.set_box(car, 0, (0, 1, 5, 5))
        editor.set_box(car, 3, (3, 1, 5, 5))
        editor.set_attribute(car, "lit", True, sample=2)
        editor.save()
    return hf.FrameTable.load(tmp_path / "run.hframe")


@pytest.mark.parametrize("others", [[], ["speed"]])
def test_boxes_without_their_camera_are_exported_to_a_table(boxed_table, tmp_path, others):
    hf.export(boxed_table[[*others, "cam/boxes"]][1:], tmp_path / "a.csv", "table")
    boxes = [json.loads(cell)[0] for cell in pd.read_csv(tmp_path / "a.csv")["cam/boxes"]]
    assert [box["x"] for box in boxes] == [1, 2, 3]
    assert [box["attributes"] for box in boxes] == ["{}", '{"lit": true}', '{"lit": true}']


@pytest.mark.parametrize("format", ["robomimic", "mcap"])
def test_a_format_without_a_place_for_such_boxes_says_so(boxed_table, tmp_path, format):
    done = hf.export(boxed_table[["speed", "cam/boxes"]], tmp_path / "out", format)
    assert "cam/boxes was left out: the channel that it is drawn on is absent." in done.notes


def test_a_table_of_boxes_alone_makes_datasets(boxed_table):
    boxes = boxed_table[["cam/boxes"]]
    for dataset in (hf.ClipDataset(boxes, 2), hf.WindowDataset(boxes, samples=2)):
        assert [[row["x"][0] for row in item["cam/boxes"]] for item in dataset] == [[0, 1], [2, 3]]

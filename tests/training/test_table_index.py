"""A `FrameTable` with its own keys and steps, against pandas."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from support.recordings import ramp

import hfcore as hf
from hfcore.model import imaging

SUFFIXES = [".hframe", ".h5", ".zarr"]
ALL = slice(None)
INDEX = pd.MultiIndex.from_product([[0, 2, 7], [0, 3, 6, 9]], names=["episode", "step"])
COLUMNS = {"reward": np.arange(12), "speed": np.arange(12) / 2, "task": list("abcdefghijkl")}


@pytest.fixture
def table():
    return hf.FrameTable.from_columns(COLUMNS, INDEX)


def test_the_index_is_kept_and_positions_still_work(table):
    pd.testing.assert_frame_equal(table.to_pandas(), pd.DataFrame(COLUMNS, INDEX))
    assert (table.shape, table.episodes, table.index[5]) == ((12, 3), ["0", "2", "7"], ("2", 1))
    assert table["2", 1]["reward"] == 5
    assert table.select(steps=slice(1, 3)).to_pandas().loc[7].index.tolist() == [3, 6]


def test_other_ways_to_give_the_index(table):
    episodes, steps = map(np.array, zip(*INDEX, strict=True))
    shuffled = pd.DataFrame(COLUMNS, INDEX).iloc[[3, 4, 1, 8, 0, 2, 11, 10, 9, 7, 5, 6]]
    for other in (
        hf.FrameTable.from_columns(COLUMNS, episodes=episodes, steps=steps),
        hf.FrameTable.from_columns(COLUMNS, index=list(INDEX)),
        hf.FrameTable.from_pandas(shuffled),
        hf.FrameTable.from_pandas(shuffled.reset_index()),
    ):
        pd.testing.assert_frame_equal(other.to_pandas(), table.to_pandas())


@pytest.mark.parametrize(
    "key",
    [
        ((0, ALL), ALL),
        (([0, 7], ALL), ALL),
        (([7, 0], ALL), ["task", "speed"]),
        ((ALL, slice(3, 6)), ALL),
        ((slice(1, 7), slice(2, None)), slice("speed", None)),
        ((2, [0, 9]), ALL),
        ((ALL, 3), ["speed"]),
        (ALL, ["speed"]),
        [2, 7],
        slice(0, 2),
        [(0, 3), (7, 9)],
        np.arange(12) % 5 == 0,
        slice((0, 6), (2, 3)),
    ],
    ids=str,
)
def test_loc_selects_what_pandas_selects(table, key):
    expected = pd.DataFrame(COLUMNS, INDEX).loc[key]
    found = table.loc[key].to_pandas()
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True))
    assert found.index.equals(INDEX[(found["speed"] * 2).astype(int)])


def test_loc_gives_rows_columns_and_cells(table):
    assert table.loc[2, 6] == table.loc[(2, 6), :] == {"reward": 6, "speed": 3, "task": "g"}
    assert table.loc[(2, 6), "task"] == "g"
    assert table.loc[2, "reward"].tolist() == table.loc[2]["reward"].tolist() == [4, 5, 6, 7]
    assert table.loc[(0, ALL)].shape == table.loc[0, :].shape == (4, 3)
    assert table[table["reward"] > 9][["task"]].to_pandas().index.tolist() == [(7, 6), (7, 9)]


@pytest.mark.parametrize(
    ("use", "kind", "words"),
    [
        (lambda t: t.loc[1], KeyError, "no episode 1. Choose from: 0, 2, 7"),
        (lambda t: t.loc[0, 1], KeyError, "no step 1. Choose from: 0, 3, 6, 9"),
        (lambda t: t.loc[:, "sped"], KeyError, "no column 'sped'"),
        (lambda t: t.loc[0, 0, 0], KeyError, "loc"),
        (lambda t: t.loc[[True]], KeyError, "12 rows"),
        (lambda t: t.loc[(0, "a"), :], TypeError, "type that the steps have"),
        (lambda t: t[12], IndexError, "12"),
        (lambda t: t[:, 0], TypeError, "use loc"),
        (lambda t: t.__setitem__("x", [1]), TypeError, "with_column"),
        (lambda t: t.loc.__setitem__((0, 0), 1), TypeError, "with_column"),
        (lambda t: t.concat([]), Exception, "one or more"),
        (lambda t: t.concat(t), Exception, "one or more"),
        (lambda t: t.from_columns({"a": [1], "b": [1, 2]}), Exception, "b has 2 cells, and a 1"),
        (lambda t: t.from_columns({"a": [1]}, INDEX), Exception, "index has 12"),
        (lambda t: t.from_columns({"a": 1}), Exception, "a list or an array"),
        (lambda t: t.from_columns({"a": [1]}, [(0, 0, 0)]), Exception, "two levels"),
        (lambda t: t.from_columns({"a": [1]}, episodes=[None]), Exception, "needs an episode"),
        (lambda t: t.from_columns({"a": [1]}, steps=[np.nan]), Exception, "needs one step"),
        (lambda t: t.from_columns({"a": [1, 2]}, steps=[1, object()]), Exception, "steps"),
        (lambda t: t.from_columns({"a": [1]}, references=["a"]), Exception, "hold paths"),
    ],
)
def test_misuse_is_explained(table, use, kind, words):
    with pytest.raises(kind, match=words) as caught:
        use(table)
    assert isinstance(caught.value, hf.HyperframeError)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_repeated_keys_and_steps_survive_saving(table, tmp_path, suffix):
    joined = hf.FrameTable.concat([table.sample(6), table.loc[[2]]])
    assert joined.episodes == ["0", "2", "7", "2 (2)"]
    joined.save(tmp_path / f"a{suffix}")
    loaded = hf.FrameTable.load(tmp_path / f"a{suffix}")
    pd.testing.assert_frame_equal(loaded.to_pandas(), joined.to_pandas())
    assert loaded.loc[2].to_pandas().index.tolist() == [
        (2, step) for step in (0, 3, 3, 6, 6, 9, 0, 3, 6, 9)
    ]
    assert loaded.loc[(2, 3), "reward"].tolist() == [5, 5, 5]
    assert hf.load(tmp_path / f"a{suffix}").metadata == {}


def test_a_datasets_episodes_answer_to_their_numbers():
    table = hf.FrameTable({f"demo_{n:02}": {"a": [n]} for n in (10, 0, 1)})
    assert table.loc[([0, 10], ALL), "a"].tolist() == [0, 10]
    with pytest.raises(KeyError, match="no episode 2"):
        table.loc[2]


@pytest.mark.parametrize("steps", [[1, np.nan, 0], pd.to_datetime([5, 9, 2], unit="s")])
def test_steps_that_are_no_numbers_only_order_the_rows(steps):
    rows = pd.DataFrame({"episode": 1, "step": steps, "x": [1, 2, 3]})
    channel = hf.FrameTable.from_pandas(rows, rate=10).episode("1").channels["x"]
    assert (list(channel), channel.timestamps.tolist()) == ([3, 1, 2], [0, 0.1, 0.2])


@pytest.mark.parametrize("level", ["camera", "timestamp"])
def test_another_level_beside_episode_is_a_column(level):
    rows = pd.DataFrame({"episode": 1, level: [7.0, 3.0], "x": [1, 2]})
    table = hf.FrameTable.from_pandas(rows.set_index(["episode", level]))
    assert list(table) == [{level: 7, "x": 1}, {level: 3, "x": 2}]
    assert hf.FrameTable.from_pandas(rows[["episode"]]).lengths == {"1": 0}


def test_a_table_contains_its_columns_and_its_rows(table):
    assert "task" in table and table[3] in table
    assert "tusk" not in table and {"reward": 99} not in table


def test_sampling_keeps_the_step_numbers():
    table = hf.FrameTable([{"a": np.arange(10)}]).sample(4)
    assert table.to_pandas().index.tolist() == [(0, 0), (0, 3), (0, 6), (0, 9)]


@pytest.mark.parametrize(
    ("times", "first_ns"),
    [
        ([0.5, 0.75, 1.5], 500_000_000),
        (1_700_000_000_000 + np.array([0, 250, 1000]), 1_700_000_000 * 10**9),
        (pd.to_timedelta([0, 250, 1000], "ms").as_unit("ns"), 0),
        (pd.to_datetime([0, 250, 1000], unit="ms", utc=True).as_unit("ns").tz_convert("CET"), 0),
    ],
)
def test_an_index_of_timestamps_gives_real_times(tmp_path, times, first_ns):
    index = pd.MultiIndex.from_product([["a"], times], names=["sample", "timestamp"])
    hf.FrameTable.from_columns({"x": [1, 2, 3]}, index).save(tmp_path / "a.hframe")
    table = hf.FrameTable.load(tmp_path / "a.hframe")
    found_ns = table.episode("a").channels["x"].timestamps_ns
    assert (found_ns - first_ns).tolist() == [0, 250_000_000, 10**9]
    pd.testing.assert_index_equal(table.to_pandas().index, index)
    assert table.loc[("a", slice(times[1], None)), "x"].tolist() == [2, 3]


def test_paths_given_as_text_are_read_when_asked_for(tmp_path):
    paths = [str(tmp_path / f"{n}.png") for n in range(2)]
    (tmp_path / "0.png").write_bytes(imaging.encode(ramp(16, 16, 3, dtype="u1")))
    table = hf.FrameTable.from_columns({"image": paths, "name": paths}, references=["image"])
    (tmp_path / "1.png").write_bytes(imaging.encode(ramp(16, 16, 3, dtype="u1") + 1))
    assert (table["image"][:, 0, 0, 0].tolist(), table[1]["name"]) == ([0, 1], paths[1])
    assert table.with_column("name", paths, reference=True)[1]["name"].shape == (16, 16, 3)
    with pytest.warns(UserWarning, match="absent"):
        hf.FrameTable.from_columns({"image": ["nowhere.png", paths[0]]}, references=["image"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_boxes_are_not_a_point_cloud(tmp_path, suffix):
    boxes = [ramp(n % 3, 4) for n in range(12)]
    columns = {"bbox": boxes, "label": [np.ones(len(b), int) for b in boxes]}
    with warnings.catch_warnings(action="error"):
        table = hf.FrameTable.from_columns(
            columns | {"names": [["cat"] * len(b) for b in boxes]}, INDEX
        )
    table.save(tmp_path / f"a{suffix}")
    loaded = hf.FrameTable.load(tmp_path / f"a{suffix}")
    assert loaded.episode("2").channels["bbox"].kind == "signal"
    assert [len(row["bbox"]) for row in loaded] == [0, 1, 2] * 4
    assert [list(row["names"]) for row in loaded][:3] == [[], ["cat"], ["cat", "cat"]]
    with pytest.warns(UserWarning, match="mixed shapes"):
        assert table.with_column("scan", boxes[::-1]).episode("2").channels["scan"].kind == "points"


@pytest.mark.parametrize("saved", [False, True])
def test_every_sampled_episode_is_one_clip(tmp_path, saved):
    table = hf.FrameTable([{"x": np.arange(count)} for count in range(1, 30)], rate=30).sample(8)
    table.save(tmp_path / "a.hframe")
    clips = hf.ClipDataset(tmp_path / "a.hframe" if saved else table, frames=8)
    assert np.array_equal([clip["x"] for clip in clips], table["x"].reshape(29, 8))


def test_only_a_dataset_without_any_window_warns():
    table = hf.FrameTable([{"x": np.arange(count)} for count in (9, 2)])
    with warnings.catch_warnings(action="error"):
        assert len(hf.WindowDataset(table, samples=4)) == 2
    with pytest.warns(UserWarning, match="samples="):
        hf.WindowDataset(table, 100)


def test_mapped_and_added_columns_pickle_without_the_others(tmp_path):
    images = ramp(12, 100, 100, 3, dtype="u1")
    hf.FrameTable.from_columns({"image": images}, INDEX).save(tmp_path / "a.hframe")
    table = hf.FrameTable.load(tmp_path / "a.hframe").map("image", lambda i: i[0, 0], into="corner")
    table = table.with_column("reward", COLUMNS["reward"]).loc[([0, 7], slice(3, 9)), :].sample(2)
    for source in (table, hf.ClipDataset(table, 2)):
        assert len(pickle.dumps(source)) < images[0].nbytes / 3
    copy = pickle.loads(pickle.dumps(table))
    assert copy.to_pandas().index.tolist() == [(0, 3), (0, 9), (7, 3), (7, 9)]
    assert np.array_equal(copy["image"], images[copy["reward"]])
    assert np.array_equal(copy["corner"], copy["image"][:, 0, 0])

"""`WindowDataset`, `ClipDataset` and `collate`."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import hfcore as hf


def recording():
    """Four seconds. Every value is its own sample's number; scan 20 was dropped."""
    scans = np.delete(np.arange(40), 20)
    camera = np.arange(40, dtype="u1")[:, None, None, None] * np.ones((32, 32, 3), "u1")
    return hf.Hyperframe(
        {
            "camera": hf.Channel(camera, sample_rate=10),
            "imu": hf.Channel(np.arange(400.0)[:, None] * np.ones(6), sample_rate=100),
            "lidar": hf.Channel([np.full((3 + n % 4, 3), n, "f4") for n in scans], scans / 10),
        }
    )


@pytest.fixture(params=[".hframe", ".h5", ".zarr"])
def path(request, tmp_path):
    path = tmp_path / f"a{request.param}"
    hf.save(recording(), path, compression="gzip" if request.param == ".h5" else None)
    return path


def firsts(dataset, name="imu"):
    return [item[name].flat[0] for item in dataset]


def test_windows_hold_each_channel_at_its_own_rate(path):
    dataset = hf.WindowDataset(path, "1s", "0.5s", times=True)
    item = dataset[4]
    assert (len(dataset), item["camera"].shape, len(item["lidar"])) == (7, (10, 32, 32, 3), 9)
    assert item["imu"][:, 0].tolist() == list(range(200, 300))
    assert item["lidar/time_ns"][0] == 2_100_000_000
    assert item["imu"].flags.writeable and item["camera"].flags.writeable
    assert dataset[-1]["camera"][0, 0, 0, 0] == 30


def test_windows_by_count_over_several_sources_with_a_transform():
    sources = (frame for frame in (recording(), recording().select_time(2)))
    dataset = hf.WindowDataset(sources, samples=150, of="imu", transform=lambda x: x["imu"][0, 0])
    assert list(dataset) == [0, 150, 200]


def test_clips_hold_complete_frames_only():
    dataset = hf.ClipDataset(recording(), 8, tolerance="20ms")
    assert firsts(dataset, "camera") == [0, 8, 21, 29]
    clip = hf.ClipDataset(recording(), 3, stride=1, step=2, channels=["imu"])[5]
    assert (set(clip), clip["imu"][:, 0].tolist()) == ({"camera", "imu", "time_ns"}, [50, 70, 90])
    assert clip["time_ns"].tolist() == [5 * 10**8, 7 * 10**8, 9 * 10**8]
    assert firsts(hf.ClipDataset(recording(), 15, target="lidar")) == [0, 210]
    assert len(hf.ClipDataset(recording(), 41)) == 0


def test_exclusions_and_saved_alignment_are_obeyed(tmp_path):
    hf.save(recording(), path := tmp_path / "a.hframe")
    with hf.edit(path) as ed:
        ed.exclude(1, 1.05)
        ed.set_alignment(tolerance="20ms")
        ed.save()
    assert firsts(hf.WindowDataset(path, 1)) == [0, 200, 300]
    assert firsts(hf.ClipDataset(path, 9), "camera") == [0, 11, 21, 30]


def test_nothing_crosses_an_episode():
    table = hf.FrameTable([{"imu": np.arange(5.0)}, {"imu": np.arange(10.0, 14)}], rate=10)
    assert (
        firsts(hf.ClipDataset(table, 2)) == firsts(hf.WindowDataset(table, 0.2)) == [0, 2, 10, 12]
    )


def test_datasets_on_files_pickle_small(path):
    frame, table = hf.load(path), hf.FrameTable.load(path)
    narrow = table.select(["camera", "imu"], steps=slice(10, None)).stack("camera", 2)
    for source in (path, frame, frame.select_time(1).align(), narrow):
        dataset = hf.ClipDataset(source, 4)
        data = pickle.dumps(dataset)
        assert len(data) < 2000
        assert np.array_equal(pickle.loads(data)[1]["camera"], dataset[1]["camera"])


def test_a_worker_notices_that_its_files_have_lost_windows(tmp_path):
    hf.save(recording(), path := tmp_path / "a.hframe")
    data = pickle.dumps(hf.WindowDataset(path, 1))
    hf.save(recording().select_time(2), path, overwrite=True)
    with pytest.raises(hf.HyperframeError, match="changed since it was made"):
        pickle.loads(data)[0]


def test_a_frame_changed_in_memory_travels_as_it_is(tmp_path):
    hf.save(recording(), tmp_path / "a.hframe")
    frame = hf.load(tmp_path / "a.hframe")
    frame.channels["imu"] = hf.Channel(-np.arange(400.0), sample_rate=100)
    assert firsts(pickle.loads(pickle.dumps(hf.WindowDataset(frame, 2)))) == [0, -200]


@pytest.mark.parametrize(
    "make",
    [
        lambda: hf.WindowDataset(5, 1),
        lambda: hf.WindowDataset(recording(), 1, clok="auto"),
        lambda: hf.WindowDataset(recording(), 1, channels=["gps"]),
        lambda: hf.ClipDataset(recording(), 0),
        lambda: hf.collate([{"a": 1}, {"b": 1}]),
    ],
)
def test_refusals(make):
    with pytest.raises(hf.HyperframeError):
        make()


def test_collate_stacks_what_is_regular_and_lists_the_rest():
    items = [({"a": np.ones(2), "b": np.ones((n, 3)), "c": "x"}, n) for n in (1, 2)]
    batch, numbers = hf.collate(items)
    assert (batch["a"].shape, batch["c"], numbers.tolist()) == ((2, 2), ["x", "x"], [1, 2])
    assert [cell.shape for cell in batch["b"]] == [(1, 3), (2, 3)]


def test_collate_pads_with_masks_that_every_batch_has():
    one, two = np.ones((1, 3), "f4"), np.ones((2, 3), "f4")
    items = [{"a": one, "b": [two, None], "c": ["x"]}, {"a": two, "b": [one], "c": []}]
    batch = hf.collate(items, pad=True)
    assert (batch["a"].dtype, batch["a"][..., 0].tolist()) == (np.float32, [[1, 0], [1, 1]])
    assert batch["a/mask"].tolist() == [[True, False], [True, True]]
    assert (
        batch["b/mask"].tolist()
        == batch["b"][..., 0].tolist()
        == [[[1, 1], [0, 0]], [[1, 0], [0, 0]]]
    )
    assert batch["c"] == [["x"], []]
    assert set(hf.collate(items[:1] * 2, pad=True)) == set(batch)


def test_the_helpers_import_nothing_heavy():
    code = "import sys, hfcore as hf; hf.ClipDataset, hf.FrameTable; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pandas", "scipy", "PySide6"} & set(loaded)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_real_data_loader(path, start):
    torch = pytest.importorskip("torch")
    if start not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {start}")
    windows = hf.WindowDataset(path, "1s", channels=["camera", "imu"])
    clips = hf.ClipDataset(hf.load(path), 10, channels=["imu"])
    assert windows[0]["imu"].shape == (100, 6)  # The files are open before the workers start.
    options = {"batch_size": 2, "num_workers": 2, "multiprocessing_context": start, "timeout": 120}
    both = torch.utils.data.ConcatDataset([windows, clips])
    if start == "fork":
        batch = next(iter(torch.utils.data.DataLoader(windows, **options)))
        assert batch["imu"].shape == torch.Size([2, 100, 6])
    loader = torch.utils.data.DataLoader(both, collate_fn=partial(hf.collate, pad=True), **options)
    seen = [batch["camera"][:, 0, 0, 0, 0].tolist() for batch in loader]
    assert seen == [[0, 10], [20, 30]] * 2
    assert hf.collate([torch.ones(2), torch.zeros(2)]).tolist() == [[1, 1], [0, 0]]

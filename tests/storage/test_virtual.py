"""`convert --concat --virtual`: the same recording as `--concat`, without a copy."""

import os
import pickle
import shutil

import h5py
import numpy as np
import pytest
from support.recordings import METADATA, annotate, assert_same, core, every_kind, ramp, ticks

import hfcore as hf
from hfcore.cli import main
from hfcore.model import imaging
from hfcore.storage import shards


def join(paths, out, *flags):
    return main(["convert", *map(str, paths), "--concat", "-o", str(out), *flags])


def datasets(path):
    found = {}

    def read(name, item):
        if isinstance(item, h5py.Dataset) and not name.endswith("/runs"):
            found[name] = (item.shape, item.dtype, repr(item[:].tolist()))

    with h5py.File(path) as file:
        file["channels"].visititems(read)
    return found


def joined_both_ways(paths, *flags):
    virtual, copied = (paths[0].with_name(name) for name in ("virtual.h5", "copied.h5"))
    assert join(paths, virtual, "--virtual", *flags) == join(paths, copied, *flags) == 0
    assert hf.episodes(virtual) == hf.episodes(copied)
    for episode in hf.episodes(copied) or [None]:
        assert_same(hf.load(virtual, episode=episode), hf.load(copied, episode=episode))
    assert datasets(virtual) == datasets(copied)
    return virtual


def later(frame, lag_ns):
    channels = {}
    for name, channel in frame.channels.items():
        times = (channel.timestamps_ns + lag_ns).astype("M8[ns]")
        channels[name] = hf.Channel(
            channel.samples, times, kind=channel.kind, columns=channel.columns or None
        )
    return hf.Hyperframe(channels, {"lag": lag_ns})


def save_shard(path, number, value=None):
    values = ramp(500, 64) + (number if value is None else value)
    frame = hf.Hyperframe({"x": hf.Channel(values, ticks(500, 1, number * 10**9))})
    hf.save(frame, path, overwrite=True)


@pytest.fixture
def joined(tmp_path):
    paths = [tmp_path / "run" / "parts" / f"{number}%b é.h5" for number in range(3)]
    for number, path in enumerate(paths):
        save_shard(path, number)
    out = tmp_path / "run" / "all.h5"
    assert join(paths, out, "--virtual") == 0
    return out, paths


EXPECTED = np.concatenate([ramp(500, 64) + number for number in range(3)])


@pytest.mark.parametrize("lag_ms", [10_000, 30])
def test_every_kind_and_edit_equals_a_plain_join(tmp_path, lag_ms):
    paths = [tmp_path / "late.h5", tmp_path / "early.h5"]
    hf.save(later(every_kind(), lag_ms * 10**6), paths[0], compression="gzip")
    hf.save(every_kind(), paths[1])
    annotate(paths[0])
    virtual = joined_both_ways(paths)
    with h5py.File(virtual) as file:
        for name in ("%2Fcam", "imu", "lidar", "varied", "json", "holes", "type%20c16"):
            assert file[f"channels/{name}/values"].is_virtual
        assert file["channels/records/values/s"].is_virtual
    assert len(hf.load(virtual).channels["labels"]) == 1


def test_shards_of_unlike_types_and_shapes(tmp_path):
    (tmp_path / "image.png").write_bytes(imaging.encode(ramp(16, 16, 3, dtype="u1")))
    samples = {
        "scans": ([ramp(5, 4), None, ramp(5, 4) + 1], [ramp(2, 4), ramp(7, 4)]),
        "tables": ([ramp(2, 3), ramp(4, 3)], [ramp(2, 5), ramp(2, 5)]),
        "numbers": (ramp(2, 2, dtype="i2"), ramp(2, 2, dtype="f8") / 3),
        "complex": (ramp(2), ramp(2, dtype="c8") * 1j),
        "paths": ([tmp_path / "image.png"], [tmp_path / "image.png"]),
    }
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for n, path in enumerate(paths):
        channels = {path.stem: hf.Channel([1.0], ticks(1))}
        for name, pair in samples.items():
            kind = {"tables": "signal", "scans": "points"}.get(name)
            channels[name] = hf.Channel(pair[n], ticks(len(pair[n]), 10, n), kind=kind)
        hf.save(hf.Hyperframe(channels), path)
    assert hf.load(joined_both_ways(paths)).channels["scans"].shape == (5, None, 4)


def test_samples_that_the_receive_clock_puts_in_another_order(tmp_path):
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for n, path in enumerate(paths):
        received = ticks(300, 10, n)[np.arange(300) ^ (np.arange(300) % 100 < 2)]
        channel = hf.Channel(ramp(300, 2) + n, ticks(300, 10, n), receive_time=received)
        hf.save(hf.Hyperframe({"x": channel}), path)
    virtual = joined_both_ways(paths, "--clock", "receive")
    assert hf.load(virtual).channels["x"].to_numpy()[:4, 0].tolist() == [2, 3, 0, 1]


def test_datasets_keep_all_their_episodes(tmp_path):
    paths = [tmp_path / "a.h5", tmp_path / "b.h5"]
    for n, path in enumerate(paths):
        episode = {"/cam": core().channels["/cam"][:4], "x": hf.Channel(ramp(4) + n, ticks(4))}
        episodes = {name: hf.Hyperframe(episode) for name in ("first", f"only in {n}")}
        hf.FrameTable(episodes, metadata=METADATA).save(path)
    edited = annotate(paths[1], episode="first")
    virtual = joined_both_ways(paths)
    assert hf.episodes(virtual) == ["first", "only in 0", "b/first", "only in 1"]
    assert_same(hf.load(virtual, episode="b/first"), edited)
    assert hf.FrameTable.load(virtual).metadata == METADATA


def test_it_holds_no_samples_and_moves_with_its_shards(joined, tmp_path, monkeypatch):
    out, paths = joined
    assert out.stat().st_size < paths[0].stat().st_size / 4
    shutil.copytree(out.parent, tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(out.parent)
    monkeypatch.chdir(tmp_path)
    frame = pickle.loads(pickle.dumps(hf.load("moved/all.h5")))
    assert np.array_equal(frame.channels["x"].to_numpy(), EXPECTED)
    with h5py.File("moved/all.h5") as file:
        assert np.array_equal(file["channels/x/values"][:], EXPECTED)
    monkeypatch.setattr(shards, "checksum", None)  # The copies are not read whole a second time.
    assert len(hf.load("moved/all.h5").channels["x"]) == 1500


def test_edits_are_saved_in_it_and_in_its_shards(joined):
    out, paths = joined
    for path in (paths[1], out):
        with hf.edit(path) as editor:
            editor.add_label("+0.1s", "+0.2s", path.stem)
            editor.save()
    channels = hf.load(out).channels
    assert [label["label"] for label in channels["labels"]] == ["all"]
    assert np.array_equal(channels["x"].to_numpy(), EXPECTED)
    with h5py.File(out) as file:
        assert np.array_equal(file["channels/x/values"][:], EXPECTED)


def change_one_value(path):
    with h5py.File(path, "r+") as file:
        file["channels/x/values"][321, 7] = -1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (os.remove, "is missing"),
        (lambda path: os.truncate(path, 9000), "was cut short"),
        (lambda path: save_shard(path, 1, value=7), "was rewritten"),
        (change_one_value, "was rewritten"),
    ],
)
def test_a_spoiled_shard_is_named(joined, spoil, cause):
    out, paths = joined
    opened_before = hf.load(out).channels["x"]
    spoil(paths[1])
    for read in (lambda: hf.load(out), lambda: opened_before[700], opened_before.to_numpy):
        with pytest.raises(hf.HyperframeError, match=f"parts/1%b é.h5 {cause}"):
            read()


def test_plain_h5py_does_not_read_a_missing_shard_as_zeros(joined):
    out, paths = joined
    paths[1].unlink()
    with h5py.File(out) as file, pytest.raises(OSError):
        file["channels/x/values"][700]


def test_shards_outside_the_folder_need_follow_links(joined, tmp_path, capsys):
    out = tmp_path / "other" / "all.h5"
    assert join(joined[1], out, "--virtual") == 0
    assert "--follow-links" in capsys.readouterr().err
    with pytest.raises(hf.HyperframeError, match="outside its folder"):
        hf.load(out)
    assert np.array_equal(hf.load(out, follow_links=True).channels["x"].to_numpy(), EXPECTED)


def test_what_cannot_be_virtual_is_refused(joined, tmp_path, capsys):
    out, paths = joined
    hf.save(core(), other := tmp_path / "a.hframe")
    new = tmp_path / "new.h5"
    for arguments, message in [
        ((paths, tmp_path / "new.zarr"), "only HDF5"),
        ((paths, new, "--chunk-rows", "4"), "Leave out chunk_rows"),
        (([paths[0], other], new), "Convert it to .h5"),
        (([paths[0], tmp_path / "absent.h5"], new), "absent.h5"),
        (([out], new), "Name its shards"),
        ((paths, paths[0], "--overwrite"), "would change the recording"),
    ]:
        assert join(*arguments, "--virtual") == 2
        assert message in capsys.readouterr().err
    assert main(["convert", str(paths[0]), "--virtual", "-o", str(new)]) == 2
    assert "Add --concat" in capsys.readouterr().err
    assert not new.exists()

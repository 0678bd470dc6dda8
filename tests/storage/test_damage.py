"""A damaged `.hframe` gives a `HyperframeError`: never a crash, a hang or a huge allocation."""

import random
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from support.damage import descriptions, documents, flipped_or_cut, numbers, slot_in
from support.recordings import annotate, assert_same, core, every_kind, ramp

import hfcore as hf
from hfcore.storage.hframe_read import HframeFile


@pytest.fixture
def path(tmp_path):
    kinds = every_kind().channels
    more = {name: kinds[name] for name in ("rate", "varied", "json", "records", "no columns")}
    hf.save(hf.Hyperframe(core().channels | more), tmp_path / "a.hframe")
    annotate(tmp_path / "a.hframe")
    return tmp_path / "a.hframe"


def use(path):
    """Whether it opens. Each use may be refused, but only in our words."""
    try:
        frame = hf.load(path)
    except hf.HyperframeError as error:
        assert path.name in str(error)
        return False
    repr(frame)
    HframeFile(path).verify()
    for channel in frame.channels.values():
        assert len(channel.timestamps_ns) == len(channel)
        list(channel[:9])
        with suppress(hf.HyperframeError):
            channel.to_numpy()
    with suppress(hf.HyperframeError), np.errstate(all="ignore"):
        frame.select_time(0).align()
    return True


def survives(path, damage, rounds):
    whole, opened = path.read_bytes(), 0
    use(path)
    tracemalloc.start()
    try:
        for seed in range(rounds):
            data = bytearray(whole)
            damage(data, random.Random(seed))
            (copy := path.with_name(f"{seed}.hframe")).write_bytes(data)
            opened += use(copy)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert 0 < opened < rounds


@pytest.mark.parametrize("damage", [flipped_or_cut, numbers, descriptions, documents])
def test_fuzz(path, damage):
    survives(path, damage, 40)


def test_a_torn_header_slot_gives_the_save_before_and_says_so(path):
    data = bytearray(path.read_bytes())
    slot_in(data)["end"] += 1
    path.write_bytes(data)
    frame = hf.load(path)
    assert "labels" not in frame.channels
    assert "latest save may be missing" in hf.check(frame)[0].message


def test_bytes_that_were_never_committed_do_not_count(path):
    before = hf.load(path).compact()
    with path.open("ab") as file:
        file.write(b"half a save" * 50)
    assert_same(hf.load(path), before)


def test_damaged_edits_are_never_taken_for_none(path):
    path.write_bytes(path.read_bytes().replace(b"warehouse", b"warehoose"))
    with pytest.raises(hf.HyperframeError, match="checksum of its edits"):
        hf.load(path)


def test_a_deep_check_finds_a_changed_sample(path):
    values = ramp(9, 3, dtype="f8")
    path.write_bytes(path.read_bytes().replace(values.tobytes(), (values + 1).tobytes()))
    messages = [finding.message for finding in hf.check(hf.load(path), deep=True)]
    assert any(message.startswith("imu is damaged") for message in messages)

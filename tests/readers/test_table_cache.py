"""A large table is parsed once, and then opens from the cache with the same result."""

import io
import os
import tempfile

import numpy as np
import pytest

import hfcore as hf
from hfcore.readers import caches
from hfcore.readers.spool import Spool
from hfcore.readers.tables import cache, reader

TABLES = {
    "plain": "time,x,y\n" + "".join(f"{1700000000 + n / 100:.2f},{n},{-n}\n" for n in range(90)),
    "messy": "time [ms];id;note;x\n30;18446744073709551615;b é;1,5\n;2;lost;2\n"
    "10;3;;oops\n20;4;a;4,5\n",
    "untimed": "# rate: 50 Hz\nx,y\n1,2\n,\n3,4\n5,6\n",
    "by sensor": "time,sensor,x\n" + "".join(f"{n // 2}.5,{'ab'[n % 2]},{n}\n" for n in range(40)),
}


def everything(frame):
    channels = {
        name: (
            [channel.message(row) for row in range(0, len(channel), len(channel) // 50 + 1)],
            channel.to_numpy().tolist(),
            channel.timestamps_ns.tolist(),
            list(channel.timebase.positions),
            channel.layout.groups,
            channel.units,
        )
        for name, channel in frame.channels.items()
    }
    return repr((channels, frame.metadata, frame.context.findings))


@pytest.fixture
def cache_everything(monkeypatch):
    def start():
        monkeypatch.setattr(cache, "CACHED_BYTES", 0)
        monkeypatch.setattr("hfcore.readers.spool._SPOOLED_BYTES", 64)
        monkeypatch.setattr(caches, "_SMALLEST_MAP", 64)

    return start


@pytest.mark.parametrize("name", TABLES)
def test_a_cached_table_is_the_same_and_is_not_parsed(
    tmp_path, monkeypatch, cache_everything, name
):
    (path := tmp_path / "a.csv").write_text(TABLES[name], encoding="utf-8")
    expected = everything(hf.load(path))
    cache_everything()
    assert everything(hf.load(path)) == expected
    monkeypatch.setattr(reader, "_parsed", lambda *_: pytest.fail("It was parsed again."))
    assert everything(hf.load(path)) == expected


def test_real_tables_are_the_same_from_the_cache(real, cache_everything):
    paths = sorted((real / "tables").iterdir())
    expected = [everything(hf.load(path)) for path in paths]
    cache_everything()
    for _ in range(2):
        assert [everything(hf.load(path)) for path in paths] == expected


def test_another_content_or_option_is_parsed_anew(tmp_path, cache_everything):
    cache_everything()
    (path := tmp_path / "a.csv").write_text("time,x\n1,5\n2,6\n3,7\n")
    assert hf.load(path, timestamp_unit="s").channels["a"].timestamps.tolist() == [1, 2, 3]
    assert hf.load(path, timestamp_unit="ms").channels["a"].timestamps_ns[0] == 10**6
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("time,x\n1,9\n2,6\n3,7\n")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert hf.load(path, timestamp_unit="s").channels["a"][0] == 9


def test_changed_values_and_a_damaged_cache_reach_no_later_opening(tmp_path, cache_everything):
    cache_everything()
    (path := tmp_path / "a.csv").write_text(TABLES["plain"])
    expected = everything(hf.load(path))
    hf.load(path).channels["a"].to_numpy()[:] = 7
    assert everything(hf.load(path)) == expected
    (entry,) = caches.place_for("").iterdir()
    entry.write_bytes(entry.read_bytes()[:-3] + b"\1\2\3")
    assert everything(hf.load(path)) == expected


def test_a_table_opens_where_no_cache_can_be_written(tmp_path, monkeypatch, cache_everything):
    (path := tmp_path / "a.csv").write_text(TABLES["plain"])
    expected = everything(hf.load(path))
    cache_everything()
    monkeypatch.setattr(caches, "place_for", lambda name: path / "cache" / name)
    assert everything(hf.load(path)) == expected


def test_a_spool_keeps_its_rows_when_the_disk_fills(tmp_path, monkeypatch, cache_everything):
    class FillingFile(io.FileIO):
        def write(self, data):
            if self.tell() >= 100:
                raise OSError("No space left on device")
            return super().write(data[: 100 - self.tell()])

    cache_everything()
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda **_: FillingFile(tmp_path / "spool", "w+")
    )
    spool, rows = Spool((2,)), np.arange(60.0).reshape(-1, 2)
    for part in np.split(rows, 6):
        spool.append(part)
    assert spool.array().tolist() == rows.tolist()


def test_columns_that_are_converted_together_keep_their_own_faults(tmp_path):
    header = ",".join(["time", *(f"v{n}" for n in range(300))])
    rows = [[str(row), *(f"{row}.{n}" for n in range(300))] for row in range(9)]
    rows[5][8], rows[6][201] = "oops", "9007199254740993"
    (tmp_path / "a.csv").write_text("\n".join([header, *map(",".join, rows)]))
    frame = hf.load(tmp_path / "a.csv", timestamp_unit="s")
    channel = frame.channels["a"]
    assert np.argwhere(np.isnan(channel.to_numpy())).tolist() == [[5, 7]]
    assert (channel[8][299], channel.message(6)["v200"]) == (8.299, 9007199254740993)
    assert any("1 cell with no number (in v7)" in f.message for f in frame.context.findings)

"""Tables that expand too far, that change while open, or whose dates are not ISO."""

import gzip
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hfcore as hf
from hfcore.readers.tables import limits
from hfcore.text.cells import dates_ns
from hfcore.timing.units import NO_TIMESTAMP

ROWS = b"time,x,note\n" + b"".join(b"%d,1,ok\n" % n for n in range(5000))


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "ALLOWANCE_BYTES", 10**6)


def assert_refused(path):
    with pytest.raises(hf.HyperframeError, match=f"{path.name}.*times its size") as raised:
        hf.load(path)
    assert raised.value.code == "too_large"


def test_a_gzip_table_is_refused_where_it_expands_too_far(tmp_path, small_allowance):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(ROWS))
    assert len(hf.load(path).channels["a"]) == 5000
    path.write_bytes(gzip.compress(ROWS) + gzip.compress(b"9,1," + b"a" * 10**6 + b"\n") * 40)
    assert_refused(path)


LONG = pa.DictionaryArray.from_arrays(np.zeros(200, np.int32), ["a" * 10**5])
PREFIXED = {"use_dictionary": False, "column_encoding": {"x": "DELTA_BYTE_ARRAY"}}


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: np.zeros(10**6), {}),
        (lambda: pa.FixedSizeListArray.from_arrays(np.zeros(10**6), 1000), {}),
        (lambda: LONG, {"store_schema": False}),
        (lambda: pa.StructArray.from_arrays([LONG], ["inner"]), {}),
        (LONG.dictionary_decode, {"use_dictionary": False}),
        (LONG.dictionary_decode, PREFIXED),
    ],
    ids=["constant", "lists", "dictionary", "struct", "packed", "prefixes"],
)
def test_a_parquet_table_that_expands_too_far_is_refused(tmp_path, small_allowance, make, options):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"x": make()}), path, compression="zstd", **options)
    assert_refused(path)


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, PREFIXED])
def test_parquet_text_opens_in_any_encoding(tmp_path, options):
    table = pa.table({"time": [0.5, 1, 1.5], "x": ["a", "b", "a"], "y": [["c"], [], None]})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=2, **options)
    assert list(hf.load(tmp_path / "a.parquet").channels["a"]) == ["a", "b", "a"]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_a_table_that_is_rewritten_shorter_keeps_its_open_samples(tmp_path, name):
    (path := tmp_path / name).write_bytes(gzip.compress(ROWS) if name.endswith("gz") else ROWS)
    if name.endswith("parquet"):
        table = pa.table({"time": np.arange(5000), "x": np.ones(5000), "note": ["ok"] * 5000})
        pq.write_table(table, path, compression="none")
    channels = hf.load(path, timestamp_unit="s").channels
    path.write_bytes(b"")
    assert (channels["a"][4999].tolist(), channels["a/note"][4999]) == ([1], "ok")


@pytest.mark.parametrize(
    "write",
    [
        lambda t: f"{t:%d/%m/%Y %H:%M:%S.%f}",
        lambda t: f" {t.month}/{t.day}/{t:%y} {t:%I:%M:%S.%f}\u202f{t:%p} ",
        lambda t: f"{t:%a, %d %b %Y %H:%M:%S,%f} GMT",
        lambda t: f"{t:%Y%m%dT%H%M%S.%f}Z",
        lambda t: f"{t + timedelta(hours=5.5):%Y/%m/%d_%H:%M:%S.%f}+05:30",
    ],
)
def test_dates_of_changing_width_and_with_bad_cells(write):
    times = [datetime(2023, 12, 1) + n * timedelta(hours=17, microseconds=1007) for n in range(99)]
    found, remark = dates_ns(pa.array(["x", *map(write, times), None, "31/31/2024 10:00"])[1:])
    assert found.tolist() == [*np.array(times, "M8[ns]").view(np.int64), *[NO_TIMESTAMP] * 2]
    assert remark == ""


def test_a_duration_keeps_its_days():
    found, _ = dates_ns(pa.array(["0 days 10:00:00", "2 days 09:00:00.5"]))
    assert found.tolist() == [10 * 3600 * 10**9, 57 * 3600 * 10**9 + 5 * 10**8]

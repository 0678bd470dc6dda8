import numpy as np

import hfcore as hf
from hfcore.exporters import curves_csv
from hfcore.exporters.curves_csv import TimedColumn, write_curves


def test_repeated_timestamps_keep_every_sample_and_a_title_is_no_formula(tmp_path, monkeypatch):
    monkeypatch.setattr(curves_csv, "_BLOCK", 2)
    columns = [
        TimedColumn("=a, b", np.array([1, 1, 1, 5]), np.array([0.1, 0.2, np.nan, 0.4], "f4")),
        TimedColumn("c", np.array([1, 3, 5, 5]), np.array([1, 2, 3, 4])),
        TimedColumn("none", np.empty(0, int), np.empty(0)),
    ]
    assert write_curves(tmp_path / "a.csv", columns) == 6
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        'timestamp_ns,"\'=a, b",c,none',
        *("1,0.1,1,", "1,0.2,,", "1,nan,,", "3,,2,", "5,0.4,3,", "5,,4,"),
    ]


def test_the_table_loads_again_with_exact_times(tmp_path):
    times_ns = 1_700_000_000_000_000_001 + np.arange(50) * 10**7
    values = np.random.default_rng(0).normal(size=50)
    write_curves(tmp_path / "a.csv", [TimedColumn("imu: x [rad/s]", times_ns, values)])
    (channel,) = hf.load(tmp_path / "a.csv").channels.values()
    assert channel.timestamps_ns.tolist() == times_ns.tolist()
    assert (channel.to_numpy().ravel().tolist(), channel.units) == (values.tolist(), ["rad/s"])

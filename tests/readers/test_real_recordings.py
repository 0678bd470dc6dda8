"""Other people's recordings, against what independent readers found in them."""

import csv
import json

import hfcore as hf


def test_counts_first_timestamps_and_durations(real):
    wrong = []
    with (real / "expected.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            frame = hf.load(real / row["path"], **json.loads(row["load options"]))
            times = frame.channels[row["channel"]].timestamps_ns
            found = (len(times), int(times[0]), (times[-1] - times[0]) / 1e9)
            if (
                found[0] != int(row["samples"])
                or found[1] != int(row["first_ns"] or found[1])
                or abs(found[2] - float(row["duration_s"])) > 0.00051
            ):
                wrong.append((row, found))
    assert wrong == []


def test_every_recording_opens_and_reads(real):
    patterns = ("ros/*/*.bag", "ros/*/*.mcap", "ros/db3-*", "arrays/*/*", "video/*/*", "tables/*")
    paths = [path for pattern in (*patterns, "datasets/lerobot*") for path in real.glob(pattern)]
    for path in paths:
        frame = hf.load(path)
        json.dumps(
            [frame.metadata, *(c.metadata for c in frame.channels.values())], allow_nan=False
        )
        for name, channel in frame.channels.items():
            for index in {0, min(2, len(channel) - 1)} if len(channel) else ():
                assert channel[index] is not None, (path, name)

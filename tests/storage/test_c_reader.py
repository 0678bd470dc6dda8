"""resources/hframe.h reads what Python reads."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.damage import flipped_or_cut, numbers
from support.recordings import EPOCH, METADATA, annotate, core, every_kind, ramp, write_in_order

import hfcore as hf

HERE = Path(__file__).parent
COMPILER = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    if not COMPILER:
        pytest.skip("there is no C compiler")
    program = tmp_path_factory.mktemp("c") / "dump"
    command = [COMPILER, "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", HERE / "dump.c"]
    command += ["-I", HERE.parents[1] / "resources", "-o", program]
    checked = [*command, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    # Not every system has the sanitisers, or lets them run.
    if any(subprocess.run(step, capture_output=True).returncode for step in (checked, [program])):
        subprocess.run(command, check=True)

    def dump(*paths):
        return (
            subprocess.check_output([program, *paths], timeout=60)
            .decode(errors="replace")
            .splitlines()
        )

    return dump


def stored(channel, row, order):
    sample = channel[row]
    if sample is None:
        return "absent"
    form = channel.samples.form
    if form in ("text", "json"):
        text = sample if form == "text" else json.dumps(sample, separators=(",", ":"))
        return text.encode("utf-8", "surrogatepass").hex()
    data = np.asarray(sample).astype(channel.dtype.newbyteorder(order)).tobytes()
    data = channel.samples.stored(row) if form == "encoded" else data
    return "".join(f"{size}," for size in sample.shape) + data.hex()


def expected(frame, order="="):
    lines = []
    for name, channel in frame.channels.items():
        lines.append(f"channel\t{name}\t{channel.kind}\t{len(channel)}\t1")
        received = channel.receive_time_ns
        for row, time in enumerate(channel.timestamps_ns):
            second = -1 if received is None else received[row]
            lines.append(f"{time}\t{second}\t{stored(channel, row, order)}")
    return lines


@pytest.mark.parametrize("order", "<>")
def test_every_kind_in_either_byte_order_after_saved_edits(dump, tmp_path, order):
    write_in_order(every_kind(), path := tmp_path / "a.hframe", order)
    annotate(path)
    document, *lines = dump(path)
    assert json.loads(document.split("\t")[1])["metadata"] == METADATA
    assert lines == expected(every_kind(), order)


def test_the_version_1_fixture(dump):
    assert [line for line in dump(HERE / "fixtures/v1.hframe") if line.startswith("channel")] == [
        line for line in expected(core()) if line.startswith("channel")
    ]


def test_a_writers_file_while_it_grows_and_when_closed(dump, tmp_path):
    with hf.Writer(path := tmp_path / "a.hframe") as w:
        w.add_channel("silent", kind="points")
        for n in range(12):
            w.append("imu", [n, 0.5], EPOCH + n, EPOCH + 2 * n)
            w.append("lidar", ramp(n % 3, 4) + n, EPOCH + n)
            w.append("log", "é" * n, EPOCH + n)
            if n % 5 == 1:
                w.flush()
        assert dump(path)[1:] == expected(hf.load(path))
    assert dump(path)[1:] == expected(hf.load(path))
    assert len(dump(path)) == 1 + 4 + 3 * 12


def test_damage_never_leads_it_astray(dump, tmp_path):
    hf.save(every_kind(), path := tmp_path / "a.hframe")
    paths = [tmp_path / str(seed) for seed in range(300)]
    for seed, copy in enumerate(paths):
        data = bytearray(path.read_bytes())
        (numbers if seed % 3 else flipped_or_cut)(data, random.Random(seed))
        copy.write_bytes(data)
    firsts = [line.split("\t")[0] for line in dump(*paths)]
    assert firsts.count("error") + firsts.count("document") == len(paths)
    assert firsts.count("error") > 10

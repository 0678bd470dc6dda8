"""The C header, compiled as C and as C++, and the Rust crate read what Python reads."""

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
RESOURCES = HERE.parents[1] / "resources"
COMPILERS = {"c99": ("cc", "gcc", "clang"), "c++11": ("c++", "g++", "clang++")}


def compiled(standard, folder):
    compiler = next(filter(shutil.which, COMPILERS[standard]), None)
    if not compiler:
        pytest.skip(f"there is no compiler for {standard}")
    program = folder / "dump"
    command = [compiler, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    command += ["-x", standard[:-2], HERE / "dump.c", "-I", RESOURCES, "-o", program]
    checked = [*command, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    # Not every system has the sanitisers, or lets them run.
    if any(subprocess.run(step, capture_output=True).returncode for step in (checked, [program])):
        subprocess.run(command, check=True)
    return program


@pytest.fixture(scope="module")
def rust_examples(tmp_path_factory):
    """A debug build, in which an overflow panics."""
    if not shutil.which("cargo") or subprocess.run(["cargo", "-V"], capture_output=True).returncode:
        pytest.skip("there is no cargo")
    target = tmp_path_factory.mktemp("rust")
    options = ["--offline", "--locked", "--quiet", "--target-dir", target]
    for step in (["build", "--examples"], ["test", "--doc"]):
        subprocess.run(["cargo", *step, *options], cwd=RESOURCES / "hframe-rs", check=True)
    return target / "debug/examples"


@pytest.fixture(scope="module", params=[*COMPILERS, "rust"])
def dump(request, tmp_path_factory):
    if request.param == "rust":
        program = request.getfixturevalue("rust_examples") / "dump"
    else:
        program = compiled(request.param, tmp_path_factory.mktemp("c"))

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


def csv(rust_examples, path, channel):
    run = subprocess.run([rust_examples / "csv", path, channel], capture_output=True, text=True)
    assert run.returncode == bool(run.stderr), "an error exits with 1, and a panic with 101"
    return run.stderr.strip() or [line.split(",") for line in run.stdout.splitlines()]


@pytest.mark.parametrize("order", "<>")
def test_rust_gives_numbers_of_every_type(rust_examples, tmp_path, order):
    types = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)] + ["f4", "f8"]
    values = {code: (ramp(3, 2, dtype="i8") * 1_000_003 - 7).astype(code) for code in types}
    frame = hf.Hyperframe({code: hf.Channel(values[code], sample_rate=3) for code in types})
    write_in_order(frame, path := tmp_path / "a.hframe", order)
    for code in types:
        rows = np.array(csv(rust_examples, path, code))
        assert rows[:, 0].tolist() == ["0", "333333333", "666666667"]
        assert (rows[:, 1:].astype(code) == values[code]).all()


def test_rust_knows_which_aligned_samples_are_valid(rust_examples, tmp_path):
    channels = {
        "a": hf.Channel([1, 2, 3], [0.0, 1.0, 2.0]),
        "b": hf.Channel([7, 9], [0.0, 2.0]),
    }
    hf.save(hf.Hyperframe(channels).align("a", tolerance="1ms"), path := tmp_path / "a.hframe")
    assert [row[1:] for row in csv(rust_examples, path, "b")] == [["7"], [], ["9"]]


def test_rust_names_what_is_wrong(rust_examples, tmp_path):
    hf.save(core(), path := tmp_path / "a.hframe")
    assert csv(rust_examples, path, "gps") == 'no channel is called "gps"'
    assert csv(rust_examples, path, "/cam") == "the sample holds an encoded image, not u1"
    whole = path.read_bytes()
    for data, message in [
        (b"", "not a .hframe file"),
        (whole[:600], "damaged or cut off: the header"),
        (whole[:-1], "damaged or cut off: the header"),
        (whole.replace(b"gyro_x", b"gyro_w"), "damaged or cut off: the index"),
        (whole[:12] + np.uint32(2).tobytes() + whole[16:], "version 2 of the format needs a newer"),
    ]:
        path.write_bytes(data)
        assert csv(rust_examples, path, "imu").startswith(message)

import os
import shutil
from functools import partial

import numpy as np

import hfcore as hf
from benchmarks import recordings
from benchmarks.measure import at_most, faster, in_turn, python, seconds, verdict
from hfcore.demo import demo_frame


def load(data):
    from mcap.reader import make_reader

    from hfcore.storage.files import user_folder

    path = recordings.drive(data)

    def one_pass():
        with path.open("rb") as file:
            for _ in make_reader(file).iter_messages(log_time_order=False):
                pass

    def first():
        shutil.rmtree(user_folder("cache"), ignore_errors=True)
        hf.load(path)

    ours, theirs = in_turn(first, one_pass, 3)
    yield at_most(
        "`load` of the drive with capture times, against one pass of mcap", ours, theirs, 1.2
    )
    yield at_most("the same, again", in_turn(lambda: hf.load(path), int, 5)[0], theirs, 0.1)


def plain_copy(source, out):
    from mcap.reader import make_reader
    from mcap.writer import Writer

    with source.open("rb") as file, out.open("wb") as copy:
        writer, channels = Writer(copy), {}
        writer.start("ros2")
        for schema, channel, message in make_reader(file).iter_messages(log_time_order=False):
            if channel.id not in channels:
                known = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.id] = writer.register_channel(
                    channel.topic, channel.message_encoding, known, channel.metadata
                )
            facts = message.log_time, message.data, message.publish_time, message.sequence
            writer.add_message(channels[channel.id], *facts)
        writer.finish()
        # An export is on the disk when it returns.
        copy.flush()
        os.fsync(copy.fileno())


def corrected_copy(source, out):
    """From opening the log to the finished file, with every sensor's clock corrected."""
    with hf.edit(source) as editor:
        sensors = [name for name in editor.frame.channels if name != "/tf"]
        editor.set_clock(sensors, "-81ms", drift_ppm=20)
        hf.export(editor.frame, out, overwrite=True)
        editor.undo()


def log_export(data):
    out = data / "copy.mcap"
    sources = {
        "the drive": recordings.drive(data),
        "small messages": recordings.small_messages(data),
    }
    for name, source in sources.items():
        times = in_turn(partial(corrected_copy, source, out), partial(plain_copy, source, out), 3)
        yield at_most(f"export {name} corrected, against a plain copy with mcap", *times, 1.5)
    code = (
        "import sys; from pathlib import Path; from benchmarks import engine, measure; "
        "print(measure.peak_private_mb(lambda: engine.corrected_copy(*map(Path, sys.argv[1:]))))"
    )
    short, long = (float(python(code, recordings.drive(data, s), out)) for s in (12, 120))
    measured = f"{short:.0f} MB; {long:.0f} MB at ten times the length"
    yield verdict("private memory, for 12 s of the drive", measured, "+20%", long <= 1.2 * short)
    out.unlink()


def hframe(data):
    def edit(path):
        with hf.edit(path) as editor:
            editor.set_box(editor.add_track("camera", "car"), 5, (1, 2, 3, 4))
            editor.save()

    large, small = (recordings.hframe_of(data, size) for size in (10_000, 100))
    times = in_turn(lambda: edit(large), lambda: edit(small), 21)
    yield at_most("open a `.hframe` and save one edit, 10 GB against 100 MB", *times, 1.5)


def align(data):
    import polars as pl

    rng = np.random.default_rng(0)
    timestamps = recordings.START_NS + np.cumsum(rng.integers(900_000, 1_100_000, 10_000_000))
    values = rng.normal(size=(len(timestamps), 6))
    targets = timestamps[0] + np.arange(3_000_000) * 3_333_000
    frame = hf.Hyperframe({
        "imu": hf.Channel(values, timestamps, timestamp_unit="ns"),
        "camera": hf.Channel(np.zeros(len(targets)), targets, timestamp_unit="ns"),
    })  # fmt: skip
    left = pl.DataFrame({"t": targets}).set_sorted("t")
    right = pl.DataFrame({"t": timestamps, **{str(n): values[:, n] for n in range(6)}}).set_sorted(
        "t"
    )

    def ours(method):
        return lambda: frame.align("camera", ["imu"], method, "1ms").channels["imu"].to_numpy()

    times = in_turn(
        ours("nearest"),
        lambda: left.join_asof(right, on="t", strategy="nearest", tolerance=10**6),
        9,
    )
    yield at_most("nearest, 10M × 6 onto 3M, against polars `join_asof`", *times, 1)
    x, xp = (targets - timestamps[0]).astype(float), (timestamps - timestamps[0]).astype(float)
    times = in_turn(
        ours("linear"), lambda: np.stack([np.interp(x, xp, column) for column in values.T], 1), 5
    )
    yield faster("linear, the same data, against `numpy.interp` by column", *times, 3)


def windows(data):
    import h5py

    values = np.random.default_rng(0).normal(size=(3_600_000, 6)).astype(np.float32)
    hf.save(
        hf.Hyperframe({"imu": hf.Channel(values, sample_rate=1000)}),
        data / "hour.hframe",
        overwrite=True,
    )
    with h5py.File(data / "hour.h5", "w") as file:
        file["imu"] = values
    dataset = hf.WindowDataset(data / "hour.hframe", samples=200, of="imu")
    picks = np.random.default_rng(1).integers(len(dataset), size=5000).tolist()
    with h5py.File(data / "hour.h5") as file:
        table = file["imu"]
        times = in_turn(
            lambda: [dataset[n] for n in picks],
            lambda: [table[200 * n : 200 * n + 200] for n in picks],
            9,
        )
    yield faster("5,000 random training windows from `.hframe`, against h5py", *times, 2)


def clocks(data):
    path = data / "demo.hframe"
    if not path.exists():
        hf.save(demo_frame(), path)
    code = "import sys, hfcore as hf; hf.estimate_offsets(hf.load(sys.argv[1]))"
    first, again = (seconds(lambda: python(code, path)) for _ in range(2))
    yield at_most("measure the demo's clocks, against how long it lasts", first, 20, 0.5)
    yield at_most("the same, again, against the first time", again, first, 0.4)


def imports(data):
    times = in_turn(lambda: python("import hfcore"), lambda: python("import numpy"), 9)
    yield at_most("`import hfcore`, against `import numpy`", *times, 2)
    times = in_turn(
        lambda: python("import hfcore; hfcore.Channel, hfcore.Hyperframe"),
        lambda: python("import numpy"),
        9,
    )
    yield at_most("the same, with `Channel` and `Hyperframe` in use", *times, 2)


ROWS = {row.__name__: row for row in (load, log_export, hframe, align, windows, clocks, imports)}

"""What must stay quick and small as recordings grow."""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

import hfcore as hf
from benchmarks import recordings
from benchmarks.measure import at_most, in_turn, peak_private_mb, python, seconds, verdict
from hfcore.storage.files import user_folder


def forget_caches():
    shutil.rmtree(user_folder("cache"), ignore_errors=True)


def in_a_process(work, *arguments):
    """The seconds and the peak of private memory that a function of this module takes."""
    code = "import sys; from benchmarks import growth; growth.measured(*sys.argv[1:])"
    return map(float, python(code, work.__name__, *arguments).split()[-2:])


def measured(name, path, *arguments):
    work = partial(getattr(sys.modules[__name__], name), Path(path), *arguments)
    start = time.perf_counter()
    peak = peak_private_mb(work)
    print(time.perf_counter() - start, peak)


def opening(path):
    hf.load(path)


def opening_afresh(path):
    forget_caches()
    hf.load(path)


def cost(work, argument):
    """The bytes that it reads from files, and its seconds. Linux only."""

    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = bytes_read()
    spent = seconds(partial(work, argument))
    return bytes_read() - before, spent


def blocks(data):
    import h5py

    def write(path):
        with h5py.File(path, "w") as file:
            values = np.random.default_rng(0).normal(size=(1_000_000, 6))
            file.create_dataset("imu", data=values, chunks=(4096, 6), compression="gzip")

    def compared(name, load, few, whole):
        (bytes_few, ours), (bytes_all, theirs) = (cost(read, load()) for read in (few, whole))
        measured = (
            f"{bytes_few / 1e6:.2f} MB of {bytes_all / 1e6:.0f} MB are read: "
            f"{ours * 1e3:.0f} ms against {theirs * 1e3:.0f} ms"
        )
        return verdict(name, measured, "≤ 2% of the bytes", bytes_few <= 0.02 * bytes_all)

    table = recordings.once(data / "chunked.h5", write)
    yield compared(
        "align 3 times of a chunked HDF5 table of 1M rows, against reading it",
        partial(hf.load, table, rate=1000),
        lambda frame: frame.align([10.0005, 500.0005, 900.0005]).channels["imu"].to_numpy(),
        lambda frame: frame.channels["imu"].to_numpy(),
    )
    yield compared(
        "read 10 rows of the hour's IMU, against all of them",
        lambda: hf.load(recordings.robot_hour(data)).channels["/imu"],
        lambda imu: imu[2_000_000:2_000_010].to_numpy(),
        lambda imu: imu.to_numpy(),
    )


def tables(data):
    from pyarrow.csv import read_csv

    long = recordings.csv_table(data, 5_000_000, 7)
    forget_caches()
    _, peak = in_a_process(opening, long)
    _, again = in_a_process(opening, long)
    measured = f"{peak:.0f} MB: {peak / 280:.1f}×; {again:.0f} MB the second time"
    name = "private memory to open a CSV of 5M × 7, against its 280 MB of values"
    yield verdict(name, measured, "≤ 570 MB", peak <= 570)
    once, second = in_turn(partial(opening_afresh, long), partial(opening, long), 3)
    yield at_most("opening it a second time, against the first", second, once, 0.1)
    wide = recordings.csv_table(data, 1000, 10_000)
    ours, theirs = in_turn(partial(opening_afresh, wide), partial(read_csv, wide), 3)
    measured = f"{ours:.1f} s against {theirs:.1f} s: {ours / theirs:.1f}×"
    yield verdict("opening 10,000 columns, against pyarrow", measured, "≤ 4 s", ours <= 4)


def viewing(path):
    from benchmarks import window

    ui = window.opened(path)
    ui.wait_for_clocks()
    for at in window.random_times(ui, 50):
        window.step(ui, ui.playhead.seek, at)
    ui.viewer.close()


def hour(data):
    path = recordings.robot_hour(data)
    forget_caches()
    # Only the command opens on receive times first, and switches to capture times.
    with subprocess.Popen([sys.executable, "-m", "hfviewer", path]) as command:
        first = peak_private_mb(partial(time.sleep, 40), command.pid)
        command.kill()
    _, again = in_a_process(viewing, path)
    name = "peak private memory of the window on the hour, with its clocks measured"
    measured = f"{first:.0f} MB on a first opening; {again:.0f} MB on a second, with 50 seeks"
    yield verdict(name, measured, "≤ 350 MB", max(first, again) <= 350)


def exports(data):
    from mcap.reader import make_reader

    def one_pass(path):
        with path.open("rb") as file:
            for _ in make_reader(file).iter_messages(log_time_order=False):
                pass

    def export(path, target):
        forget_caches()
        hf.export(path, data / "export.hframe", overwrite=True, target=target)

    sources = {
        "the hour at 100 Hz": (recordings.robot_hour(data), "/joint_states"),
        "1,000 topics": (recordings.many_topics(data), None),
    }
    for name, (path, target) in sources.items():
        times = in_turn(partial(export, path, target), partial(one_pass, path), 1)
        yield at_most(f"open and export {name}, against one pass of mcap", *times, 1)
    (data / "export.hframe").unlink()


ROWS = {row.__name__: row for row in (blocks, tables, hour, exports)}

import random
import statistics
import sys
import tempfile
import time
import traceback
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import hfcore as hf
from benchmarks import recordings
from benchmarks.measure import (
    at_most,
    faster,
    in_turn,
    peak_private_mb,
    private_mb,
    python,
    seconds,
    verdict,
    within,
)
from hfcore.model import calibration

BARE = """
import os, pyqtgraph as pg
app = pg.mkQApp(); view = pg.PlotWidget(); view.resize(1600, 940); view.show()
app.processEvents(); view.repaint(); os._exit(0)
"""
# The view is patched as its class is made, so that the command imports in its own order.
FIRST_IMAGE = """
import builtins, os, sys
build_class = builtins.__build_class__
def build_and_patch(body, name, *bases, **options):
    built = build_class(body, name, *bases, **options)
    if name == "ImageView":
        paint = built.paintEvent
        def paint_and_quit(view, event):
            paint(view, event)
            view._qimage.isNull() or os._exit(0)
        built.paintEvent = paint_and_quit
    return built
builtins.__build_class__ = build_and_patch
from hfviewer.app import main
main([sys.argv[1], "--clock", "receive"])
"""
IN_A_PROCESS = """
import sys
from pathlib import Path
from benchmarks import measure, window
print(measure.peak_private_mb(lambda: getattr(window, sys.argv[1])(Path(sys.argv[2]))))
"""


def opened(source, **options):
    from support.driver import Driver

    ui = Driver(source, **options)
    ui.window.resize(1600, 940)
    ui.wait()
    return ui


def settle(ui):
    """`wait_idle` without its naps, so that they are not measured."""
    from PySide6.QtCore import QEventLoop
    from PySide6.QtWidgets import QApplication

    QApplication.processEvents()
    while ui.session.workers.busy:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()


def step(ui, act, *arguments):
    return seconds(lambda: (act(*arguments), settle(ui)))


def random_times(ui, count):
    rng = random.Random(0)
    return [rng.randrange(ui.playhead.whole[0], ui.playhead.whole[1] - 10**9) for _ in range(count)]


def launch(data):
    path = recordings.drive(data)
    times = in_turn(lambda: python(FIRST_IMAGE, path), lambda: python(BARE), 7)
    yield at_most("launch to the drive's first image, against a bare pyqtgraph window", *times, 1.5)


def seeks_against_mcap(ui, paths, topics, decode):
    from mcap.reader import make_reader

    def read(reader, at):
        for topic in topics:
            decode(topic, next(reader.iter_messages(topic, at, at + 150_000_000))[2].data)

    with paths.open("rb") as file:
        reader, pairs = make_reader(file), []
        span = reader.get_summary().statistics
        for at in random_times(ui, 80):
            inside = span.message_start_time + (at - span.message_start_time) % (
                span.message_end_time - span.message_start_time - 10**9
            )
            pairs.append((step(ui, ui.playhead.seek, at), seconds(partial(read, reader, inside))))
    return map(statistics.median, zip(*pairs, strict=True))


def seek(data):
    import cv2

    path, store = recordings.drive(data), recordings.typestore()

    def decode(topic, raw):
        if topic == recordings.LIDAR:
            return store.deserialize_cdr(raw, "sensor_msgs/msg/PointCloud2").data.view("<f4")
        return cv2.imdecode(
            store.deserialize_cdr(raw, "sensor_msgs/msg/CompressedImage").data, cv2.IMREAD_COLOR
        )

    ui = opened(path)
    times = seeks_against_mcap(ui, path, (*recordings.CAMERAS, recordings.LIDAR), decode)
    yield at_most(
        "random seek until every panel is painted, against only reading and decoding", *times, 1
    )
    ui.viewer.close()


def longest_stall_ms(ui, duration=20):
    """Play, and measure how long the UI thread is kept from a timer."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    beats, loop = [], QEventLoop()
    heart = QTimer(interval=4, timerType=Qt.TimerType.PreciseTimer)
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    heart.timeout.connect(lambda: beats[-1] - beats[0] < duration or loop.quit())
    heart.start()
    ui.playhead.play(True)
    loop.exec()
    heart.stop()
    return np.diff(beats).max() * 1e3


def plots(data):
    from hfviewer.state.plots import Target, channel_rows

    rng, columns = np.random.default_rng(0), [f"{g}_{a}" for g in ("gyro", "accel") for a in "xyz"]
    noises = (rng.standard_normal((3_600_000, 6), np.float32) for _ in range(4))
    channels = {
        f"imu{n}": hf.Channel(noise, sample_rate=1000, columns=columns)
        for n, noise in enumerate(noises)
    }
    ui = opened(hf.Hyperframe(channels), measuring=False)
    for panel in list(ui.window.area.panels.values()):
        panel.close()
    for name, channel in channels.items():
        ui.session.rows_wanted.emit(channel_rows(name, channel), Target.NEW_PLOT)
        ui.wait()
    ui.session.time_link.show((0, 3 * 10**9))
    ui.wait()
    boxes = [box for panel in ui.window.area.panels.values() for box in panel.view.placed.boxes]
    assert sum(len(box.traced.lines) for box in boxes) == 24
    stall = longest_stall_ms(ui)
    name = "the longest stall while four plots of 6 × 3.6M samples play, and turn a page every 3 s"
    yield verdict(name, f"{stall:.0f} ms", "< 50 ms", stall < 50)
    ui.viewer.close()


def with_every_panel(path):
    """The drive's cameras, scene and plot, and a message panel. Its clocks are being measured."""
    ui = opened(path)
    ui.window.area.add_panel(["/imu"], "message")
    ui.wait()
    shown = {panel.spec.type for panel in ui.window.area.panels.values() if panel.isVisible()}
    assert shown == {"image", "scene", "plot", "message"} and ui.measuring.pending
    return ui


def playback(data):
    from hfviewer.panels.image.view import ImageView

    painted, paint = set(), ImageView.paintEvent
    ImageView.paintEvent = lambda view, event: (
        painted.add((view._name, view.tool.row)),
        paint(view, event),
    )[1]
    ui = with_every_panel(recordings.drive(data))
    scans, scene_view = set(), ui.panel(recordings.LIDAR).view
    show = scene_view.show_scene
    scene_view.show_scene = lambda image, cuboids: (
        scans.add(image.content.scans[0].row),
        show(image, cuboids),
    )
    stall = longest_stall_ms(ui)
    played = (ui.playhead.time_ns - ui.playhead.whole[0]) / 1e9
    rate = min(sum(name == camera for name, _ in painted) for camera in recordings.CAMERAS) / played
    yield verdict(
        "playback of the drive at 1×",
        f"{played:.1f} s in 20 s, {rate:.1f} images and {len(scans) / played:.1f} scans a second",
        "≥ 28 and 9.5",
        rate >= 28 and len(scans) / played >= 9.5,
    )
    yield verdict(
        "the UI thread's longest stall meanwhile", f"{stall:.0f} ms", "< 50 ms", stall < 50
    )
    ui.viewer.close()
    peak = float(python(IN_A_PROCESS, "playing", recordings.drive(data)))
    yield verdict("private memory meanwhile", f"{peak:.0f} MB", "≤ 300 MB", peak <= 300)


def street(points):
    """Scans at 10 Hz with poses. Their points are spread like a street's, in no order."""
    rng, times = np.random.default_rng(0), np.arange(12) / 10
    scans = [(rng.normal(size=(points, 4)) * [12, 12, 1, 1]).astype("f4") for _ in times]
    poses = np.column_stack([10 * times, np.zeros((len(times), 5)), np.ones(len(times))])
    columns = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    groups = {"position": columns[:3], "orientation": columns[3:]}
    mounted = {"metadata": {"calibration": calibration.mounting(np.eye(4))}}
    channels = {
        "lidar": hf.Channel(scans, times, kind="points", **mounted),
        "pose": hf.Channel(poses, times, columns=columns, groups=groups, **mounted),
    }
    return hf.Hyperframe(channels)


def plain_z_buffer(xyz, size):
    """The baseline: one projection and one `minimum.at` over all points, without any colour."""
    x, y, depth = xyz[1], xyz[2], xyz[0] + 100
    columns, rows = (
        (a / depth * 900 + n / 2).astype(int).clip(0, n - 1)
        for a, n in zip((x, y), size, strict=True)
    )
    np.minimum.at(np.full(size[0] * size[1], np.inf, "f4"), rows * size[0] + columns, depth)


def scene(data):
    ui = opened(street(120_000), measuring=False)
    panel = ui.panel("lidar")
    ui.window.area.enlarge("lidar", whole_window=False)
    panel.change(scans=10)
    ui.key("End")
    view = panel.view
    xyz = np.hstack([scan.xyz for scan in view.image.content.scans])

    def turn():
        view.look(replace(view.orbit, yaw=view.orbit.yaw + 0.02))
        settle(ui)

    ours, plain = in_turn(turn, partial(plain_z_buffer, xyz, view.image.look.size), 100)
    yield verdict(
        f"a step of orbiting {xyz.shape[1]:,} points at {view.width()}×{view.height()}",
        f"{ours * 1e3:.0f} ms against a bare z-buffer's {plain * 1e3:.0f} ms: {ours / plain:.2f}×",
        "≤ 33 ms",
        ours <= 0.033,
    )
    ui.viewer.close()


def playing(path):
    ui = with_every_panel(path)
    longest_stall_ms(ui)
    ui.viewer.close()


def scrubbing(path):
    ui = opened(path)
    for at in random_times(ui, 300):
        step(ui, ui.playhead.seek, at)
    ui.viewer.close()


def exporting(path):
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        hf.export(path, Path(folder) / "out.hframe", target=recordings.LIDAR, tolerance="50ms")


def memory(data):
    paths = [recordings.drive(data, length) for length in (60, 600)]
    for work in ("scrubbing", "exporting"):
        short, long = (float(python(IN_A_PROCESS, work, path)) for path in paths)
        measured = (
            f"{short:.0f} MB; {long:.0f} MB at ten times the length ({long / short - 1:+.0%})"
        )
        yield verdict(
            f"private memory while {work}",
            measured,
            "≤ 600 MB, +20%",
            short <= 600 and long <= 1.2 * short,
        )


def slider_steps(ui):
    return [step(ui, ui.window.align.slider.setValue, at) for at in range(40, 120, 2)]


def bag(data):
    path, lines = recordings.busy_bag(data), []
    store = recordings.typestore()

    def work():
        ui = opened(path)
        lines.append(within("150 topics for 20 min: tolerance slider", slider_steps(ui), 33))
        topics = list(ui.session.selection.shown_channels)
        times = seeks_against_mcap(
            ui,
            path / "part_0.mcap",
            topics,
            lambda _, raw: store.deserialize_cdr(raw, "geometry_msgs/msg/Vector3Stamped"),
        )
        lines.append(at_most("150 topics: random seek", *times, 1.5))
        ui.viewer.close()

    peak = peak_private_mb(work)
    yield from lines
    yield verdict("150 topics: private memory", f"{peak:.0f} MB", "≤ 600 MB", peak <= 600)


def signals(data):
    import pyqtgraph as pg

    from hfviewer.state.plots import channel_rows

    rng = np.random.default_rng(0)
    values = np.cumsum(rng.normal(size=(3_600_000, 6)), axis=0).astype(np.float32)
    values[rng.integers(len(values), size=20)] += 2000
    ui = opened(hf.Hyperframe({"imu": hf.Channel(values, sample_rate=1000)}))
    panel, plot = ui.panel("imu"), pg.PlotWidget()
    panel.plot.set_rows(tuple(channel_rows("imu", ui.document.frame.channels["imu"])))
    ui.wait()
    assert [len(box.traced.lines) for box in panel.view.placed.boxes] == [6]
    plot.resize(panel.view.size())
    for column in values.T:
        plot.plot(np.arange(len(values)) / 1000, np.ascontiguousarray(column), skipFiniteCheck=True)
    plot.setDownsampling(auto=True, mode="peak")
    plot.setClipToView(True)
    plot.show()
    ui.wait_for_clocks()
    pairs = []
    for _ in range(40):
        span = rng.uniform(900, 3600)
        start = rng.uniform(0, 3600 - span)
        view = round(start * 1e9), round((start + span) * 1e9)
        pairs.append(
            (step(ui, panel.plot.look, view), step(ui, plot.setXRange, start, start + span, 0))
        )
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    name = "pan and zoom 6 × 3.6M samples"
    yield within(name, [pair[0] for pair in pairs], 16)
    yield faster(f"{name}, against pyqtgraph's peak downsampling", ours, theirs, 2.5)
    ui.viewer.close()


def boxes(data):
    from PySide6.QtTest import QTest
    from support.driver import LEFT, PLAIN

    from hfcore.model.annotations.edits import Edits
    from hfcore.model.annotations.tracks import Track, make_keys
    from hfcore.model.edited import apply_edits

    frames, rng = 108_000, np.random.default_rng(0)
    jitter = rng.normal(0, 0.002, 36_000)
    images = np.broadcast_to(np.full((720, 1280, 3), 90, np.uint8), (frames, 720, 1280, 3))
    frame = hf.Hyperframe({
        "camera": hf.Channel(images, np.arange(frames) / 30),
        "imu": hf.Channel(rng.normal(size=(720_000, 6)), np.arange(720_000) / 200),
        "odometry": hf.Channel(rng.normal(size=(36_000, 3)), np.arange(36_000) / 10 + jitter),
    })  # fmt: skip
    keys = (
        make_keys(range(n * 100, n * 100 + 100), [[100, 100, 200, 200]] * 100) for n in range(1000)
    )
    tracks = {n: Track(n, "camera", "car", boxes) for n, boxes in enumerate(keys, 1)}
    ui = opened(apply_edits(frame, Edits(tracks=tracks)))
    yield within("tolerance slider on an hour with 100,000 boxes", slider_steps(ui), 33)
    view, moves, drops = ui.panel("camera").view, [], []
    for x in range(200, 600, 40):
        step(ui, QTest.mousePress, view, LEFT, PLAIN, ui.pixel(x, 200))
        moves += [step(ui, QTest.mouseMove, view, ui.pixel(x + dx, 200)) for dx in (10, 20, 30, 40)]
        drops.append(step(ui, QTest.mouseRelease, view, LEFT, PLAIN, ui.pixel(x + 40, 200)))
    assert ui.boxes(0)[0][0] > 480
    yield within("dragging a box there", moves, 33)
    yield within("letting go of it", drops, 33)
    ui.viewer.close()


def soak(data):
    from PySide6.QtTest import QTest
    from support.soak import PARTS, Soak
    from support.soak_recordings import write_recordings

    with tempfile.TemporaryDirectory() as folder:
        ui, paths, rounds = opened(None), write_recordings(Path(folder)), []
        soak, errors = Soak(ui, paths), []
        sys.excepthook = lambda *error: (errors.append(error[1]), traceback.print_exception(*error))
        for seed in range(10):
            alive = soak.run(1000, seed)
            QTest.qWait(2200)  # The window tidies up two seconds after a recording closes.
            rounds.append((*alive, private_mb()))
        ui.viewer.close()
    (widgets, threads, size), last = rounds[1], rounds[-1]
    measured = f"{len(errors)} errors; from action 2,000 on: {size:.0f} to {last[2]:.0f} MB, "
    measured += f"{threads} to {last[1]} threads, {widgets} to {last[0]} widgets"
    met = not errors and last[2] <= 1.1 * size and last[1] <= threads and last[0] <= widgets + 8
    yield verdict("10,000 random actions", measured, "no error, no growth", met)
    fewest = min(PARTS, key=soak.reached.__getitem__)
    measured = f"{len(PARTS) - len(soak.missed)} of {len(PARTS)}; "
    measured += f"the rarest ({fewest}) {soak.reached[fewest]} times"
    yield verdict("panels and tools that they reach", measured, "all", not soak.missed)


ROWS = {
    row.__name__: row
    for row in (launch, seek, playback, scene, memory, bag, signals, plots, boxes, soak)
}

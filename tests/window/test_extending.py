"""A new panel, exporter, annotation type or tracker is its own code and one registry line."""

import json

import numpy as np
import pytest
from PySide6.QtWidgets import QLabel

import hfcore as hf
from hfcore.editing.tracks import set_keyframe, start_track
from hfcore.exporters.base import AlignedFormat, NativeRateFormat
from hfcore.exporters.registry import FORMATS
from hfcore.model.annotations.registry import ANNOTATION_TYPES
from hfcore.model.annotations.types import AnnotationType
from hfcore.tracking.base import Tracker, TrackerResult
from hfcore.tracking.registry import TRACKERS
from hfviewer.panels.base import Panel
from hfviewer.panels.registry import PANEL_TYPES

SPHERE = AnnotationType(
    name="sphere",
    kind="spheres",
    owner_kind="points",
    owner_role="lidar",
    fields=("cx", "cy", "cz", "radius"),
    requirement="A sphere is a centre and a radius above zero",
    is_valid=lambda sphere: sphere[3] > 0,
    interpolate=lambda first, second, share: first + (second - first) * share[:, None] ** 2,
)
KEYPOINT = AnnotationType(
    "keypoint",
    "keypoints",
    "image",
    "camera",
    ("u", "v"),
    "A keypoint is (u, v)",
    resize=np.multiply,
)


class CountPanel(Panel):
    @staticmethod
    def accepts(channels):
        return len(channels) == 2

    def __init__(self, session, spec):
        super().__init__(session, spec)
        self.view, self.separator = QLabel(), spec.option("separator", ["/", "+"], "/")
        self.set_body(self.view)

    def options(self):
        return {"separator": self.separator}

    def refresh(self):
        rows = [self.session.playhead.row_of(name) for name in self.spec.channels]
        self.load(rows, lambda: self.separator.join(map(str, rows)))

    def show_result(self, result):
        self.view.setText(result)


def write_times(job):
    job.out.write_text(json.dumps([piece.times_ns.tolist() for piece in job.pieces]))


def write_counts(job):
    job.out.write_text(json.dumps({n: len(c) for n, c in job.frames[""].channels.items()}))


def hold_still(read, times_ns, first_row, first, last_row, last, advance):
    rows = np.arange(first_row + 1, last_row)
    return TrackerResult(rows, np.tile(first, (len(rows), 1)), rows >= 0, np.zeros(len(rows)))


@pytest.fixture
def registered():
    removers = [
        ANNOTATION_TYPES.register("sphere", SPHERE),
        ANNOTATION_TYPES.register("keypoint", KEYPOINT),
        TRACKERS.register("sphere", Tracker(hold_still, None)),
        FORMATS.register("times", AlignedFormat("Times", write_times, suffix=".times")),
        FORMATS.register("counts", NativeRateFormat("Counts", write_counts, suffix=".counts")),
        PANEL_TYPES.register("count", CountPanel),
    ]
    yield
    for remove in removers:
        remove()


def annotate(path):
    with hf.edit(path) as editor:
        ball = start_track(editor.history, "lidar", "ball", SPHERE)
        set_keyframe(editor.history, ball, 0, (0, 0, 0, 1))
        set_keyframe(editor.history, ball, 10, (4, 0, 0, 1))
        nose = start_track(editor.history, "camera", "nose", KEYPOINT)
        set_keyframe(editor.history, nose, 5, (40, 20))
        editor.set_box(editor.add_track("camera", "car"), 5, (2, 2, 8, 8))
        editor.save()
    return ball, nose


def test_an_annotation_type_is_edited_saved_aligned_and_exported(registered, rig_path, tmp_path):
    ball, _ = annotate(rig_path)
    hf.save(hf.load(rig_path), tmp_path / "copy.h5")
    hf.export(rig_path, tmp_path / "small.hframe", size=80, allow_extrapolate=True)
    expected = [(1.0, 0.0, 0.0, 1.0, ball, "ball", "interpolated", False)]
    for name, nose in (("rig.hframe", (40, 20)), ("copy.h5", (40, 20)), ("small.hframe", (20, 10))):
        channels = hf.load(tmp_path / name).channels
        assert channels["lidar/spheres"][5].tolist() == expected
        assert channels["camera/keypoints"][5][["u", "v"]].tolist() == [nose]
        assert len(channels["camera/boxes"][5]) == 1
    hf.export(rig_path, tmp_path / "folder", table="csv")
    assert "lidar/spheres" in (tmp_path / "folder/frames.csv").read_text()
    with hf.edit(rig_path) as editor:
        with pytest.raises(hf.HyperframeError, match="radius above zero"):
            set_keyframe(editor.history, ball, 3, (0, 0, 0, -1))
        with pytest.raises(hf.HyperframeError, match="holds spheres"):
            editor.set_box(ball, 3, (1, 1, 1, 1))
        assert editor.fill_track(ball).tracked == 9
        assert editor.frame.channels["lidar/spheres"][5][["cx", "origin"]].tolist() == [
            (0, "tracked")
        ]


def test_edits_of_an_unknown_type_are_refused_and_never_dropped(rig_path):
    removers = [ANNOTATION_TYPES.register(kind.name, kind) for kind in (SPHERE, KEYPOINT)]
    annotate(rig_path)
    for remove in removers:
        remove()
    with pytest.raises(hf.HyperframeError, match=r"type 'sphere'.*Upgrade"):
        hf.load(rig_path)


def test_the_window_lists_and_keyframes_tracks_of_a_new_type(registered, rig_path, show):
    ball, nose = annotate(rig_path)
    ui = show(rig_path)
    assert sum("ball" in lane.title for lane, _ in ui.timeline.placed_lanes()) == 1
    ui.viewer.seek(0.52)
    ui.session.selection.set(tracks=(ball, nose))
    ui.window.inspector.setCurrentIndex(2)
    ui.act("nudge_left")
    ui.act("copy")
    ui.session.selection.set(tracks=(ball,))
    ui.act("keyframe")
    assert ui.document.edits.tracks[ball].keys["position"].tolist() == [0, 5, 10]


def test_exporters_get_rows_or_a_cleaned_frame(registered, rig_path, tmp_path, show):
    with hf.edit(rig_path) as editor:
        editor.exclude(1, 2, channel="imu")
        editor.trim(stop=3)
        editor.save()
    hf.export(rig_path, tmp_path / "a.times", channels=["camera"], every=10)
    assert json.loads((tmp_path / "a.times").read_text()) == [[0, 10**9, 2 * 10**9]]
    hf.export(rig_path, tmp_path / "a.counts", start=0.5, channels=["camera", "imu"])
    assert json.loads((tmp_path / "a.counts").read_text()) == {"camera": 25, "imu": 150}
    ui = show(rig_path)
    ui.act("export")
    ui.pick(ui.dialog.fields._choices["format"], "Counts")
    assert ui.dialog.headline.text() == "255 samples"
    assert ui.dialog.output.text().endswith(".counts")
    assert not ui.dialog.fields._choices["tolerance"].isVisible()


def test_a_panel_of_two_channels_follows_the_playhead_and_is_remembered(registered, rig_path, show):
    ui = show(rig_path)
    panel = ui.window.area.add_panel(["camera", "imu"])
    panel.separator = "+"
    ui.viewer.seek(1.5)
    ui.wait()
    assert panel.view.text() == "15+150"
    ui.viewer.close()
    assert show(rig_path).panel(panel.spec.id).view.text() == "0+0"

"""A real detector pre-labels KITTI's drive 0048 in the window. `-n0 -s` prints the figures."""

import shutil
from collections import Counter

import pytest
from PySide6.QtCore import Qt
from support.box_scores import as_rows, matches, projected_tracklets, recall_and_precision

from hfcore.detection.hugging_face import has_assist
from hfviewer.commands import detections

pytestmark = pytest.mark.skipif(not has_assist(), reason="the assist extra is not installed")
CAMERA, MODEL = "image_02", "facebook/detr-resnet-50"


class Labeller:
    """Finishes the labels with the tracklets as its eyes. A key, click or drag is one action."""

    def __init__(self, ui, truth):
        self.ui, self.truth, self.actions = ui, truth, 0

    def key(self, *keys):
        self.ui.key(*keys)
        self.actions += len(keys)

    def fill_in(self, field, text):
        field.clear()
        field.insert(text)
        self.actions += 1

    def act(self, name):
        self.ui.act(name)
        self.actions += 1

    def press(self, button):
        self.ui.dialog.buttons[button].click()
        self.ui.viewer.wait_idle(timeout=1200)
        self.actions += 1

    @property
    def boxes(self):
        return list(self.ui.document.frame.channels[f"{CAMERA}/boxes"])

    def objects(self):
        """By true track, the track of ours that matches it most often."""
        counts = Counter((true, ours) for _, ours, true in matches(self.boxes, self.truth))
        return dict(reversed([pair for pair, _ in counts.most_common()]))

    def review(self):
        good = set(self.objects().values())
        document = self.ui.document
        while any(document.edits.tracks[number].pending for number in good):
            self.key("+" if self.ui.chosen.tracks[0] in good else "-")
        if any(track.pending for track in document.edits.tracks.values()):
            self.act("reject_pending")

    def go_to(self, number, row):
        """One click on a track's lane selects it and goes to that frame."""
        ui = self.ui
        title = f"{ui.document.edits.tracks[number].label} #{number}"
        time_ns = ui.document.frame.channels[CAMERA].timestamps_ns[row]
        ui.click(ui.timeline, ui.on_lane(title, (time_ns - ui.playhead.whole[0]) / 1e9))
        assert (ui.chosen.tracks, ui.playhead.row_of(CAMERA)) == ((number,), row)
        self.actions += 1

    def correct(self, true, ours):
        def rows(boxes, number):
            return [row for row, records in enumerate(boxes) if number in records["track"]]

        wanted = rows(self.truth, true)
        while extra := [row for row in rows(self.boxes, ours) if row not in wanted]:
            self.go_to(ours, extra[0])
            self.key("O")
        for _ in wanted:
            good = {row for row, *pair in matches(self.boxes, self.truth) if pair == [ours, true]}
            if not (wrong := [row for row in wanted if row not in good]):
                break
            # The frame that is furthest from a good one. Interpolation may mend those between.
            row = max(wrong, key=lambda row: min(abs(row - other) for other in good))
            self.go_to(ours, row)
            if self.ui.chosen.tool != "redraw":
                self.key("Shift+N")
                self.act("keep_box_tool")
            x, y, w, h = as_rows(self.truth[row][self.truth[row]["track"] == true])[0]
            self.ui.drag_pixels((x, y), (x + w, y + h), CAMERA)
            self.actions += 1


def test_detr_pre_labels_a_drive(real, show, tmp_path, monkeypatch):
    results = []
    apply = detections.apply_detection
    monkeypatch.setattr(
        detections, "apply_detection", lambda *given: results.append(apply(*given)) or results[0]
    )
    ui = show(shutil.copytree(real / "datasets/kitti-raw-0048", tmp_path / "drive"))
    ui.window.resize(1600, 1200)
    ui.window.resizeDocks([ui.window.docks.timeline], [420], Qt.Orientation.Vertical)
    user = Labeller(ui, projected_tracklets(real))
    user.key("Ctrl+D")
    user.fill_in(ui.dialog.model.lineEdit(), MODEL)
    user.fill_in(ui.dialog.classes, "car, truck=van")
    user.fill_in(ui.dialog.min_height.lineEdit(), "20")
    user.press("Detect")
    if ui.dialog:  # It is not yet in this computer's cache.
        user.press("Download")
        user.actions -= 1
    recall, precision = recall_and_precision(user.boxes, user.truth)
    user.review()
    reviewed = user.actions, *recall_and_precision(user.boxes, user.truth)
    for true, ours in user.objects().items():
        user.correct(true, ours)
    print(
        f"\n{results[0]} The detector took {results[0].seconds_per_image:.2f} s an image.\n"
        f"Recall {recall:.3f}, precision {precision:.3f}.\n"
        "Reviewed after {} actions: recall {:.3f}, precision {:.3f}.\n".format(*reviewed)
        + f"Finished after {user.actions} actions."
    )
    assert recall > 0.87 and precision > 0.7
    assert recall_and_precision(user.boxes, user.truth) == (1, 1)
    assert reviewed[0] <= 20 and user.actions <= 36

"""The Annotate tab's controls for reviewing a detector's tracks. They show while any is pending."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame

from hfcore.editing.detections import pending_tracks
from hfviewer.state.session import Session
from hfviewer.widgets.basic import RIGHT, Elided, action_button, column, label, quietly, row, tip
from hfviewer.widgets.fields import Slider


class DetectionControls(QFrame):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self.setObjectName("plain")
        self._session = session
        self._scores: list[float] = []
        """The slider steps through these, as a model's scores often crowd at one end."""
        self.count = Elided("muted", RIGHT)
        self.slider = Slider(Qt.Orientation.Horizontal)
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.setPageStep(1)
        self.slider.setToolTip(tip("Hide the detected tracks with a lower score"))
        self.slider.valueChanged.connect(self._moved)
        self.score = label(role="field")
        heading = row(label("Detections", "heading"), self.count)
        heading.setStretchFactor(self.count, 1)
        lines = (
            ("accept_track", "reject_track", "next_detection"),
            ("accept_shown", "reject_pending"),
        )
        buttons = [
            row(*(action_button(actions[name]) for name in line), spacing=4) for line in lines
        ]
        self.setLayout(column(heading, row(self.score, self.slider), *buttons, 4, spacing=4))
        self.hide()

    def _moved(self, step: int) -> None:
        self._session.selection.filter_by_score(self._scores[step] if step else 0.0)

    def refresh(self) -> None:
        chosen = self._session.selection.now
        pending = pending_tracks(self._session.document.edits)
        self.setVisible(bool(pending))
        if not pending:
            return
        # The present limit stays a step, so that tracks under it can always be brought back.
        self._scores = sorted({track.score or 0 for track in pending} | {chosen.min_score} - {0})
        step = bisect_left(self._scores, chosen.min_score)
        with quietly(self.slider):
            self.slider.setRange(0, len(self._scores) - 1)
            self.slider.setValue(step)
        self.score.setText(f"Score ≥ {self._scores[step]:.3f}")
        under = sum(map(chosen.filters_out, pending))
        hidden = f", {under:,} under the score" if under else ""
        self.count.setText(f"{len(pending) - under:,} to review{hidden}")

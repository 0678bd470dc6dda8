"""A strip under the toolbar that leads through the four jobs on the demo, one hint at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QToolBar

from hfcore.timing.units import SECOND
from hfviewer.state.session import Session
from hfviewer.widgets.basic import button, framed, label, row

_DISMISSED = "dismissed_hints"
_HEIGHT = 40
"""Two lines of text, so that the panels stay where they are from one hint to the next."""
_SIGN_IN_VIEW_NS = 2 * SECOND


def _go_to_sync(session: Session) -> None:
    session.commands.run("sync_tab")
    if session.measuring.clocks is None and not session.measuring.pending:
        session.measuring.measure_all()


def _go_to_align(session: Session) -> None:
    session.commands.run("align_tab")


def _go_to_boxes(session: Session) -> None:
    session.playhead.play(False)
    session.playhead.seek(session.playhead.whole[0] + _SIGN_IN_VIEW_NS)
    session.selection.set(channel=session.selection.now.camera, label="sign")
    for command in ("annotate_tab", "show_camera", "box_tool"):
        session.commands.run(command)


def _go_to_export(session: Session) -> None:
    session.commands.run("export")


@dataclass(frozen=True)
class Hint:
    name: str
    """What the settings know it by."""
    title: str
    text: str
    """`{fill}` stands for that action's key, which the user may have changed."""
    button: str
    go: Callable[[Session], None]


HINTS = (
    Hint(
        "sync",
        "Verify sync",
        "The demo's camera and lidar were recorded with wrong clocks. The Sync tab measures by how "
        "much, and Fix all corrects both.",
        "Show the Sync tab",
        _go_to_sync,
    ),
    Hint(
        "tolerance",
        "See what a tolerance does",
        "Each camera frame needs a lidar scan within the tolerance. Drag the slider down to 30 ms, "
        "and the timeline hatches the frames that have none.",
        "Show the Align tab",
        _go_to_align,
    ),
    Hint(
        "annotate",
        "Annotate",
        "Drag a box round a sign in the camera's image. Then press {fill}, and the box is tracked "
        "through the frames before and after.",
        "Draw a box",
        _go_to_boxes,
    ),
    Hint(
        "export",
        "Export",
        "An export has your clock corrections and boxes. Its dialog says how many frames stay at "
        "your tolerance, and why the others go.",
        "Open the export",
        _go_to_export,
    ),
)


class HintBar(QToolBar):
    def __init__(self, session: Session, actions: Mapping[str, QAction]) -> None:
        super().__init__(movable=False)
        self._session = session
        self._fill = actions["fill"]
        self.hint = HINTS[0]
        self.number = label(role="muted")
        self.title = label(role="heading")
        self.text = label(wrap=True)
        self.go = button("", lambda: self.hint.go(session), "outlined")
        self.next = button("", lambda: self._dismiss(self.hint), hint="Dismiss this hint")
        self.hide_all = button(
            "Hide hints", lambda: self._dismiss(*HINTS), hint="The Help menu brings them back"
        )
        buttons = (self.go, self.next, self.hide_all)
        for each in buttons:
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.next.setFixedWidth(60)
        layout = row(self.number, self.title, 6, self.text, *buttons, margins=(10, 0, 6, 0))
        layout.setStretchFactor(self.text, 1)
        card = framed(layout, "card")
        card.setFixedHeight(_HEIGHT)
        self.addWidget(framed(row(card, margins=(0, 0, 0, 5))))
        self._fill.changed.connect(self._show_text)

    def start(self) -> None:
        """Show the first hint that was not dismissed, if the demo is open."""
        dismissed = self._session.preferences.get(_DISMISSED)
        left = [hint for hint in HINTS if hint.name not in dismissed]
        self.setVisible(bool(left) and self._session.document.request.demo)
        if left:
            self.hint = left[0]
            self.number.setText(f"{HINTS.index(self.hint) + 1} of {len(HINTS)}")
            self.title.setText(self.hint.title)
            self.go.setText(self.hint.button)
            self.next.setText("Next" if left[1:] else "Done")
            self._show_text()

    def _show_text(self) -> None:
        key = self._fill.shortcut().toString() or "Fill in the Annotate tab"
        self.text.setText(self.hint.text.format(fill=key))

    def _dismiss(self, *hints: Hint) -> None:
        preferences = self._session.preferences
        before = preferences.get(_DISMISSED)
        preferences.set(_DISMISSED, [*before, *(h.name for h in hints if h.name not in before)])
        self.start()

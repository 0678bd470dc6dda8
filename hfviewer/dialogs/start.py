"""What the window shows while no recording is open."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QFrame

from hfviewer.state.session import Session
from hfviewer.widgets.basic import button, column, framed, label, row
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.theme import colours, icon


def recent_sets(session: Session) -> list[tuple[str, ...]]:
    listed = session.preferences.get("recent")
    return [tuple(map(str, paths)) for paths in listed if isinstance(paths, list) and paths]


def recent_folder(session: Session) -> Path | str:
    """Where a file dialog starts."""
    recent = recent_sets(session)
    return Path(recent[0][0]).parent if recent else ""


def recent_name(paths: tuple[str, ...]) -> str:
    return " + ".join(Path(path).name for path in paths)


class StartPage(QFrame):
    def __init__(
        self,
        session: Session,
        actions: Mapping[str, QAction],
        open_paths: Callable[[list[Path]], object],
    ) -> None:
        super().__init__()
        self.setObjectName("page")
        self._session = session
        self.recent = Listing(
            lambda paths: Entry(
                recent_name(paths), str(Path(paths[0]).parent), icon("open", colours.muted)
            ),
            "two lines",
            lambda paths: open_paths(list(map(Path, paths))),
        )
        self.recent.setFixedHeight(195)
        self.buttons = {
            name: button(text, actions[name].trigger, "primary" if name == "open" else "")
            for name, text in (
                ("open", "Open files…"),
                ("open_folder", "Open a folder…"),
                ("demo", "Try the demo"),
            )
        }
        formats = (
            "Or drop files or a folder here: MCAP, ROS bags, KITTI, EuRoC, TUM, LeRobot, video, "
            "tables, HDF5 or Zarr. They open in place and are never written to."
        )
        card = framed(
            column(
                label("hfviewer", "title"),
                label(
                    "Verify sync, see what a tolerance does, annotate, and export clean frames.",
                    "field",
                    wrap=True,
                ),
                12,
                row(*self.buttons.values()),
                label(formats, "muted", wrap=True),
                12,
                label("Recent", "heading"),
                self.recent,
                margins=(36, 30, 36, 24),
                spacing=8,
            ),
            "card",
        )
        card.setFixedWidth(580)
        self.setLayout(column(None, row(None, card, None), None))

    def showEvent(self, event: QShowEvent) -> None:
        self.recent.offer(
            recent_sets(self._session), "Recordings that you open will be listed here."
        )

"""The card with the channels and the findings."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from hfcore.model.channel import outline
from hfviewer.state.session import Session
from hfviewer.widgets.basic import column, label, row
from hfviewer.widgets.listing import Entry, Listing
from hfviewer.widgets.theme import channel_colour


class ChannelsCard(QFrame):
    def __init__(self, session: Session, findings: QWidget) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setMinimumWidth(190)
        self._session = session
        self._names = list[str]()
        self.filter = QLineEdit(placeholderText="Filter channels", clearButtonEnabled=True)
        self.filter.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.filter.returnPressed.connect(self.filter.clearFocus)
        self.filter.textChanged.connect(self._list_channels)
        self.channels = Listing(
            self._channel,
            "two lines",
            lambda name: session.selection.set(channel=name),
            session.panel_wanted.emit,
        )
        layout = column(
            row(4, label("Channels", "heading")),
            self.filter,
            self.channels,
            4,
            findings,
            margins=(6, 9, 6, 6),
            spacing=4,
        )
        for part in (self.channels, findings):
            layout.setStretchFactor(part, 1)
        self.setLayout(layout)
        session.document.opened.connect(self._opened)
        session.selection.changed.connect(
            lambda: self.channels.choose([session.selection.now.channel])
        )

    def _opened(self) -> None:
        names = self._names
        self._names = list(self._session.document.sensors)
        if names != self._names:
            self.filter.clear()
        self.filter.setVisible(len(self._names) > 7)
        self.channels.setMaximumHeight(
            max(len(self._names), 1) * (self.fontMetrics().height() + 23) + 6
        )
        self._list_channels()

    def _list_channels(self) -> None:
        wanted = self.filter.text().casefold()
        self.channels.offer(
            [name for name in self._names if wanted in name.casefold()], "No channel matches."
        )

    def _channel(self, name: str) -> Entry:
        channel = self._session.document.frame.channels.get(name)
        clock = " · receive time" if channel and channel.metadata.get("clock") == "receive" else ""
        return Entry(
            name,
            "" if channel is None else outline(channel) + clock,
            channel_colour(self._names, name),
        )

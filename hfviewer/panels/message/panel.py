"""The panel that shows the whole message or row at the playhead, as a tree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu

from hfcore.model.channel import Channel
from hfcore.model.field_paths import as_json, is_number
from hfcore.model.fields import decoded_message, has_messages, message_times, path_in, unit_of
from hfcore.model.messages import FieldPath, Message
from hfcore.timing.units import seconds_text, span_text
from hfviewer.panels.base import Panel
from hfviewer.panels.message.outline import Node
from hfviewer.panels.message.tree import MessageTree
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.session import Session


@dataclass(frozen=True, eq=False)
class ShownMessage:
    channel: Channel
    row: int
    message: Message | None
    about: list[Node]


def _read(channel: Channel, row: int) -> ShownMessage:
    message = decoded_message(channel, row)
    noun = "message" if has_messages(channel) else "sample"
    about = [Node(noun, f"{row + 1:,} of {len(channel):,}")]
    times = message_times(channel, row, message)
    for name, time_ns in times.items():
        if name == "received" and "captured" in times:
            delay_ns = time_ns - times["captured"]
            name += f" {'+' if delay_ns > 0 else ''}{span_text(delay_ns)}"
        about.append(Node(name, seconds_text(time_ns)))
    if message is None:
        about.append(Node("content", "absent or damaged"))
    return ShownMessage(channel, row, message, about)


def _copied_text(node: Node) -> str:
    if isinstance(node.value, str):
        return node.value
    if node.part and isinstance(node.value, dict):
        return as_json(dict(list(node.value.items())[node.part.start : node.part.stop]))
    if node.part:
        return as_json(node.value[node.part.start : node.part.stop])
    return node.text if is_number(node.value) else as_json(node.value)


class MessagePanel(Panel):
    tab_suffix = " (message)"

    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self.shown: ShownMessage | None = None
        saved = spec.options.get("open")
        self.view = MessageTree(
            set(map(str, saved)) if isinstance(saved, list) else None, self._unit
        )
        self._copier = self.new_request(QGuiApplication.clipboard().setText)
        self.view.activated.connect(self._plot)
        self.view.copy_wanted.connect(self._copy_current)
        self.view.picked.connect(lambda: session.selection.set(channel=self.name))
        self.view.customContextMenuRequested.connect(self.show_menu)
        self.set_body(self.view)

    def options(self) -> dict[str, Any]:
        return {"open": sorted(self.view.opened)} if self.view.opened else {}

    def reopen(self) -> None:
        self._clear()
        super().reopen()

    def _clear(self) -> None:
        self.shown = None
        self.view.show_message([], {})

    def refresh(self) -> None:
        channel, row = self.channel, self.session.playhead.row_of(self.name)
        if row is not None:
            self.load((row, channel.samples, channel.timebase), partial(_read, channel, row))
        self.view.notice = self.problem or ("This channel has no samples." if row is None else "")
        if self.view.notice:
            self._clear()
        self.say_distance(self.shown.row if self.shown else None)

    def show_result(self, result: ShownMessage) -> None:
        self.shown = result
        self.view.show_message(result.about, result.message or {})

    def _unit(self, path: FieldPath) -> str:
        return unit_of(self.shown.channel, path) if self.shown and path else ""

    def _plot(self, node: Node) -> None:
        if is_number(node.value):
            self.session.plot_wanted.emit(self.name, path_in(self.channel, node.path))

    def _copy(self, node: Node) -> None:
        """An image takes too long to write out on the UI thread."""
        self._copier.ask(partial(_copied_text, node))

    def _copy_current(self) -> None:
        if node := self.view.current_node:
            self._copy(node)

    def fill_menu(self, menu: QMenu) -> None:
        if node := self.view.current_node:
            plot = menu.addAction("Plot this field", partial(self._plot, node))
            plot.setEnabled(is_number(node.value))
            menu.addAction("Copy the value", partial(self._copy, node))
        if node and node.path:
            path = path_in(self.channel, node.path)
            menu.addAction("Copy the path", lambda: QGuiApplication.clipboard().setText(path))
        if self.shown and self.shown.message is not None:
            whole = Node("", self.shown.message)
            menu.addAction("Copy the message as JSON", partial(self._copy, whole))

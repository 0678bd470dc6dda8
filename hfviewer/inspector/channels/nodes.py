"""What the channel tree lists, and what a search leaves of it. Nothing here reads a sample."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from hfcore.model import fields
from hfcore.model.channel import Channel, outline
from hfcore.model.column_sets import MOST_COLUMNS, column_names, column_sets, split_stem
from hfcore.model.columns import without_unit
from hfviewer.state.plots import COLUMN, MESSAGE, WAVEFORM, Field, Row, channel_rows, set_rows

NAMESPACE, CHANNEL, GROUP, FIELD, TEXT, ALL_FIELDS, NOTE = range(7)
DERIVED = "Derived"
MOST_FOUND = 400
"""A search lists no more rows than this, so that typing stays quick."""
_MOST_CURVES = 36
"""Of one part of a message. That is a whole 6×6 covariance."""

Listed = Callable[[str], Sequence[fields.Field] | str]
"""Gives the fields of a channel's messages, or a note in their place."""


@dataclass(frozen=True, eq=False)
class Node:
    kind: int
    title: str
    channel: str = ""
    path: str = ""
    """What a search looks in, besides the channel's name. With that, it identifies the node."""
    value: Field | None = None
    """The field whose value at the playhead is shown."""
    find_children: Callable[[], list[Node]] | None = field(default=None, repr=False)
    opened: bool = False
    """Whether a search has found something inside."""

    @cached_property
    def children(self) -> list[Node]:
        return self.find_children() if self.find_children else []

    @property
    def key(self) -> tuple[int, str, str]:
        return self.kind, self.channel, self.path

    def fields(self) -> Iterator[Field]:
        if self.kind == FIELD and self.value:
            yield self.value
        for child in self.children:
            yield from child.fields()


def rows_of(nodes: Sequence[Node], channels: Mapping[str, Channel]) -> list[Row]:
    """The rows in which some nodes are plotted: one for each group, and one for single fields."""
    rows, singles = [], []
    for node in nodes:
        if node.kind == CHANNEL and not node.value:
            rows += channel_rows(node.channel, channels[node.channel])
        elif node.kind in (CHANNEL, FIELD) and node.value:
            singles.append(node.value)
        elif node.kind == GROUP and (found := list(node.fields())):
            if found[0].kind == COLUMN:
                rows += set_rows(node.channel, node.path, [each.name for each in found])
            else:
                rows.append(Row.of(found[:_MOST_CURVES]))
    return [*rows, Row.of(singles)] if singles else rows


def detail(channel: Channel) -> str:
    """The rate, or what stands in for it."""
    return outline(channel).rpartition(" · ")[2]


def tree(channels: Mapping[str, Channel], listed: Listed) -> list[Node]:
    return arranged([channel_node(name, ch, listed) for name, ch in channels.items()], channels)


def arranged(nodes: Sequence[Node], channels: Mapping[str, Channel]) -> list[Node]:
    """Channels' nodes under their namespaces, and then the derived signals."""
    derived = [node for node in nodes if channels[node.channel].layout.derived]
    roots = _in_namespaces([n for n in nodes if not channels[n.channel].layout.derived], "")
    if derived:
        roots.append(Node(NAMESPACE, DERIVED, find_children=lambda: derived, opened=True))
    return roots


def _in_namespaces(nodes: Sequence[Node], prefix: str) -> list[Node]:
    inside: dict[str, list[Node]] = {}
    for node in nodes:
        end = node.channel.find("/", len(prefix) + 1, -1)
        inside.setdefault(node.channel[: end + 1] or f"\0{node.channel}", []).append(node)
    found = []
    for space, members in inside.items():
        if space.startswith("\0"):
            found.append(replace(members[0], title=members[0].channel[len(prefix) :]))
            continue
        children = _in_namespaces(members, space)
        title = space[len(prefix) : -1]
        if len(children) == 1 and children[0].kind == NAMESPACE:
            found.append(replace(children[0], title=f"{title}/{children[0].title}"))
        else:
            found.append(Node(NAMESPACE, title, "", space, None, children.copy))
    return found


def channel_node(name: str, channel: Channel, listed: Listed) -> Node:
    node = Node(CHANNEL, name, name)
    has_more = fields.has_messages(channel) or fields.has_waveform(channel)
    names = channel.layout.columns if has_more else column_names(channel)
    if len(names) == 1 and not has_more:
        return replace(node, value=Field(name, names[0]))
    if names or has_more:
        return replace(node, find_children=partial(_inside_channel, name, channel, listed))
    return node


def _inside_channel(name: str, channel: Channel, listed: Listed) -> list[Node]:
    def leaf(title: str, column: str, group: str = "") -> Node:
        return Node(FIELD, title, name, f"{group} {column}".strip(), Field(name, column))

    nodes = []
    grouped: set[str] = set()
    for each in column_sets(channel):
        if each.group:
            stem, titles = split_stem(each.names)
            leaves = [leaf(t, c, each.group) for t, c in zip(titles, each.names, strict=True)]
            nodes.append(Node(GROUP, stem or each.group, name, each.group, None, leaves.copy))
            grouped.update(each.names)
    names = column_names(channel)
    nodes += [leaf(without_unit(column), column) for column in names if column not in grouped]
    if len(names) == MOST_COLUMNS:
        nodes.append(Node(NOTE, f"Only the first {MOST_COLUMNS:,} are listed", name))
    if fields.has_waveform(channel):
        nodes.append(Node(FIELD, "waveform", name, "waveform", Field(name, kind=WAVEFORM)))
    if not fields.has_messages(channel):
        return nodes
    inside = partial(_message_fields, name, listed)
    return [*nodes, Node(ALL_FIELDS, "all fields", name, find_children=inside)]


def _message_fields(name: str, listed: Listed) -> list[Node]:
    found = listed(name)
    return [Node(NOTE, found, name)] if isinstance(found, str) else _nested(name, found, 0)


def _nested(name: str, found: Sequence[fields.Field], depth: int) -> list[Node]:
    inside: dict[object, list[fields.Field]] = {}
    for each in found:
        inside.setdefault(each.steps[depth] if depth < len(each.steps) else None, []).append(each)
    nodes = []
    for step, members in inside.items():
        title = f"[{step}]" if isinstance(step, int) else str(step or "value")
        first = members[0]
        if len(members) == 1 and len(first.steps) <= depth + 1:
            kind = FIELD if first.numeric else TEXT
            nodes.append(
                Node(kind, title, name, f".{first.path}", Field(name, first.path, MESSAGE))
            )
        else:
            path = "." + ".".join(map(str, first.steps[: depth + 1]))
            nodes.append(
                Node(GROUP, title, name, path, None, partial(_nested, name, members, depth + 1))
            )
    return nodes


def search(channels: Mapping[str, Channel], listed: Listed, text: str) -> list[Node]:
    """The channels and fields whose full names have every word of `text`."""
    words = text.casefold().split()
    found: list[Node] = []
    room = MOST_FOUND
    for name, channel in channels.items():
        missing = [word for word in words if word not in name.casefold()]
        if missing and not _may_have(name, channel, listed, missing):
            continue
        if room <= 0:
            return [*arranged(found, channels), Node(NOTE, "More match. Type more of the name.")]
        node: Node | None = channel_node(name, channel, listed)
        if node and missing and not node.value:
            node = _matching(node, missing)
        if node:
            found.append(node)
            room -= _size(node)
    return arranged(found, channels) or [Node(NOTE, "Nothing matches.")]


def _may_have(name: str, channel: Channel, listed: Listed, words: Sequence[str]) -> bool:
    """A quick test, which saves making the nodes of most channels."""
    names = [*channel.layout.columns[:MOST_COLUMNS], *channel.layout.groups]
    if fields.has_messages(channel) and not isinstance(found := listed(name), str):
        names += [each.path for each in found]
    if fields.has_waveform(channel):
        names.append("waveform")
    everything = " ".join(names).casefold()
    return all(word in everything for word in words)


def _matching(node: Node, words: Sequence[str]) -> Node | None:
    if node.value:
        return node if all(_has(node.path.casefold(), word) for word in words) else None
    kept = [found for child in node.children if (found := _matching(child, words))]
    if len(kept) > 1 and kept[-1].kind == ALL_FIELDS:  # It mostly repeats the columns.
        kept[-1] = replace(kept[-1], opened=False)
    return replace(node, find_children=kept[:MOST_FOUND].copy, opened=True) if kept else None


def _has(path: str, word: str) -> bool:
    """The letter of an axis must stand alone."""
    if word in ("x", "y", "z", "w"):
        return word in "".join(c if c.isalpha() else " " for c in path).split()
    return word in path


def _size(node: Node) -> int:
    return 1 + (sum(map(_size, node.children)) if node.opened else 0)

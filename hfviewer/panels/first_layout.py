"""The panels that a recording opens with, and their places, when no layout is remembered."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.overview.first_screen import FirstScreen
from hfviewer.panels.plot.rows import with_distinct_colours
from hfviewer.panels.spec import PanelSpec
from hfviewer.state.plots import Field, Row, joint_row, rows_to_json

_MOST_ROWS = 4
_WIDER = 1.7
"""Plots, images and point clouds get so many times the room of another panel."""
_HIGHER = 1.25
"""Images are so many times as high as a few panels below them."""


@dataclass(frozen=True)
class Strip:
    """Panels side by side, or one above the other. Their ids are not yet chosen."""

    panels: list[PanelSpec]
    size: float
    """Its share of the room, relative to the other strips'."""


@dataclass(frozen=True)
class FirstLayout:
    strips: list[Strip]
    in_rows: bool
    """Whether the strips are rows. Otherwise they are columns."""


def share_of(panel: PanelSpec) -> float:
    return _WIDER if panel.type in ("plot", "image", "scene") else 1


def first_layout(screen: FirstScreen) -> FirstLayout:
    """Images lie above the rest. Without any, the plot has the whole height."""
    cameras = [PanelSpec("", "image", (name,)) for name in screen.cameras]
    cloud, trajectory, log, message = (
        [PanelSpec("", type, (name,))] if name else []
        for type, name in (
            ("scene", screen.cloud),
            ("trajectory", screen.trajectory),
            ("log", screen.log),
            ("message", screen.message),
        )
    )
    plot = _plot(screen)
    if not cameras:
        strips = [Strip(plot, _WIDER), Strip([*cloud, *trajectory, *log, *message], 1)]
    else:
        rest = [*plot, *trajectory, *log, *message]
        above, below = (cameras, cloud + rest) if len(rest) < 2 else (cameras + cloud, rest)
        height = _HIGHER if len(rest) < 2 else 1
        if len(cameras) > 2 and not below:
            above, below, height = cameras[:2], cameras[2:], 1
        strips = [Strip(above, height), Strip(below, 1)]
    return FirstLayout([strip for strip in strips if strip.panels], in_rows=bool(cameras))


def _plot(screen: FirstScreen) -> list[PanelSpec]:
    rows = [Row.of([Field(row.channel, c) for c in row.columns]) for row in screen.signals]
    rows = list(with_distinct_colours(rows))
    if pair := screen.comparison:
        joints = [joint_row(pair.action, pair.state, columns) for columns in pair.joints]
        rows = joints[: _MOST_ROWS - bool(rows)] + rows
    rows = rows[:_MOST_ROWS]
    names = tuple(dict.fromkeys(field.channel for row in rows for field in row.fields))
    return [PanelSpec("", "plot", names, {"rows": rows_to_json(rows)})] if rows else []

"""Changes to a plot's rows. Each function returns the new rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hfcore.model.column_sets import MOST_IN_A_SET
from hfviewer.state.plots import Curve, Field, Row
from hfviewer.widgets.theme import colours

Rows = tuple[Row, ...]
UnitOf = Callable[[Field], str]
_LONE_COLOURS = (2, 3, 1, 4, 0, 5, 6, 7)
"""The theme starts with red, green and blue, which suit x, y and z. A lone curve starts blue."""


@dataclass(frozen=True)
class Place:
    row: int
    inside: bool
    """Whether curves join that row. Otherwise they get new rows before it."""


def added(rows: Rows, new: Sequence[Row], unit_of: UnitOf, place: Place | None = None) -> Rows:
    """Without a `place`, a single row joins the last row of its unit, and others go at the end."""
    if place is None:
        new = [row for row in new if row_showing(rows, row) is None]
        place = _usual_place(rows, new, unit_of)
    if place.inside and rows[place.row].takes_curves and all(row.takes_curves for row in new):
        joined = rows[place.row]
        for row in new:
            joined = _joined(joined, row.curves, unit_of)
        return changed(rows, place.row, curves=joined.curves, limits=None, right_limits=None)
    at = place.row + place.inside
    for row in new:
        if len(row.curves) == 1:
            row = replace(row, curves=(replace(row.curves[0], colour=_free_colour(rows)),))
        rows = (*rows[:at], row, *rows[at:])
        at += 1
    return rows


def with_distinct_colours(rows: Sequence[Row]) -> Rows:
    """For a new plot: curves that are alone in their rows get different colours."""
    return added((), rows, lambda _: "", Place(0, False)) if rows else ()


def row_showing(rows: Rows, wanted: Row) -> int | None:
    for at, row in enumerate(rows):
        shown = {curve.field for curve in row.curves if not curve.hidden}
        if row.spectrogram == wanted.spectrogram and shown.issuperset(wanted.fields):
            return at
    return None


def _usual_place(rows: Rows, new: Sequence[Row], unit_of: UnitOf) -> Place:
    if len(new) == 1 and new[0].takes_curves:
        units = set(map(unit_of, new[0].fields))
        for at, row in reversed(list(enumerate(rows))):
            has_room = len(row.curves) + len(new[0].curves) <= MOST_IN_A_SET
            alike = units != {""} and units == set(map(unit_of, row.fields))
            if row.takes_curves and ((has_room and alike) or {*row.fields} >= {*new[0].fields}):
                return Place(at, True)
    return Place(len(rows), False)


def _joined(row: Row, curves: Sequence[Curve], unit_of: UnitOf) -> Row:
    """A curve whose unit is known to differ from the left axis's goes on the right axis."""
    for curve in curves:
        if curve.field in row.fields:
            (row,) = with_curve((row,), 0, row.fields.index(curve.field), hidden=False)
            continue
        left = {unit_of(other.field) for other in row.curves if not other.on_right} - {""}
        on_right = bool(left) and unit_of(curve.field) not in {"", *left}
        new = replace(curve, colour=_free_colour((row,)), on_right=on_right)
        row = replace(row, curves=(*row.curves, new))
    return row


def _free_colour(rows: Rows) -> int:
    uses = Counter(curve.colour % len(colours.curves) for row in rows for curve in row.curves)
    return min(_LONE_COLOURS, key=uses.__getitem__)


def changed(rows: Rows, at: int, **changes: Any) -> Rows:
    """A row that is left without curves is removed."""
    row = replace(rows[at], **changes)
    if all(curve.on_right for curve in row.curves):
        row = replace(row, curves=tuple(replace(c, on_right=False) for c in row.curves))
    return (*rows[:at], *([row] if row.curves else []), *rows[at + 1 :])


def with_curve(rows: Rows, at: int, curve: int, **changes: Any) -> Rows:
    curves = list(rows[at].curves)
    curves[curve] = replace(curves[curve], **changes)
    return changed(rows, at, curves=tuple(curves))


def without_curve(rows: Rows, at: int, curve: int) -> Rows:
    curves = rows[at].curves
    return changed(rows, at, curves=curves[:curve] + curves[curve + 1 :])


def without_channel(rows: Rows, name: str) -> Rows:
    for at in reversed(range(len(rows))):
        kept = tuple(curve for curve in rows[at].curves if curve.field.channel != name)
        rows = changed(rows, at, curves=kept)
    return rows


def with_field_split(rows: Rows, at: int, whole: Field, parts: Sequence[Field]) -> Rows:
    """A curve for each of `parts` in place of that for `whole`. A spectrogram takes the first."""
    curves: list[Curve] = []
    for curve in rows[at].curves:
        own = parts[:1] if rows[at].spectrogram else parts
        fields = own if curve.field == whole else [curve.field]
        curves += [replace(curve, field=f, colour=curve.colour + n) for n, f in enumerate(fields)]
    return changed(rows, at, curves=tuple(curves))


def soloed(rows: Rows, at: int, curve: int) -> Rows:
    """Hide the row's other curves, or show them again if they are all hidden."""
    curves = rows[at].curves
    hide = not all(other.hidden for n, other in enumerate(curves) if n != curve)
    solo = tuple(replace(other, hidden=hide and n != curve) for n, other in enumerate(curves))
    return changed(rows, at, curves=solo)


def moved_curve(rows: Rows, at: int, curve: int, place: Place, unit_of: UnitOf) -> Rows:
    if place == Place(at, True):
        return rows
    moving = replace(rows[at].curves[curve], on_right=False)
    rest = without_curve(rows, at, curve)
    if len(rest) < len(rows) and place.row > at:
        place = replace(place, row=place.row - 1)
    return added(rest, [Row((moving,), rows[at].spectrogram)], unit_of, place)


def fitted_values(rows: Rows) -> Rows:
    return tuple(replace(row, limits=None, right_limits=None) for row in rows)

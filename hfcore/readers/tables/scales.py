"""The factors by which a table's header says to multiply its columns."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hfcore.model.columns import family_of, infer_groups, split_unit, words
from hfcore.readers.tables.table import Column, Table

_GYROFLOW = {"gscale": "rad/s", "ascale": "g", "mscale": "gauss"}
"""Gyroflow's keys, with the unit that each gives."""
_SCALE = re.compile(
    r"(?P<subject>.*?) ?(scale|scaling|(?P<factor>(scale|scaling) factor|multiplier))"
)
_TIME_SCALE = re.compile(r"(t|time|timestamp) ?scale( factor)?")


def _factor(value: object) -> float | None:
    with suppress(ValueError):
        factor = float(str(value).replace(",", "."))
        return factor if math.isfinite(factor) and factor else None
    return None


def seconds_per_tick(table: Table) -> float | None:
    """The stated factor from the time column's numbers to seconds."""
    for key, value in table.facts.items():
        factor = _factor(value) if _TIME_SCALE.fullmatch(" ".join(words(key))) else None
        # Elsewhere a time scale above 1 counts the ticks in a second.
        if factor and factor > 0 and (factor <= 1 or key == "tscale"):
            return factor
    return None


def _about(subject: str, columns: list[Column]) -> list[Column]:
    """The columns that a key's first words stand for: one by name, a sensor's axes, or all."""
    named = [column for column in columns if " ".join(words(column.name)) == subject]
    if named or not subject:
        return named or columns
    groups = infer_groups([c.name for c in columns], [c.unit for c in columns])
    return [columns[at] for at in groups.get(family_of(subject) or subject, ())]


def _is_raw(column: Column) -> bool:
    assert column.numbers is not None
    return not np.nan_to_num(column.numbers.astype(float) % 1).any()


def scaled(table: Table, columns: list[Column]) -> tuple[list[Column], list[str]]:
    """The numeric `columns` with the stated factors applied, and a phrase about each factor.

    A plain "scale" may also be a sensor's range or a divisor, so outside Gyroflow's logs it must be
    below 1. Columns with decimals were scaled before they were written.
    """
    changed: dict[Column, Column] = {}
    notes = []
    for key, value in table.facts.items():
        bare, unit = split_unit(key)
        found = _SCALE.fullmatch(" ".join(words(bare)))
        factor = _factor(value) if found else None
        chosen = _about(found["subject"], columns) if found and factor else []
        if not (found and factor and chosen):
            continue
        names = ", ".join(column.name for column in chosen[:4])
        is_factor = found["factor"] or abs(factor) < 1
        if key in _GYROFLOW or (is_factor and all(map(_is_raw, chosen))):
            for column in chosen:
                assert column.numbers is not None
                new_unit = _GYROFLOW.get(key) or unit or column.unit
                changed[column] = replace(column, numbers=column.numbers * factor, unit=new_unit)
            phrase = f"has {names} multiplied by its stated {key}, {factor:g}"
        else:
            phrase = (
                f"states {key} {factor:g}, which is not applied: it may be no factor of {names}"
            )
        if factor != 1:
            notes.append(phrase)
    return [changed.get(column, column) for column in columns], notes

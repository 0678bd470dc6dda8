"""BORIS: a project, or its events exported as a tabular or aggregated table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import LabelFormat, Labels, head, is_comment, only, parse_json
from hfcore.labelformats.documents import checking, files_like, media_name, within_limit
from hfcore.labelformats.range_tables import (
    MILLISECOND,
    add_range,
    is_table_file,
    parse_time,
    require_ranges,
    tables,
)
from hfcore.text.cells import is_absent
from hfcore.text.encoding import read_text
from hfcore.timing.units import LIMIT_NS, SECOND

_NO_SUBJECT = "No focal subject"
_UNPAIRED = "states that lack a start or a stop"
_UNTIMED = "events without a time"
_UNDEFINED = "events that the ethogram defines as neither states nor points"
_COMMENTS = "comments on events"
_MIN_DATE_NS = 10**8 * SECOND
"""Times from here on (three years) are dates, which a live observation can be set to record."""
_PLAYER = re.compile(r"(?i)\|?\s*player #\d+:\s*")

Playlist = list[tuple[str, int | None]]
"""Each of a player's files in turn, with the time at which it starts if that is known."""


@dataclass
class _Observation:
    name: str
    players: list[Playlist]
    events: Labels = field(default_factory=lambda: Labels("BORIS"))
    started: dict[tuple[str, str], int] = field(default_factory=dict)
    """The start of each state that has not stopped yet, by its subject and text."""

    def add(self, start: int, stop: int, subject: str, text: str) -> None:
        add_range(self.events, start, stop, text, "" if subject == _NO_SUBJECT else subject)

    def switch(self, time: int, subject: str, text: str, status: str = "") -> None:
        """Start a state, or stop it if it is on. A `status` says which is meant."""
        start = self.started.pop((subject, text), None)
        if start is not None and status != "START":
            self.add(start, time, subject, text)
            return
        self.events.skipped[_UNPAIRED] += start is not None or status == "STOP"
        if status != "STOP":
            self.started[subject, text] = time


def _is_project(file: Path) -> bool:
    named = file.suffix.lower() == ".boris"
    text = head(file).lstrip()
    return text.startswith("{") and (named or '"project_format_version"' in text)


def find(path: Path) -> Path | None:
    if is_table_file(path):
        text = head(path)
        return path if "behavior" in text.lower() and _event_table(text) else None
    return only(path, list(files_like(path, "*.boris", _is_project)))


def read(path: Path, encoding: str | None) -> Labels:
    if _is_project(within_limit(path)):
        observations = list(_from_project(parse_json(path, encoding)))
    else:
        observations = _from_table(read_text(path, encoding))
    labels = Labels("BORIS")
    for observation in observations:
        labels.tasks += _tasks(observation)
    return require_ranges(labels)


def _time(value: Any) -> int:
    return parse_time(str(value).strip(), "s", Labels(""))


def _text(behavior: str, modifiers: list[str]) -> str:
    chosen = [text.strip() for text in modifiers if text.strip() not in ("", "None", "NA")]
    return f"{behavior} ({', '.join(chosen)})" if chosen else behavior


def _playlist(files: list[str], lengths: list[Any], start: int | None) -> Playlist:
    playlist = []
    for file, length in zip(files, chain(lengths, repeat(None)), strict=False):
        playlist.append((media_name(file), start))
        start = None if start is None or is_absent(str(length)) else start + _time(length)
    return playlist


def _tasks(observation: _Observation) -> Iterator[Labels]:
    """The events on each file of the first player. The other players show the same events."""
    events = observation.events
    events.skipped[_UNPAIRED] += len(observation.started)
    first, *others = [player for player in observation.players if player] or [[("", 0)]]
    beside = {name: start for player in others for name, start in player if start is not None}
    starts = [-LIMIT_NS, *(start for _, start in first[1:]), LIMIT_NS]
    for at, ((name, start), (low, high)) in enumerate(zip(first, pairwise(starts), strict=True)):
        media = {name: start or 0} | beside if name else {}
        task = Labels("BORIS", media_starts=media, resolution_ns=MILLISECOND)
        task.title = observation.name
        task.made_for = (*media, observation.name) if at == 0 and observation.name else (*media,)
        task.skipped = events.skipped  # It is reported once, with the first task that is taken.
        if low is not None:
            high = LIMIT_NS if high is None else high
            task.ranges = [s for s in events.ranges if s.stop_ns > low and s.start_ns < high]
            task.episodes = [""] * len(task.ranges)
        task.from_start = all(span.start_ns < _MIN_DATE_NS for span in task.ranges)
        yield task


def _from_project(project: Any) -> Iterator[_Observation]:
    with checking("The project"):
        behaviors = project["behaviors_conf"].values()
        kinds = {item["code"]: str(item["type"]).lower() for item in behaviors}
        entries = list(project["observations"].items())
    for name, entry in entries:
        with checking(f"The observation {name!r}"):
            observation = _Observation(name, list(_project_players(entry)))
            timed = [event for event in entry["events"] if not is_absent(str(event[0]))]
            observation.events.skipped[_UNTIMED] = len(entry["events"]) - len(timed)
            for seconds, subject, behavior, modifiers, *rest in sorted(
                timed, key=lambda event: float(event[0])
            ):
                time, text = _time(seconds), _text(behavior, modifiers.split("|"))
                observation.events.skipped[_COMMENTS] += any(rest[:1])
                if "state" in kinds.get(behavior, ""):
                    observation.switch(time, subject, text)
                elif "point" in kinds.get(behavior, ""):
                    observation.add(time, time, subject, text)
                else:
                    observation.events.skipped[_UNDEFINED] += 1
        yield observation


def _project_players(entry: dict[str, Any]) -> Iterator[Playlist]:
    info = entry.get("media_info") or {}
    offset = _time(entry.get("time offset") or 0)
    for player, files in sorted((entry.get("file") or {}).items()):
        start = offset + _time(info.get("offset", {}).get(player) or 0)
        if entry.get("media_creation_date_as_offset"):
            yield [(media_name(f), start + _time(info["media_creation_time"][f])) for f in files]
        else:
            yield _playlist(files, [info.get("length", {}).get(f) for f in files], start)


def _event_table(text: str) -> tuple[list[list[str]], int] | None:
    """The rows, and the index of the header among them."""
    for rows in tables(text):
        for at, row in enumerate(rows):
            titles = set(map(_title, row))
            aggregated = {"start (s)", "stop (s)"} <= titles
            tabular = "time" in titles and titles & {"status", "behavior type"}
            if "behavior" in titles and (aggregated or tabular):
                return rows, at
    return None


def _title(cell: str) -> str:
    return " ".join(cell.lower().replace("_", " ").split())


def _from_table(text: str) -> list[_Observation]:
    if (table := _event_table(text.rstrip("\0\x1a"))) is None:
        raise HyperframeError(
            "It has no columns Behavior and Time or Start (s). Export tabular or aggregated events."
        )
    rows, header_at = table
    header = list(map(_title, rows[header_at]))
    # Up to BORIS 7, what holds for the whole observation is listed above the header.
    above = {_title(row[0]): row[1] for row in rows[:header_at] if len(row) > 1}
    observations: dict[str, _Observation] = {}
    for number, row in enumerate(rows[header_at + 1 :], header_at + 2):
        if not "".join(row).strip() or is_comment(row[0]) or row == rows[header_at]:
            continue
        cells = above | dict(zip(header, map(str.strip, row), strict=False))
        with checking(f"Line {number}"):
            name = cells.get("observation id", "")
            if name not in observations:
                observations[name] = _Observation(name, _table_players(cells))
            _add_row(observations[name], cells)
    return list(observations.values())


def _table_players(cells: dict[str, str]) -> list[Playlist]:
    """The first player's files. A table does not give the offsets of the other players."""
    source = cells.get("source") or _row_file(cells)
    files = next(filter(None, _PLAYER.split(source)), "").split(";")
    lengths = cells.get("media duration (s)", "").split("|")[0].split(";")
    offset = cells.get("time offset (s)", "")
    start = 0 if is_absent(offset) else _time(offset)
    return [_playlist([file for file in files if not is_absent(file)], lengths, start)]


def _row_file(cells: dict[str, str]) -> str:
    """The video that an event is on, as BORIS 7 gives it."""
    return cells.get("media file path") or cells.get("media file", "")


def _add_row(observation: _Observation, cells: dict[str, str]) -> None:
    skipped = observation.events.skipped
    if _table_players(cells) != observation.players:
        if "source" in cells:
            raise HyperframeError(
                "its source or time offset is not that of the lines above. Correct it."
            )
        skipped["events on a later video, whose start only the .boris project gives"] += 1
        return
    if not cells["behavior"]:
        raise HyperframeError("it has no behavior. Correct it.")
    modifiers = [cell for title, cell in cells.items() if title.startswith("modifier")]
    text = _text(cells["behavior"], "|".join(modifiers).split("|"))
    subject = cells.get("subject", "")
    status = (cells.get("status") or cells.get("behavior type", "")).upper()
    start = cells["start (s)"] if "start (s)" in cells else cells["time"]
    skipped[_COMMENTS] += any(cell for title, cell in cells.items() if title.startswith("comment"))
    if is_absent(start):
        skipped[_UNTIMED] += 1
    elif status in ("START", "STOP"):
        observation.switch(_time(start), subject, text, status)
    elif status == "POINT":
        observation.add(_time(start), _time(start), subject, text)
    elif "start (s)" not in cells:
        raise HyperframeError(f"{status!r} is not START, STOP or POINT. Correct it.")
    elif is_absent(cells["stop (s)"]) or cells["stop (s)"].upper() == "UNPAIRED":
        skipped[_UNPAIRED] += 1
    else:
        observation.add(_time(start), _time(cells["stop (s)"]), subject, text)


FORMAT = LabelFormat("BORIS", find, read)

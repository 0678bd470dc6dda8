"""The lines of a log, diagnostics or text channel, each with a level, a source and a text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from hfcore.model.channel import Channel
from hfcore.model.columns import words
from hfcore.model.field_paths import plain
from hfcore.model.messages import Message, short_type

SEVERITIES = {"": 1, "DEBUG": 0, "INFO": 1, "OK": 1, "WARN": 2, "STALE": 3, "ERROR": 3, "FATAL": 4}
"""Of each level. A line without one counts as information."""
_LOG_LEVELS = {
    "rosgraph_msgs": {1: "DEBUG", 2: "INFO", 4: "WARN", 8: "ERROR", 16: "FATAL"},
    "rcl_interfaces": {10: "DEBUG", 20: "INFO", 30: "WARN", 40: "ERROR", 50: "FATAL"},
    "foxglove": {1: "DEBUG", 2: "INFO", 3: "WARN", 4: "ERROR", 5: "FATAL"},
}
_DIAGNOSTIC_LEVELS = {0: "OK", 1: "WARN", 2: "ERROR", 3: "STALE"}
_SPELLINGS = {"TRACE": "DEBUG", "WARNING": "WARN", "CRITICAL": "FATAL"}
_LEVEL = "TRACE|DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL"
# In capitals after nothing but a time, or in any case in brackets or before a colon.
_LEVEL_IN_TEXT = re.compile(
    rf"[\W\dTZ]{{0,48}}?(?:\b({_LEVEL})\b|(?i:\[ ?({_LEVEL}) ?\]|\b({_LEVEL}):))"
)
_SAVED_LOG_LINE = re.compile(r"([A-Z]+) (.*?): (.*)", re.DOTALL)
"""How a `Log` message reads as a text sample, which is all that our own layouts keep of it."""
_TYPE_WORDS = {"log", "diagnostic", "string", "text"}


class Line(NamedTuple):
    level: str
    """A key of `SEVERITIES`."""
    source: str
    text: str


def is_log(channel: Channel) -> bool:
    """Whether the samples are lines for people to read, unlike `/tf`. It reads nothing."""
    if channel.kind != "text" or channel.samples.form != "text":
        return False
    type_name = channel.metadata.get("type")
    return not type_name or bool(_TYPE_WORDS & set(words(short_type(str(type_name)))))


def log_levels(type_name: str) -> dict[int, str]:
    """The names of the levels of a `Log` message's type. Empty for any other type."""
    package = re.split(r"[/.:]", type_name)[0].replace("foxglove_msgs", "foxglove")
    return _LOG_LEVELS.get(package, {}) if short_type(type_name) == "Log" else {}


def _level(value: Any, numbered: dict[int, str]) -> str:
    if isinstance(value, str):
        name = _SPELLINGS.get(value.upper(), value.upper())
        return name if name in SEVERITIES else ""
    return numbered.get(value, "") if isinstance(value, int) else ""


def _text_line(text: str) -> Line:
    found = _LEVEL_IN_TEXT.match(text)
    return Line(_level(found[found.lastindex or 0], {}) if found else "", "", text)


def _status_line(status: Message) -> Line:
    listed = status.get("values")
    pairs = [pair for pair in listed if isinstance(pair, dict)] if isinstance(listed, list) else []
    values = ", ".join(f"{pair.get('key')}: {pair.get('value')}" for pair in pairs)
    text = " · ".join(filter(None, [str(status.get("message") or ""), values]))
    return Line(_level(status.get("level"), _DIAGNOSTIC_LEVELS), str(status.get("name", "")), text)


class LineRules:
    """Turns the messages of one channel into lines."""

    def __init__(self, channel: Channel) -> None:
        type_name = str(channel.metadata.get("type") or "")
        self._levels = log_levels(type_name)
        self._is_diagnostics = "Diagnostic" in type_name
        self.needed: tuple[str, ...] = ()
        """The fields that make a line. If it is empty, any may."""
        if self._levels:
            self.needed = ("level", "name", "msg", "message")
        elif type_name.startswith("std_msgs/"):
            self.needed = ("data",)
        self._only_text = channel._messages is None

    def lines(self, message: Message | None) -> Iterator[Line]:
        """One line, or for diagnostics one for each status."""
        if message is None:
            yield Line("", "", "(absent or damaged)")
        elif self._only_text:
            yield from self._lines_of_text(str(message.get("text", "")))
        else:
            yield from self._lines_of_message(message)

    def _lines_of_text(self, text: str) -> Iterator[Line]:
        saved = None
        if self._is_diagnostics:
            with suppress(ValueError):
                saved = json.loads(text)
        if isinstance(saved, dict):
            yield from self._lines_of_message(saved)
        elif self._levels and (found := _SAVED_LOG_LINE.fullmatch(text)):
            yield Line(_level(found[1], {}), found[2], found[3])
        else:
            yield _text_line(text)

    def _lines_of_message(self, message: Message) -> Iterator[Line]:
        text = message.get("msg", message.get("message"))
        if self._is_diagnostics:
            listed = message.get("status")
            for status in listed if isinstance(listed, list) else [message]:
                yield _status_line(status) if isinstance(status, dict) else _text_line(str(status))
        elif isinstance(text, str) and "level" in message:
            yield Line(_level(message["level"], self._levels), str(message.get("name", "")), text)
        else:
            rest = [v for name, v in message.items() if name not in ("header", "timestamp")]
            if len(rest) == 1 and isinstance(rest[0], str):
                yield _text_line(rest[0])
            else:
                yield Line("", "", json.dumps(plain(message), ensure_ascii=False, default=str))

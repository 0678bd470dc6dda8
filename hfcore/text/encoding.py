"""Detecting a text file's encoding, and decoding it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hfcore.errors import Advice, HyperframeError, reading

_PREFERENCE = {
    "utf_8": 0,
    "utf_16": 0,
    "utf_32": 0,
    "cp1252": 1,
    "latin_1": 2,
    "utf_16_le": 3,
    "utf_16_be": 3,
}
"""The encodings that are detected, with their rank. The user must name any other.

With more candidates, charset_normalizer misreads Western European text.
"""
_MAX_CHAOS = 2
"""The limit on charset_normalizer's chaos score.

Tables of numbers and symbols score up to about 1, and UTF-16 read as single bytes about 4.
"""
_ALIGNMENT = 4


def encoding_of(data: bytes) -> str:
    """The codec for a text file's bytes."""
    from charset_normalizer import from_bytes

    # A logger that loses power leaves zero bytes after its text. They are ignored.
    size = len(data.rstrip(b"\0"))
    text = data[: size + -size % _ALIGNMENT]
    matches = from_bytes(
        text, cp_isolation=list(_PREFERENCE), threshold=_MAX_CHAOS, preemptive_behaviour=False
    )
    if not matches:
        raise HyperframeError(
            "it is not text in a known encoding. If it is text, pass --encoding.",
            code="not_text",
            options=["encoding"],
        )
    # The library's best match may be cp1252 for valid UTF-8 that has symbols such as Δ.
    return min(matches, key=lambda match: (_PREFERENCE[match.encoding], match.chaos)).encoding


def whole_characters(head: bytes) -> bytes:
    """A file's first bytes, cut back so that they do not end within a character."""
    step = _ALIGNMENT if b"\0" in head[:64] else 1  # Only UTF-16 and UTF-32 have zeros in them.
    end = len(head) - len(head) % step
    while end and not head[end - min(step, 2) : end].isascii():
        end -= step
    return head[:end] or head


def legacy_note(encoding: str) -> Advice | None:
    """Any text decodes as Windows-1252, so the user is told when that was the choice."""
    if encoding not in ("cp1252", "latin_1"):
        return None
    text = (
        "is not Unicode, and is read as Western European. If its text looks wrong, pass --encoding"
    )
    return Advice(text, "encoding")


def check_encoding(name: str | None) -> None:
    try:
        b"a".decode("utf-8" if name is None else name, "ignore")
    except (LookupError, TypeError, ValueError):
        raise HyperframeError(
            f"There is no text encoding {name!r}. Use a name such as utf-8, cp1251 or shift_jis.",
            code="unknown_name",
            options=["encoding"],
        ) from None


def decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise wrong_encoding(encoding) from error


def wrong_encoding(encoding: str) -> HyperframeError:
    return HyperframeError(
        f"not all of it is {encoding.replace('_', '-')} text. Pass --encoding with the one it was "
        "saved in, or save it as UTF-8.",
        code="wrong_encoding",
        options=["encoding"],
    )


def read_text(path: Path, encoding: str | None = None) -> str:
    data = path.read_bytes()
    with reading(path, "text"):
        return decode(data, encoding or encoding_of(data))


def parse_file(path: Path, parse: Callable[[Any], Any], encoding: str | None = None) -> Any:
    """Parse a JSON, XML or YAML file. These define their own encodings, so `parse` gets bytes.

    An editor may have saved the file in an encoding that its format forbids, such as JSON in
    cp1252. The parser refuses those bytes, and is then given the decoded text.
    """
    if encoding is None:
        with suppress(Exception):  # A fault of any other kind is raised again below.
            return parse(path.read_bytes())
    return parse(read_text(path, encoding))

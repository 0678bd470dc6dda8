"""Every expected failure, and the callback that long work reports through."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from hfcore.diagnosis import Diagnosis, diagnose, other_format

Progress = Callable[[int, int], None]
"""Called with (done, total). It stops the work by raising `CancelledError`."""


class Advice(str):
    """Sentences whose remedies name the flags of `options`. The window names its fields instead."""

    options: tuple[str, ...]

    def __new__(cls, text: str, *options: str) -> Self:
        advice = super().__new__(cls, text)
        advice.options = options
        return advice


def joined(sentences: Iterable[str], separator: str = " ") -> Advice:
    """One text, with the options of all its parts."""
    parts = list(filter(None, sentences))
    options = [name for part in parts if isinstance(part, Advice) for name in part.options]
    return Advice(separator.join(parts), *dict.fromkeys(options))


class HyperframeError(Exception):
    """An expected failure. Its message gives the cause and the remedy.

    Programs go by `code`, which says what went wrong, and by `options`, the arguments that can
    answer it. The message is for people, and its wording may change.
    """

    code: str = "error"
    options: tuple[str, ...] = ()
    path: object = None
    """What the message begins with: usually the file that it is about."""
    _reason = ""

    def __init__(
        self, *args: object, path: object = None, code: str = "", options: Sequence[str] = ()
    ) -> None:
        super().__init__(*args)
        self.code = code or self.code
        self.options = tuple(options)
        if path is not None:
            name_in_front(self, path)


def name_in_front(error: HyperframeError, path: object) -> None:
    """Begin the message with `path`, in front of anything that it names already."""
    error._reason = reason_of(error)
    error.path = path
    error.args = (f"{path}: {error}",)


def reason_of(error: HyperframeError) -> str:
    """The message without the path in front."""
    return error._reason or str(error)


class CancelledError(HyperframeError):
    """The user stopped the work."""

    code = "cancelled"


class SampleError(HyperframeError):
    """One sample is absent or damaged; its neighbours may be fine."""

    code = "unreadable_sample"


class TooLargeError(SampleError):
    """A declared size is past one of the limits in docs/supported-formats.md."""

    code = "too_large"


class ChangedError(HyperframeError):
    """A source was rewritten while open. Unlike damage to a sample, it is never left blank."""

    code = "source_changed"


class ReadOnlyError(HyperframeError):
    """The place to be written does not allow it."""

    code = "read_only"


class ConflictError(HyperframeError):
    """Someone else changed, or is writing, what was about to be saved over."""

    code = "conflict"


class ExistsError(HyperframeError):
    """The output exists and overwriting was not asked for."""

    code = "exists"


class BadIndexError(HyperframeError, IndexError):
    """A position is out of range."""

    code = "bad_index"


class BadKeyError(HyperframeError, KeyError):
    """A label is not in a table's index or among its columns."""

    code = "unknown_name"
    __str__ = Exception.__str__  # KeyError would put the message in quotes.


class BadTypeError(HyperframeError, TypeError):
    """An index or an operation is of a kind that is not supported."""

    code = "bad_type"


class UndecidedError(HyperframeError):
    """A reader needs the value of the `load` option named in `option`."""

    code = "undecided"
    source = ""
    """The name of the path that it was asked about."""

    def __init__(
        self,
        message: str,
        option: str = "",
        choices: Sequence[str] = (),
        preview: str = "",
        *,
        path: object = None,
        options: Sequence[str] = (),
    ) -> None:
        super().__init__(message, path=path, options=options or [option])
        self.option = option
        self.choices = tuple(choices)
        self.preview = preview


def no_progress(done: int, total: int) -> None:
    """The `Progress` of callers who do not watch."""


def some_of(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def one_of(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        listed = some_of(choices, 20)
        raise HyperframeError(
            f"There is no {what} {value!r}. Choose from: {listed or 'none'}.", code="unknown_name"
        )


@contextmanager
def writing(path: os.PathLike[str] | str) -> Iterator[None]:
    """Turn the system's errors into ours while `path` is written."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise ReadOnlyError("this place is read-only. Choose another.", path=path) from error
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "the disk is full" if full else error.strerror or str(error)
        remedy = "Free some space or choose another disk" if full else "Choose another place"
        raise HyperframeError(
            f"cannot be written ({cause}). {remedy}.",
            path=path,
            code="disk_full" if full else "unwritable",
        ) from error


@contextmanager
def reading(path: os.PathLike[str] | str, what: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into one error that names the file."""
    try:
        yield
    except HyperframeError as error:
        if error.path is None:
            name_in_front(error, path)
        raise
    except Exception as error:
        found = diagnose(Path(path), what, error)
        raise HyperframeError(found.text, path=path, code=found.code) from error


def refusal(path: Path, otherwise: str) -> HyperframeError:
    """For a file that a reader cannot use: what it really holds, if that is another format."""
    found = other_format(path) or Diagnosis("unreadable", otherwise)
    return HyperframeError(found.text, path=path, code=found.code)


def part_of(progress: Progress, part: int, parts: int, length: int = 1) -> Progress:
    """The `Progress` of `length` of several equal parts of the work, from `part` on."""
    steps = 1000
    return lambda done, total: progress(
        part * steps + length * min(done * steps // max(total, 1), steps), parts * steps
    )

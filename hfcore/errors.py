"""Every expected failure, and the callback that long work reports through."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

Progress = Callable[[int, int], None]
"""Called with (done, total). It stops the work by raising `CancelledError`."""


class HyperframeError(Exception):
    """An expected failure. Its message gives the cause and the remedy."""


class CancelledError(HyperframeError):
    """The user stopped the work."""


class SampleError(HyperframeError):
    """One sample is absent or damaged; its neighbours may be fine."""


class ReadOnlyError(HyperframeError):
    """The place to be written does not allow it."""


class ConflictError(HyperframeError):
    """Someone else changed, or is writing, what was about to be saved over."""


class ExistsError(HyperframeError):
    """The output exists and overwriting was not asked for."""


class UndecidedError(HyperframeError):
    """A reader needs the value of the `load` option named in `option`."""

    source = ""
    """The name of the path that it was asked about."""

    def __init__(
        self, message: str, option: str = "", choices: Sequence[str] = (), preview: str = ""
    ) -> None:
        super().__init__(message)
        self.option, self.choices, self.preview = option, tuple(choices), preview


def no_progress(done: int, total: int) -> None:
    """The `Progress` of callers who do not watch."""


def one_of(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
        raise HyperframeError(f"There is no {what} {value!r}. Choose from: {listed or 'none'}.")


@contextmanager
def writing(path: os.PathLike[str] | str) -> Iterator[None]:
    """Turn the system's errors into ours while `path` is written."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise ReadOnlyError(f"{path}: this place is read-only. Choose another.") from error
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "the disk is full" if full else error.strerror or str(error)
        remedy = "Free some space or choose another disk" if full else "Choose another place"
        raise HyperframeError(f"{path}: cannot be written ({cause}). {remedy}.") from error


@contextmanager
def reading(path: os.PathLike[str] | str, what: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into one error that names the file."""
    try:
        yield
    except HyperframeError as error:
        if os.path.basename(path) not in str(error):
            error.args = (f"{path}: {error}",)
        raise
    except PermissionError as error:
        raise HyperframeError(f"{path}: reading is not allowed. Check its permissions.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise HyperframeError(
            f"{path}: cannot be read as {what} ({cause}). It may be damaged or cut short; "
            "copy it again from its source."
        ) from error

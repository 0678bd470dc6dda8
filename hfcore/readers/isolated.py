"""Running a native parser in a process of its own, because some damaged files crash it."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from hfcore.diagnosis import MalformedError
from hfcore.errors import HyperframeError, Progress, no_progress

Result = TypeVar("Result")
_POLL_SECONDS = 0.2


def isolated(
    parse: Callable[[Path], Result], path: Path, progress: Progress = no_progress
) -> Result:
    """`parse(path)`, for a function at the top of a module. Its errors become `MalformedError`.

    `multiprocessing` would run the user's script again, unless that guards its main code.
    """
    request = pickle.dumps((parse, path))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, request.hex()],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    ) as process:
        try:
            answer = _wait(process, progress)
        finally:
            process.kill()
    if process.returncode:
        raise MalformedError("it makes its parser crash")
    result = pickle.loads(answer)  # These are our own process's bytes, not the file's.
    if isinstance(result, Exception):
        raise result
    return result  # type: ignore[no-any-return]


def _wait(process: subprocess.Popen[bytes], progress: Progress) -> bytes:
    while True:
        try:
            return process.communicate(timeout=_POLL_SECONDS)[0]
        except subprocess.TimeoutExpired:
            progress(0, 1)  # This is where the user can cancel.


def _answer() -> None:
    parse, path = pickle.loads(bytes.fromhex(sys.argv[1]))
    try:
        result = parse(path)
    except (HyperframeError, MemoryError, PermissionError, ImportError) as error:
        result = error
    except Exception as error:
        result = MalformedError(str(error))
    pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    _answer()

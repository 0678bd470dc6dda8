"""The path of a field in a message, such as `pose.covariance[4]`, and the value at its end."""

from __future__ import annotations

import base64
import json
import math
import re
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.model.messages import FieldPath

LONG_ARRAY = 4096
"""Above this many items, bytes and images are not made into lists, which take 8 times the room."""
_MAX_DEPTH = 200
"""Deeper JSON would exhaust Python's stack."""
_NAME = r"[^.\[\]]+"
_STEP = re.compile(rf'(?:^|(?<=.)\.)({_NAME})|\[(\d{{1,18}})\]|\[("(?:[^"\\]|\\.)*")\]', re.DOTALL)


def parse_path(text: str) -> FieldPath:
    """Text that is not in the form of a path is taken as one name."""
    steps: list[str | int] = []
    at = 0
    while found := _STEP.match(text, at):
        name, index, quoted = found.groups()
        try:
            steps.append(name or (int(index) if index else json.loads(quoted)))
        except ValueError:
            break
        at = found.end()
    return tuple(steps) if steps and at == len(text) else (text,)


def format_path(path: FieldPath) -> str:
    """A name that has a dot or a bracket in it is quoted: `levels["a.b"]`."""
    text = ""
    for step in path:
        if isinstance(step, str) and re.fullmatch(_NAME, step):
            text += f".{step}" if text else step
        else:
            text += f"[{json.dumps(step, ensure_ascii=False)}]"
    return text


def field_at(message: Any, path: FieldPath) -> Any:
    """`None` if the message has no such field."""
    try:
        for step in path:
            if isinstance(message, str):
                return None
            message = message[step]
    except (KeyError, IndexError, TypeError):
        return None
    return message


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_)


def is_absent(value: Any) -> bool:
    """The decoders give an unset number as the object `np.nan`. A NaN that was sent is another."""
    return value is None or value is np.nan


def plain(value: Any, depth: int = 0) -> Any:
    """A decoded value as dicts, lists and Python's own numbers, with `None` for what is absent."""
    if depth > _MAX_DEPTH:
        raise HyperframeError(f"The message has over {_MAX_DEPTH} levels. Read single fields.")
    if isinstance(value, dict):
        return {name: plain(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, np.ndarray) and value.size > LONG_ARRAY:
        if value.ndim > 1:
            return value
        if value.dtype == np.uint8:
            return value.tobytes()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return None if is_absent(value) else value


def _jsonable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(name): _jsonable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_jsonable(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> str:
    """As in protobuf's JSON, bytes are base64, and NaN and the infinities are text."""
    return json.dumps(_jsonable(plain(value)), indent=2, ensure_ascii=False, default=str)

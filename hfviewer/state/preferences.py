"""What is remembered between runs."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError
from hfcore.storage.files import user_folder, write_whole
from hfviewer.state.workers import Workers

VERSION = 1
_PACKAGE = Path(__file__).resolve().parents[1]
RESOURCES = next(p for p in (_PACKAGE / "resources", _PACKAGE.parent / "resources") if p.is_dir())
_DEFAULTS: dict[str, Any] = {
    "theme": "dark",
    "recent": [],
    "keys": {},
    "layouts": {},
    "named_layouts": {},
    "window": {},
    "measure_on_opening": True,
    "keep_box_tool": False,
    "colour_by_track": False,
    "detect": {},
    "recent_actions": [],
    "dismissed_hints": [],
}


class Preferences:
    """Read once, before the window shows; written in the background."""

    def __init__(self, workers: Workers, remember: bool) -> None:
        self._workers, self._remember = workers, remember
        self._path = user_folder("state") / "settings.json"
        self._values: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self._values = dict(json.loads(self._path.read_bytes())) if remember else {}

    def get(self, name: str) -> Any:
        value = self._values.get(name)
        return value if isinstance(value, type(_DEFAULTS[name])) else _DEFAULTS[name]

    def set(self, name: str, value: Any) -> None:
        self._values[name] = value
        data = json.dumps({"version": VERSION} | self._values, indent=1).encode()

        def write() -> None:
            with suppress(HyperframeError):  # Forgetting a layout is no reason to interrupt.
                write_whole(self._path, data)

        if self._remember:
            self._workers.on_disk(write)

    def toggle(self, name: str) -> None:
        self.set(name, not self.get(name))

    def reset(self, *names: str) -> None:
        for name in names:
            self.set(name, _DEFAULTS[name])

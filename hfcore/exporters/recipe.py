"""The settings of an export, which can be saved as a file or turned into a command line."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, one_of, reading
from hfcore.model.annotations.edits import json_typed
from hfcore.model.coverage import MISSING
from hfcore.model.frame import Hyperframe
from hfcore.model.rules import SUGGESTED, Settings
from hfcore.storage.files import PathLike, as_path, write_whole
from hfcore.storage.unpacking import refuse_newer
from hfcore.text.encoding import parse_file
from hfcore.timing.units import Duration, Time, duration_ns, exact, time_ns

VERSION = 1
GAPS = ("split", "close", "drop")
_CHOICES = {
    "missing": MISSING,
    "gaps": GAPS,
    "split_by": ("episode", "recording", "time"),
    "table": ("parquet", "csv"),
    "compression": ("gzip",),
}


@dataclass(frozen=True, eq=False)
class Recipe:
    """Export settings. Where an alignment setting is `None`, the recording's saved one is used."""

    format: str | None = None
    target: Any = None
    channels: Sequence[str] | None = None
    method: str | Mapping[str, str] | None = None
    tolerance: Duration | Mapping[str, Duration | None] | None = None
    methods: Mapping[str, str] | None = None
    """Methods for individual channels, which override `method`."""
    tolerances: Mapping[str, Duration | None] | None = None
    required: Mapping[str, bool] | None = None
    max_gap: Duration | None = None
    allow_extrapolate: bool | None = None
    missing: str = "drop"
    min_coverage: float | None = None
    start: Time | None = None
    stop: Time | None = None
    labels: Sequence[str] | None = None
    every: int = 1
    size: Sequence[int] | int | str | None = None
    unreviewed: bool = False
    gaps: str | None = None
    validation: float = 0.0
    split_by: str | None = None
    seed: int = 0
    table: str = "parquet"
    window: Duration | None = None
    stride: Duration | None = None
    compression: str | None = None
    task: str | None = None
    align: bool = True
    annotations: bool = False
    bookkeeping: bool = True
    task_tier: str | None = None
    unaccepted: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                one_of(f"choice for {name}", getattr(self, name), choices)
        if not isinstance(self.every, int) or self.every < 1:
            raise HyperframeError(f"`every` is a whole number from 1, not {self.every!r}.")
        if not isinstance(self.validation, int | float) or not 0 <= self.validation < 1:
            raise HyperframeError(f"`validation` is a share below 1, not {self.validation!r}.")
        for name in ("channels", "labels"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, [getattr(self, name)])
        self.image_size((1, 1))

    def changed(self, **settings: Any) -> Recipe:
        for name in settings:
            one_of("export setting", name, [item.name for item in fields(self)])
        return replace(
            self, **{name: value for name, value in settings.items() if value is not None}
        )

    def alignment(self, frame: Hyperframe) -> Settings:
        settings = Settings.saved(frame).given(
            self.target,
            self.channels,
            self.method,
            self.tolerance,
            self.max_gap,
            self.allow_extrapolate,
        )
        # A channel that is not required may be absent, as it is from some episodes or logs.
        optional = {name for name, required in (self.required or {}).items() if not required}
        absent = optional - frame.channels.keys()

        def present(by_name: Mapping[str, Any] | None) -> dict[str, Any]:
            return {name: value for name, value in (by_name or {}).items() if name not in absent}

        settings = settings.given(method=present(self.methods), tolerance=present(self.tolerances))
        required = present(self.required)
        for name in required:
            frame._channel(name)
        # Naming a channel makes it required, whatever the saved settings say.
        saved = {n: r for n, r in settings.required.items() if n not in (self.channels or ())}
        return replace(settings, required=saved | required)

    def spelled_out(self, frame: Hyperframe, settings: Settings) -> Recipe:
        """Fill unset alignment fields from `settings`, so that the recipe is self-contained."""

        def text(limit_ns: int | None) -> str | None:
            return None if limit_ns is None else exact(limit_ns)

        settings = settings.given(self.target)
        methods = {**({} if self.method else settings.methods), **(self.methods or {})}
        limits: dict[str, Duration | None] = {n: text(t) for n, t in settings.tolerances_ns.items()}
        limits |= self.tolerances or {}
        required = {**settings.required, **(self.required or {})}
        if self.channels:  # Naming a channel would make it required, so say which are not.
            for name, rule in settings.rules(frame, len(settings.target_times(frame))).items():
                if name in self.channels and not rule.required:
                    required.setdefault(name, False)
                    methods.setdefault(name, rule.method)
                    limits.setdefault(name, text(rule.tolerance_ns))
        usual = SUGGESTED if settings.suggested else text(settings.tolerance_ns) or "none"
        return replace(
            self,
            target=settings.target or settings.target_channel(frame),
            methods=methods or None,
            tolerances=limits or None,
            required=required or None,
            tolerance=usual if self.tolerance is None else self.tolerance,
        )

    def image_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """The exported size of an image of `size`. Giving only a width keeps the aspect ratio."""
        if self.size is None:
            return size
        text = str(self.size) if isinstance(self.size, int | str) else "x".join(map(str, self.size))
        found = re.fullmatch(r"([1-9]\d{0,4})(?:[x×]([1-9]\d{0,4}))?", text)
        if not found or max(int(side or 0) for side in found.groups()) > 16384:
            raise HyperframeError(f'An image size is "640x480" or a width, not {self.size!r}.')
        width = int(found[1])
        return width, int(found[2] or max(round(size[1] * width / size[0]), 1))

    def to_json(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {key: plain(item) for key, item in value.items()}
            if isinstance(value, timedelta | np.timedelta64):
                return exact(duration_ns(value))
            if isinstance(value, np.datetime64) or hasattr(value, "tzinfo"):
                return exact(time_ns(value))
            if isinstance(value, np.ndarray) and value.dtype.kind == "M":
                return list(map(plain, value))
            if isinstance(value, float) and value == np.inf:
                return "none"
            return json_typed(value, "A setting")

        values = {
            item.name: (plain(getattr(self, item.name)), item.default) for item in fields(self)
        }
        return {name: value for name, (value, default) in values.items() if value != default}

    def save(self, path: PathLike) -> None:
        document = {"hfviewer_recipe": VERSION, "settings": self.to_json()}
        write_whole(as_path(path), json.dumps(document, indent=2).encode())

    @staticmethod
    def read(path: PathLike) -> Recipe:
        """Read a recipe file, or the manifest of an earlier export."""
        with reading(path, "a recipe"):
            document = parse_file(as_path(path), json.loads)
            if not {"hfviewer_recipe", "hfviewer_manifest"} & set(document):
                raise HyperframeError(
                    "it is not a recipe. Save one from the export dialog.", path=path
                )
            refuse_newer(
                as_path(path),
                document.get("hfviewer_recipe") or document["hfviewer_manifest"],
                VERSION,
            )
            return Recipe().changed(**document["settings"])

    def command(self, arguments: Sequence[str], out: str) -> str:
        """The equivalent `hfcore export` command. `arguments` are the paths and their options."""
        words = ["hfcore", "export", *arguments, "-o", out]
        for name, value in self.to_json().items():
            flag = "--" + name.replace("_", "-")
            if name == "target" and isinstance(value, list):
                raise HyperframeError("A command cannot take an array of times. Save a recipe.")
            if name == "allow_extrapolate":
                words.append(flag if value else "--no-extrapolate")
            elif name in ("align", "bookkeeping"):
                words.append(f"--no-{name}")
            elif name == "required":
                words += [
                    f"--{'required' if on else 'optional'}={key}" for key, on in value.items()
                ]
            elif name == "size" and isinstance(value, list):
                words.append(f"{flag}={value[0]}x{value[1]}")
            elif isinstance(value, dict):
                flag = flag.removesuffix("s")
                words += [f"{flag}={key}={'none' if v is None else v}" for key, v in value.items()]
            elif isinstance(value, list):
                words += [f"{flag[:-1]}={item}" for item in value or [""]]
            elif value is not False:
                words.append(flag if value is True else f"{flag}={value}")
        return shlex.join(words)

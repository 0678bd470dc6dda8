"""Opening any recording, with its saved edits."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError, Progress, UndecidedError, no_progress, one_of, reading
from hfcore.model.combine import side_by_side
from hfcore.model.edited import apply_edits
from hfcore.model.edits import Edits
from hfcore.model.finding import assumed, unreadable
from hfcore.model.frame import Hyperframe, build
from hfcore.readers.base import Options, Reader
from hfcore.readers.clock_choice import CLOCKS
from hfcore.readers.registry import reader_for
from hfcore.storage import sidecar
from hfcore.storage.edit_store import EditStore
from hfcore.storage.files import PathLike, as_path
from hfcore.timing.units import UNIT_NS, counted

Paths = PathLike | Sequence[PathLike]
Answers = Mapping[str, Mapping[str, Any]]
"""Values of the options in `REMEMBERED`, by source name."""
REMEMBERED = ("rate", "time_column", "timestamp_unit")


@dataclass(frozen=True)
class Opened:
    source: Hyperframe
    """Without its edits."""
    edits: Edits
    revision: str
    store: EditStore
    episodes: list[str]
    answers: Answers


def load(
    path_or_paths: Paths,
    clock: str = "auto",
    episode: str | int | None = None,
    rate: float | None = None,
    time_column: str | None = None,
    timestamp_unit: str | None = None,
    *,
    follow_links: bool = False,
    progress: Progress = no_progress,
) -> Hyperframe:
    """Open a recording of any format in place, with its saved edits. Several paths merge.

    `follow_links` allows a file to refer to others outside its own folder.
    """
    options = Options(clock, None, rate, time_column, timestamp_unit, follow_links, progress)
    return load_with(path_or_paths, options, episode)


def load_with(path_or_paths: Paths, options: Options, episode: str | int | None) -> Hyperframe:
    opened = open_recording(path_or_paths, options, episode)
    frame = apply_edits(opened.source, opened.edits)
    again = replace(options, progress=no_progress)
    return frame._remade_by(load_with, as_paths(path_or_paths), again, frame._context.episode)


def episodes(path: Paths, *, follow_links: bool = False) -> list[str]:
    """The names of a dataset's episodes; none for a plain recording."""
    options = Options(follow_links=follow_links)
    named = [_episodes(source, reader_for(source), options) for source in _sources(path)[0]]
    return next((names for names in named if names), [])


def as_paths(path_or_paths: Paths) -> list[Path]:
    single = isinstance(path_or_paths, str | os.PathLike) or not isinstance(path_or_paths, Sequence)
    paths = [as_path(path) for path in ([path_or_paths] if single else path_or_paths)]  # type: ignore[arg-type,union-attr]
    if not paths:
        raise HyperframeError("No path was given. Name a file or a folder.")
    return list(dict.fromkeys(paths))


def _sources(path_or_paths: Paths) -> tuple[list[Path], Path | None]:
    """The recordings, and the sidecar if one is among the paths."""
    paths = as_paths(path_or_paths)
    chosen = next((path for path in paths if path.is_file() and sidecar.is_sidecar(path)), None)
    sources = [path for path in paths if path != chosen]
    return sources or sidecar.sources_of(paths[0]), chosen


def opens_slowly(path_or_paths: Paths) -> bool:
    """Whether `clock="receive"` would open at once what the other clocks must read through."""
    return any(reader_for(source).slow_capture(source) for source in _sources(path_or_paths)[0])


def _episodes(source: Path, reader: Reader, options: Options) -> list[str]:
    with reading(source, reader.name):
        return reader.episodes(source, options)


def choose_episode(names: Sequence[str], episode: str | int) -> str:
    """By name, or by the number in the name; by position where names carry no numbers."""
    if episode in names:
        return str(episode)
    if re.fullmatch("[0-9]+", str(episode)):
        numbers = [(re.findall("[0-9]+", Path(name).stem) or [None])[-1] for name in names]
        if None in numbers or len({int(n or 0) for n in numbers}) < len(names):
            numbers = list(map(str, range(len(names))))
        for name, number in zip(names, numbers, strict=True):
            if int(number or 0) == int(episode):
                return name
    one_of("episode", episode, names)
    raise AssertionError


def check_options(options: Options) -> None:
    one_of("clock", options.clock, CLOCKS)
    if options.timestamp_unit is not None:
        one_of("timestamp unit", options.timestamp_unit, list(UNIT_NS))
    if options.rate is not None and not (
        isinstance(options.rate, int | float) and 0 < options.rate < 1e10
    ):
        raise HyperframeError(f"A rate is a number of hertz above zero, not {options.rate!r}.")


def open_recording(
    path_or_paths: Paths,
    options: Options,
    episode: str | int | None = None,
    answers: Answers | None = None,
) -> Opened:
    check_options(options)
    sources, chosen = _sources(path_or_paths)
    readers = [reader_for(source) for source in sources]
    store = EditStore.of(sources, chosen)
    saved = store.read()
    findings = list(store.findings)
    if store.kind == "sidecar" and saved.sources:
        findings += sidecar.changed_sources(store.path, saved, sources)
    given = {key: value for key in REMEMBERED if (value := getattr(options, key)) is not None}
    frames, used = [], {}
    names: list[str] = []
    name: str | None = None
    for source, reader in zip(sources, readers, strict=True):
        known = {
            **saved.options.get(source.name, {}),
            **given,
            **(answers or {}).get(source.name, {}),
        }
        used[source.name] = {k: v for k, v in known.items() if k in REMEMBERED and v is not None}
        own = replace(options, **used[source.name])
        try:
            with reading(source, reader.name):
                if listed := reader.episodes(source, own):
                    own = replace(
                        own,
                        episode=listed[0] if episode is None else choose_episode(listed, episode),
                    )
                    names, name = names or listed, name or own.episode
                frames.append(reader.read(source, own))
        except UndecidedError as question:
            question.source = source.name
            raise
    if episode is None and len(names) > 1:
        message = (
            f"This is {name}, the first of {counted(len(names), 'episode')}. Choose with --episode."
        )
        findings.append(assumed(None, message))
    elif not names and episode not in (None, 0, "0"):
        raise HyperframeError(f"{sources[0]}: it has no episodes. Leave out --episode.")
    frame = frames[0] if len(frames) == 1 else side_by_side(frames, [s.stem for s in sources])
    with reading(store.path, "a recording with edits"):
        edits = saved.get(name)
    findings += _stranded(frame, edits)
    context = replace(
        frame._context,
        findings=(*frame._context.findings, *findings),
        paths=tuple(sources),
        episode=name,
    )
    bare = build(frame.channels, frame.metadata, context)
    return Opened(bare, edits, saved.revision(name), store, names, used)


def _stranded(frame: Hyperframe, edits: Edits) -> list[Any]:
    """Findings for keyframes whose samples are not in this frame."""
    counts: dict[str, int] = {}
    for track in edits.tracks.values():
        size = len(frame.channels.get(track.channel, ()))
        if track.reach[1] >= size:
            lost = int((track.keys["position"] >= size).sum())
            counts[track.channel] = counts.get(track.channel, 0) + lost
    return [
        unreadable(
            None, f"{name} lacks the frames of {counted(n, 'keyframe')}; they are kept, not shown."
        )
        for name, n in counts.items()
    ]

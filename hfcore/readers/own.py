"""Reading recordings in hfviewer's own layouts: `.hframe`, HDF5 and Zarr."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from hfcore.model.frame import Hyperframe, build
from hfcore.readers.base import Options, Reader
from hfcore.readers.clock_choice import on_clock
from hfcore.storage.layouts import contents, layout_of
from hfcore.storage.unpacking import Contents, unpack


def _detect(path: Path) -> bool:
    return (path.is_file() and path.suffix.lower() == ".hframe") or layout_of(path) is not None


def stored(path: Path) -> Contents:
    return contents(path, layout_of(path) or "hframe")


def _read(path: Path, options: Options) -> Hyperframe:
    return frame_in(stored(path), path, options)


def frame_in(held: Contents, path: Path, options: Options) -> Hyperframe:
    frame = unpack(held, path.parent, options.episode, options.follow_links)
    channels, findings = on_clock(frame.channels, options.clock)
    context = replace(frame.context, findings=(*frame.context.findings, *findings))
    return build(channels, frame.metadata, context)


def held_open(path: Path) -> tuple[Reader, dict[str, Any]]:
    """A reader whose episodes share one open file, and the metadata of the whole dataset."""
    held = stored(path)
    reader = replace(READER, read=lambda _, options: frame_in(held, path, options))
    return reader, dict(held.document["metadata"])


READER = Reader("an hfviewer recording", _detect, _read, lambda path, _: stored(path).episodes)

"""One interface to hfviewer's three layouts: `.hframe`, HDF5 and Zarr."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError, Progress, no_progress, reading
from hfcore.model.annotations.edits import json_typed
from hfcore.model.annotations.ranges import label_records
from hfcore.model.annotations.track_samples import TrackSamples
from hfcore.model.block_samples import read_all_ahead
from hfcore.model.channel import Channel
from hfcore.model.combine import end_to_end
from hfcore.model.edited import apply_edits, detach
from hfcore.model.finding import Finding, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.storage import hdf5, hframe_read, hframe_write, zarr3
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.files import PathLike, as_path, refuse_sources, safe_names, staged
from hfcore.storage.packing import Description, Packer, describe_channel, segment_facts
from hfcore.storage.tree import Tables
from hfcore.storage.unpacking import Contents
from hfcore.storage.virtual import VirtualWriter
from hfcore.storage.write_settings import WriteSettings
from hfcore.timing.clocks import Correction
from hfcore.timing.units import counted

SUFFIXES = {".hframe": "hframe", ".h5": "hdf5", ".hdf5": "hdf5", ".zarr": "zarr"}


def layout_of(path: Path) -> str | None:
    """`hframe`, `hdf5` or `zarr` if the content is in one of our layouts; otherwise `None`."""
    with reading(path, "a recording"):
        tests = {"hframe": hframe_read, "hdf5": hdf5, "zarr": zarr3}
        return next((name for name, module in tests.items() if module.recognises(path)), None)


def contents(path: Path, layout: str) -> Contents:
    if layout == "hframe":
        return hframe_read.HframeFile(path).contents()
    return hdf5.contents(path) if layout == "hdf5" else zarr3.contents(path)


def save(
    frame: Any,
    path: PathLike,
    overwrite: bool = False,
    *,
    compression: str | None = None,
    compression_level: int | None = None,
    chunk_rows: int | None = None,
    progress: Progress = no_progress,
) -> None:
    """Write a `Hyperframe` or a `FrameTable`, with its edits, as `.hframe`, `.h5` or `.zarr`.

    `compression="gzip"` gives HDF5 datasets gzip, shuffle and a Fletcher32 checksum.
    `compression_level` is gzip's in HDF5 (0 to 9; it turns gzip on) and Zstandard's in Zarr (1 to
    22). `chunk_rows` is the number of samples in a chunk, where they all have one shape.
    """
    settings = WriteSettings(compression, compression_level, chunk_rows)
    lost = save_reporting(frame, as_path(path), overwrite, settings, progress)
    for finding in lost:
        warnings.warn(f"{path}: {finding.message}", stacklevel=2)


def layout_to_write(out: str | Path) -> str:
    layout = SUFFIXES.get(as_path(out).suffix.lower())
    if layout is None:
        raise HyperframeError(
            "the suffix is not that of a known layout. Use .hframe, .h5 or .zarr.", path=out
        )
    return layout


def save_reporting(
    frame: Any,
    out: Path,
    overwrite: bool,
    settings: WriteSettings,
    progress: Progress,
    virtual: VirtualWriter | None = None,
) -> list[Finding]:
    """Like `save`, but returns findings for the samples that could not be read."""
    frames = {None: frame} if isinstance(frame, Hyperframe) else frame
    if hasattr(frame, "_frames_to_save"):
        frames = frame._frames_to_save()
    if not isinstance(frames, dict) or not all(isinstance(f, Hyperframe) for f in frames.values()):
        raise HyperframeError(
            f"A {type(frame).__name__} cannot be saved. Give a Hyperframe or FrameTable."
        )
    layout = layout_to_write(out)
    settings.check(layout, out)
    sources = {source for item in frames.values() for source in item.context.paths}
    refuse_sources(out, (s for s in sources if s != out or not s.exists() or not layout_of(s)))
    with staged(out, overwrite) as temporary:
        shared = {} if None in frames else getattr(frame, "metadata", {})
        return write_layout(frames, shared, temporary, layout, settings, progress, virtual)


def write_layout(
    frames: Mapping[Any, Hyperframe],
    metadata: Mapping[str, Any],
    out: Path,
    layout: str,
    settings: WriteSettings,
    progress: Progress,
    virtual: VirtualWriter | None = None,
) -> list[Finding]:
    """Write frames by episode name, or one under the name `None`, to a new path.

    With `virtual`, which loaded the frames, their samples stay in its shards.
    """
    unedited = {}
    edits = EditsFile()
    tables: Tables = {}
    for name, frame in frames.items():
        unedited[name], own_edits = detach(frame)
        if own_edits:
            edits.put(name, own_edits)
            if layout != "hframe":
                place = "" if name is None else f"episodes/{len(unedited) - 1}/"
                tables |= {
                    place + k: t
                    for k, t in edit_tables(apply_edits(unedited[name], own_edits)).items()
                }
    stored = _stored_channels(unedited)
    total = sum(len(channel) for _, channel in stored)
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done, total)

    read_all_ahead(channel.samples for _, channel in stored)
    packers = [Packer(description, channel, out.parent, advance) for description, channel in stored]
    facts = {name: _frame_document(frame) for name, frame in unedited.items()}
    shared = json_typed(metadata)
    lost: list[Finding] = []

    def document() -> dict[str, Any]:
        for packer in packers:
            if packer.lost:
                name = packer.description["name"]
                message = f"{name} lacks {counted(packer.lost, 'sample')} that could not be read."
                lost.append(unreadable(name, message, count=packer.lost))
        if None not in facts:
            episodes = [{"name": n} | f for n, f in facts.items()]
            return {"metadata": shared, "findings": [], "episodes": episodes}
        reported = {f["channel"] for f in facts[None]["findings"] if f["kind"] == "unreadable"}
        facts[None]["findings"] += [
            asdict(found) for found in lost if found.channel not in reported
        ]
        return facts[None]

    data = edits.to_bytes() if edits.episodes else b""
    if virtual:
        virtual.write(out, packers, document, (data, tables), progress)
    elif layout == "hframe":
        hframe_write.write(out, packers, document, data)
    elif layout == "hdf5":
        hdf5.write(out, packers, document, (data, tables), settings)
    else:
        zarr3.write(out, packers, document, (data, tables), settings)
    return lost


def _frame_document(frame: Hyperframe) -> dict[str, Any]:
    findings = [f for f in frame.context.findings if f.channel in (None, *frame.channels)]
    of_table = {
        "table_index": frame.context.table_index,
        "evenly_sampled": frame.context.evenly_sampled,
    }
    return {
        "metadata": json_typed(frame.metadata),
        "findings": [json_typed(asdict(finding)) for finding in findings],
        "aligned": frame.context.aligned,
    } | {key: value for key, value in of_table.items() if value}


def _stored_channels(frames: dict[Any, Hyperframe]) -> list[tuple[Description, Channel]]:
    """The channels to store. Each holds the rows of all episodes, one episode after another."""
    if None in frames:
        return [(describe_channel(n, ch), ch) for n, ch in frames[None].channels.items()]
    stored = []
    for name in dict.fromkeys(name for frame in frames.values() for name in frame.channels):
        parts = [frame.channels.get(name) for frame in frames.values()]
        whole = end_to_end(name, [p._corrected(Correction()) for p in parts if p is not None])
        starts = accumulate((len(part or ()) for part in parts), initial=0)
        segments = [
            None if part is None else _segment(name, part, whole, at)
            for part, at in zip(parts, starts, strict=False)
        ]
        stored.append((describe_channel(name, whole) | {"episodes": segments}, whole))
    return stored


def _segment(name: str, part: Channel, whole: Channel, at: int) -> dict[str, Any]:
    facts = segment_facts(name, part) | {"rows": [at, at + len(part)]}
    if part.timebase.placed is None:
        facts["rate"] = part.timebase.rate
    if part.timebase.receive is None and whole.timebase.receive is not None:
        facts["received"] = False
    if len(part) and part.shape[1:] != whole.shape[1:]:
        facts["shape"] = json_typed(part.shape[1:])
    return facts


def edit_tables(frame: Hyperframe) -> Tables:
    """Tracks and labels as flat records, for reading our HDF5 or Zarr files with other tools."""
    labels = label_records(frame.context.spans)
    tables = {"labels": labels} if len(labels) else {}
    tracked = [s for c in frame.channels.values() if isinstance(s := c.samples, TrackSamples)]
    safe = safe_names(list(dict.fromkeys(samples.owner for samples in tracked)))
    return tables | {f"{s.type.kind}/{safe[s.owner]}": s.flat() for s in tracked}

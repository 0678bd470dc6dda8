"""Timestamps for a folder of images or point clouds, from a list, the file names or a rate."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from hfcore.errors import HyperframeError, UndecidedError, reading
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.timebase import Timebase
from hfcore.readers import infer_time
from hfcore.readers.base import Options
from hfcore.readers.infer_unit import CAMERA, guess_unit
from hfcore.readers.listing import Entries
from hfcore.readers.stated import stated_rate
from hfcore.readers.tables.reader import read_table
from hfcore.readers.tables.table import Column, Table
from hfcore.readers.tables.times import options_for, timing_of
from hfcore.readers.time_lists import TimeList, fits
from hfcore.text.encoding import read_text
from hfcore.timing.units import NO_TIMESTAMP, Array, counted, date_ns, decimal_ns

_LIST_NAMES = ("timestamps", "times", "timestamp", "stamps", "time", "frame_times")
_LEAST_TIME_STEP = 1000
"""Numbers in file names that lie closer together are frame numbers, unless they are very large."""
_MOST_FRAMES = 10**7
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SPLIT_SECONDS = re.compile(r"(?<!\d)(\d{10})[_-](\d{9}|\d{6})(?!\d)")
_DATED = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)"
    r"(?:[-_.,]?(\d{1,9}))?(?!\d)"
)


def list_of(folder: Path) -> Path | None:
    """The file of timestamps in a folder or beside it."""
    own = [f"{folder.name}_{name}" for name in _LIST_NAMES[:2]] + [folder.name]
    places = [(folder, _LIST_NAMES), (folder.parent, own), (folder.parent, _LIST_NAMES[:2])]
    files = (
        at / f"{name}{suffix}"
        for at, names in places
        for name in names
        for suffix in (".txt", ".csv")
    )
    arrays = [folder.parent / f"{name}.npy" for name in (*own[:2], *_LIST_NAMES[:2])]
    return next(filter(Path.is_file, [*files, *arrays]), None)


def read_list(listing: Path, options: Options) -> Table:
    """A list of times as a table, from text or from a NumPy vector."""
    if listing.suffix != ".npy":
        return read_table(listing, options)
    values = np.load(listing, mmap_mode="r").squeeze()
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        raise HyperframeError("it is not a vector of numbers.", path=listing)
    return Table([Column("0", numbers=np.array(values), named=False)], len(values))


def _by_file_name(table: Table, timestamps: Array, files: Sequence[Path]) -> Array | None:
    """Each file's timestamp, if a column of the list names the files."""
    for column in table.columns:
        if column.numbers is None and column.text is not None:
            names = [
                (text or "").strip().replace("\\", "/").rpartition("/")[2]
                for text in column.text.to_pylist()
            ]
            known = dict(zip(names, timestamps.tolist(), strict=True))
            found = np.array([known.get(f.name, known.get(f.stem, NO_TIMESTAMP)) for f in files])
            if 2 * (found != NO_TIMESTAMP).sum() > len(files):
                return found
    return None


def timestamps_in(table: Table, listing: Path, options: Options) -> Array | None:
    options = options_for(table, options)
    if len(table.columns) == 1:
        options = replace(options, time_column="0")
    elif not any(c.named for c in table.columns) and options.time_column is None:
        # A counter or a file name often comes before the timestamp column.
        fractional = [c for c in table.columns if c.numbers is not None and (c.numbers % 1).any()]
        options = replace(options, time_column=fractional[0].name if fractional else None)
    return timing_of(table, listing.stem, str(listing), options).timestamps_ns


def _timestamps_from_list(listing: Path, files: Sequence[Path], options: Options) -> Array | None:
    with reading(listing, "a list of timestamps"):
        table = read_list(listing, options)
        timestamps = timestamps_in(table, listing, options)
    if timestamps is None:
        return None
    named = _by_file_name(table, timestamps, files)
    if named is not None or len(timestamps) == len(files):
        return timestamps if named is None else named
    # If some numbered files are missing, each file's number still gives its line in the list.
    numbers = [int(file.stem) for file in files if file.stem.isdecimal()]
    if len(numbers) == len(files) and max(numbers) < len(timestamps):
        return timestamps[numbers]
    return timestamps if fits(len(timestamps), len(files)) else None


def _timestamps_from_names(files: Sequence[Path], options: Options) -> tuple[Array, str] | None:
    """Timestamps parsed from file names, and their unit in words. Frame numbers give `None`."""
    stems = files.stems() if isinstance(files, Entries) else [file.stem for file in files]
    # One pass over all names is several times as fast as one for each. No name holds a slash.
    stems = _SPLIT_SECONDS.sub(r"\1.\2", "/".join(stems)).split("/")
    with suppress(HyperframeError, TypeError):
        dates = takewhile(bool, map(_DATED.search, stems))
        texts = ["{}-{}-{} {}:{}:{}.{}".format(*d.groups("0")) for d in dates if d]
        if len(set(texts)) == len(stems):
            return np.array([date_ns(text) for text in texts]), "dates"
    numbers = list(map(_NUMBER.findall, stems))
    if len(set(map(len, numbers))) > 1:
        return None
    varying = [c for c in zip(*numbers, strict=True) if len(set(c)) > len(files) // 2]
    if not varying:
        return None
    texts = list(max(varying, key=lambda column: float(column[-1])))
    values = np.sort(np.array(texts, float))
    step = float(np.median(np.diff(values))) if len(values) > 2 else 0
    unit = options.timestamp_unit
    if unit is None and all("." in text for text in texts) and step < _LEAST_TIME_STEP:
        unit = infer_time.epoch_unit(values) or "s"
    elif unit is None and (
        infer_time.epoch_unit(values)
        or step >= _LEAST_TIME_STEP
        or (step > 2 and values[0] > _MOST_FRAMES)
    ):
        unit = (guess_unit(values, None, CAMERA) or [None])[0]
        if unit is None:
            raise UndecidedError(
                "its file names look like times in an unclear unit. Pass "
                "--timestamp-unit with s, ms, us or ns, or --rate if they are not times.",
                "timestamp_unit",
                infer_time.UNITS,
                "\n".join(file.name for file in files[:10]),
                path=files[0].parent,
                options=["timestamp_unit", "rate"],
            )
    if unit is None:
        return None
    return np.array([decimal_ns(text, unit) for text in texts]), infer_time.UNIT_NAMES[unit]


def _stated_rate(folder: Path) -> float | None:
    """MOT sequences keep theirs in `seqinfo.ini`."""
    info = folder.parent / "seqinfo.ini"
    lines = read_text(info).splitlines() if info.is_file() else []
    return stated_rate((line.partition("=")[0], line.partition("=")[2]) for line in lines)


def times_of(
    name: str, files: Sequence[Path], options: Options, alone: bool
) -> tuple[Timebase, list[Finding]]:
    """The timebase of files in natural order. `alone` means a single file was opened by itself."""
    folder = files[0].parent
    findings = []
    use_timestamps = options.time_column != infer_time.NO_TIME_COLUMN
    if use_timestamps and not alone and (listing := list_of(folder)):
        try:
            timestamps = _timestamps_from_list(listing, files, options)
        except UndecidedError:
            raise
        except HyperframeError:
            timestamps = None
        if timestamps is not None:
            finding = TimeList(listing, timestamps).finding(name, len(files))
            return Timebase.from_source(timestamps[: len(files)], None), [finding]
        message = (
            f"{listing.name} does not give a time to each of {name}'s "
            f"{counted(len(files), 'file')}, so it is not used."
        )
        findings.append(unreadable(name, message))
    if use_timestamps and not options.rate and (named := _timestamps_from_names(files, options)):
        message = (
            f"{name} takes its times from its file names, as {named[1]}. "
            "Override with --timestamp-unit or --rate."
        )
        return Timebase.from_source(named[0], None), [
            *findings,
            assumed(name, message, code="file_name_times", options=["timestamp_unit", "rate"]),
        ]
    rate, found = infer_time.rate_for(name, name, _stated_rate(folder), options)
    return Timebase.at_rate(len(files), rate), findings + (found if len(files) > 1 else [])

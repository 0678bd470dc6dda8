"""Fixed windows of signals, N × T × C in one `.npz`, each with its labels."""

from __future__ import annotations

import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.losses import LOST_EPISODES, episode_notes
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Needs, Plan
from hfcore.exporters.recipe import Recipe
from hfcore.exporters.rows import in_table
from hfcore.exporters.window_labels import label_notes, window_labels
from hfcore.model.annotations.ranges import EXCLUSION, bounds
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import main_channel
from hfcore.timing.intervals import touched
from hfcore.timing.units import Array, counted, duration_ns

_BATCH_VALUES = 2**21
_FRAMES = re.compile(r"\s*([0-9]{1,12})\s*(?:frames?|samples?)\s*")
_PERCENT = re.compile(r"\s*([0-9]{1,6})\s*%\s*")


def _steps(given: Any, period_ns: int, what: str) -> int:
    """A duration, or a count such as "128 frames", in frames."""
    count = _FRAMES.fullmatch(given) if isinstance(given, str) else None
    steps = int(count[1]) if count else round(duration_ns(given) / (period_ns or 1))
    if steps < 1:
        raise HyperframeError(f"A {what} of {given} is less than one frame. Make it longer.")
    return steps


def _length_and_stride(recipe: Recipe, period_ns: int) -> tuple[int, int]:
    """In frames. A stride may also be a share of the window, such as "50%"."""
    length = _steps(recipe.window or "2s", period_ns, "window")
    share = _PERCENT.fullmatch(recipe.stride) if isinstance(recipe.stride, str) else None
    stride = f"{round(length * int(share[1]) / 100)} frames" if share else recipe.stride
    return length, _steps(stride, period_ns, "stride") if stride else length


def _window_frames(plan: Plan) -> int:
    return _length_and_stride(plan.recipe, plan.period_ns)[0]


def _most_windows(plan: Plan) -> int:
    """An upper bound: the split and the exclusions of single channels may remove some windows."""
    length, stride = _length_and_stride(plan.recipe, plan.period_ns)
    return sum(len(range(0, len(rows) - length + 1, stride)) for rows in plan.stretches())


def _signals(frame: Hyperframe) -> list[str]:
    signals = {name: ch for name, ch in frame.channels.items() if ch.kind == "signal"}
    main = main_channel(signals)
    return sorted(signals, key=lambda name: name != main) if main else []


def _camera_target_warnings(plans: Sequence[Plan]) -> list[str]:
    """The usual target is a camera, whose rate and duration then limit the signals."""
    for plan in plans:
        channels, target = plan.frame.channels, plan.coverage.target
        if target is None or channels[target].kind == "signal":
            continue
        signals = {n: channels[n] for n in plan.channels if channels[n].kind == "signal"}
        name = main_channel(signals)
        if name and len(signals[name]) > len(channels[target]):
            return [
                f"{name} has {len(signals[name]):,} samples, but is taken only at the "
                f"{counted(len(channels[target]), 'frame')} of {target}. "
                f"To keep them all, make {name} the target and leave {target} out."
            ]
    return []


def _window_starts(piece: Piece, signals: Iterable[str], length: int, stride: int) -> Array:
    """The first row of each window. No window crosses a gap, an exclusion or the split."""
    cuts = np.flatnonzero(piece.starts | (np.diff(piece.validation, prepend=~piece.validation[0])))
    stretches = pairwise([*cuts.tolist(), len(piece)])
    firsts = np.concatenate([np.arange(a, b - length + 1, stride) for a, b in stretches])
    # One channel's exclusion, or one between two frames, leaves no gap in the frames.
    times, spans = piece.times_ns, piece.source.context.spans
    excluded = [cut for name in signals for cut in bounds(spans, EXCLUSION, name)]
    return np.asarray(firsts[~touched(times[firsts], times[firsts + length - 1] + 1, excluded)])


def _write_npy(
    archive: zipfile.ZipFile,
    name: str,
    shape: tuple[int, ...],
    dtype: Any,
    batches: Iterable[Array],
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_2_0(file, header)
        for batch in batches:
            file.write(np.ascontiguousarray(batch, dtype).tobytes())


def _write(job: Job) -> None:
    recipe, first = job.recipe, job.pieces[0]
    if recipe.window is None:
        raise HyperframeError(
            'Windows need a length. Pass --window, such as "2s".', options=["window"]
        )
    length, stride = _length_and_stride(recipe, first.period_ns)
    signals = {n: ch for n, ch in first.sensors().items() if in_table(ch) and ch.kind == "signal"}
    for piece in job.pieces:
        for name in sorted(piece.sensors().keys() - signals.keys()):
            why = (
                "windows hold signals only"
                if name in first.frame.channels
                else f"{first.name} lacks it"
            )
            job.leave_out(name, piece.frame.channels[name], why)
        shapes = [
            piece.frame.channels[n].shape[1:] if n in piece.frame.channels else None
            for n in signals
        ]
        if (
            shapes != [ch.shape[1:] for ch in signals.values()]
            or abs(piece.period_ns - first.period_ns) > first.period_ns / 50
        ):
            raise HyperframeError(
                f"{piece.name} has other channels or another rate than {first.name}. "
                "Choose channels that all have, and a rate as the target."
            )
    firsts = [_window_starts(piece, signals, length, stride) for piece in job.pieces]
    count, pairs = sum(map(len, firsts)), list(zip(job.pieces, firsts, strict=True))
    if not signals:
        raise HyperframeError("Windows hold signals, and none is chosen. Choose another format.")
    if not count:
        raise HyperframeError(
            f"No unbroken stretch of signals is {recipe.window} long. Choose a shorter window."
        )
    too_short = f"none of its unbroken stretches is {recipe.window} long"
    lost = {piece.name: too_short for piece, starts in pairs if not len(starts)}
    job.manifest[LOST_EPISODES] |= lost
    job.notes += episode_notes(lost)
    titles = [
        f"{name}.{title}"
        for name, ch in signals.items()
        for title in (ch.columns if len(ch.shape) <= 2 else range(ch[:1].to_numpy().size))
    ]

    def windows(fact: str) -> Iterator[Array]:
        for piece, starts in pairs:
            channels = [piece.frame.channels[name] for name in signals]
            if fact == "time_ns":
                parts = [piece.times_ns]
            elif fact == "x":
                parts = [channel.to_numpy() for channel in channels]
            else:
                parts = [getattr(channel, fact) for channel in channels]
            table = np.concatenate([part.reshape(len(piece), -1) for part in parts], axis=1)
            step = max(_BATCH_VALUES // (length * table.shape[1]), 1)
            for at in range(0, len(starts), step):
                yield table[starts[at : at + step, None] + np.arange(length)]
                job.tick(0)
            job.tick(len(piece) if fact == "x" else 0)

    job.manifest["windows"] = count
    held = sum(int(piece.validation[starts].sum()) for piece, starts in pairs)
    share = f", {held:,} of them for validation" if recipe.validation else ""
    job.notes.append(f"The frames make {counted(count, 'window')} of {length:,} frames{share}.")
    labels = window_labels(pairs, length)
    is_held = np.concatenate([piece.validation[starts] for piece, starts in pairs])
    job.notes += label_notes(labels, is_held)
    small = {
        **labels,
        "episode": np.repeat([piece.name for piece in job.pieces], list(map(len, firsts))),
        "split": np.where(is_held, "val", "train"),
        "columns": np.array(titles),
        "channels": np.array(list(signals)),
        "manifest": np.array(json.dumps(job.manifest | {"notes": job.notes})),
    }
    with zipfile.ZipFile(job.out, "x") as archive:
        dtypes = {piece.frame.channels[name].dtype for piece in job.pieces for name in signals}
        dtype = np.result_type(np.float32, *dtypes)
        _write_npy(archive, "x", (count, length, len(titles)), dtype, windows("x"))
        _write_npy(archive, "time_ns", (count, length), np.int64, windows("time_ns"))
        for fact, kind in (
            ("valid", bool),
            ("source_index", np.int64),
            ("time_error_ns", np.int64),
        ):
            _write_npy(archive, fact, (count, length, len(signals)), kind, windows(fact))
        for name, array in small.items():
            _write_npy(archive, name, array.shape, array.dtype, [array])


FORMAT = AlignedFormat(
    "Fixed windows (.npz)",
    _write,
    Needs(kinds=("signal",)),
    ".npz",
    settings=("window", "stride"),
    item="window",
    most_items=_most_windows,
    item_frames=_window_frames,
    suited_channels=_signals,
    warnings=_camera_target_warnings,
)

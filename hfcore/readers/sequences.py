"""Reading a folder of images or point clouds, or a single such file, as one channel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hfcore.errors import HyperframeError, SampleError, refusal
from hfcore.model import imaging
from hfcore.model.channel import assemble, in_order
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe
from hfcore.model.layout import Layout, describe
from hfcore.model.samples import Samples
from hfcore.model.sources import (
    ArrayFiles,
    file_bytes,
    first_readable,
    image_files,
    probe,
    read_file,
)
from hfcore.readers import clouds
from hfcore.readers.base import Options, Reader, frame_of, head_of, members
from hfcore.readers.image_sizes import stored_size
from hfcore.storage.hdf5 import is_hdf5
from hfcore.timing.units import Array

_CLOUDS = (".pcd", ".bin", ".npy")
_SIZES_CHECKED = 500
_BIN_WIDTHS = (4, 5, 3, 6)
_UNDECODABLE = (
    "neither it nor its neighbours can be decoded. They are damaged, cut short, or a variant that "
    "is not read here; see whether another program opens them."
)


def files_in(folder: Path) -> list[Path]:
    """A folder's image or point cloud files, of whichever type it has most of."""
    kinds: dict[str, list[Path]] = {}
    for file in members(folder):
        suffix = file.suffix.lower()
        if suffix in imaging.SUFFIXES or suffix in _CLOUDS:
            kinds.setdefault(suffix if suffix in _CLOUDS else "image", []).append(file)
    return max(kinds.values(), key=len, default=[])


def _mixed_size_findings(name: str, files: Sequence[Path]) -> list[Finding]:
    step = -(-len(files) // _SIZES_CHECKED)
    sizes = Counter(filter(None, map(stored_size, files[::step])))
    if len(sizes) < 2:
        return []
    listed = ", ".join(f"{width}×{height}" for (width, height), _ in sizes.most_common(3))
    message = (
        f"{name} has images of {len(sizes)} sizes ({listed}{', ...' if len(sizes) > 3 else ''})."
    )
    return [Finding("shape", "warning", name, None, None, message)]


def _bin_width(files: Sequence[Path]) -> int:
    """Guess the number of float32 values per point: the one that makes the columns smoothest."""
    some = files[:: max(len(files) // 16, 1)]
    sizes = [file.stat().st_size for file in some]
    values = np.frombuffer(
        head_of(some[int(np.argmax(sizes))], 240_000)[: max(sizes) // 4 * 4], "<f4"
    )
    fits = [
        w for w in _BIN_WIDTHS if 4 * sum(size % (4 * w) == 0 for size in sizes) >= 3 * len(sizes)
    ]
    with np.errstate(all="ignore"):
        sane = (
            (values == 0) | ((np.abs(values) > 1e-12) & (np.abs(values) < 1e7)) | np.isnan(values)
        )
        if not fits or not len(values) or sane.mean() < 0.7:
            raise HyperframeError(
                "it is not a cloud of float32 x, y, z and up to three more values. "
                "Convert it to .pcd or .npy.",
                path=files[0],
            )
        steps = [np.abs(np.nan_to_num(values[w:] - values[:-w])).clip(0, 1e3) for w in fits]
    roughness = [float(step.mean()) if len(step) else 0.0 for step in steps]
    return next(w for w, r in zip(fits, roughness, strict=True) if r <= 1.2 * min(roughness))


def _bin_cloud(path: Path, width: int) -> Array:
    data = file_bytes(path)
    if len(data) % (4 * width):
        raise SampleError(f"{path} is cut short.")
    return clouds.finite_points(np.frombuffer(data, "<f4").reshape(-1, width))


def _npy_fields(path: Path) -> dict[str, Array]:
    array = read_file(path)
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names if array[name].shape == array.shape}
    if array.ndim != 2 or array.shape[1] < 3:
        raise SampleError(f"{path} is not a list of points.")
    return dict(zip(("x", "y", "z", "intensity", *map(str, range(4, 16))), array.T, strict=False))


def _is_cloud(array: Array) -> bool:
    listed = array.ndim == 2 and array.dtype.kind == "f" and 3 <= array.shape[1] <= 9
    return {"x", "y", "z"} <= set(array.dtype.names or ()) or (
        listed and array.shape not in ((3, 3), (4, 4), (3, 4))
    )


def _clouds(
    files: Sequence[Path], fields: Callable[[Path], dict[str, Array]]
) -> tuple[Samples, Layout]:
    first = first_readable(len(files), lambda index: fields(files[index]))
    if first is None:
        raise refusal(files[0], _UNDECODABLE)
    columns = clouds.columns_of(list(first))
    dtype = clouds.dtype_for(first, columns)
    samples = ArrayFiles(
        files, lambda path: clouds.cloud(fields(path), columns, dtype), (None, len(columns)), dtype
    )
    return samples, describe(samples, "points", columns=columns)


def _content(name: str, files: Sequence[Path]) -> tuple[Samples, Layout, list[Finding]]:
    suffix = files[0].suffix.lower()
    if suffix == ".bin":
        width = _bin_width(files)
        points = ArrayFiles(files, lambda path: _bin_cloud(path, width), (None, width), "f4")
        message = (
            f"{name} is read as {width} float32 values a point. Convert it to .pcd if it is not."
        )
        return points, describe(points, "points"), [assumed(name, message)]
    if _is_pcd(files[0]):
        return *_clouds(files, lambda path: clouds.pcd_fields(file_bytes(path))), []
    first = probe(len(files), lambda index: read_file(files[index]))
    if first is None:
        raise refusal(files[0], _UNDECODABLE)
    if suffix != ".npy":
        samples = image_files(files)
        return samples, describe(samples, "image"), _mixed_size_findings(name, files)
    if _is_cloud(first):
        return *_clouds(files, _npy_fields), []

    def read(path: Path) -> Array:
        array = read_file(path)
        if array.shape != first.shape:
            raise SampleError(f"{path} has the shape {array.shape}, not {first.shape}.")
        return array

    arrays = ArrayFiles(files, read, first.shape, first.dtype)
    return arrays, describe(arrays), []


def _is_pcd(path: Path) -> bool:
    return path.suffix.lower() == ".pcd" or head_of(path, 6) == b"# .PCD"


def read_sequence(path: Path, options: Options) -> Hyperframe:
    from hfcore.readers.sequence_times import times_of

    files, name = (files_in(path), path.name) if path.is_dir() else ([path], path.stem)
    if path.is_dir() and name == "data":
        name = path.parent.name or name
    samples, layout, findings = _content(name, files)
    timebase, found = times_of(name, files, options, alone=not path.is_dir())
    channel = assemble(in_order(samples, timebase), timebase, layout)
    kind = {"image": "images", "points": "point clouds"}.get(layout.kind, "arrays")
    return frame_of({name: channel}, {"format": kind}, findings + found)


def _detect(path: Path) -> bool:
    """Detect single files only. The `folders` reader decides what a folder is."""
    suffix = path.suffix.lower()
    if not path.is_file():
        return False
    if suffix == ".npy":
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, OSError, EOFError):
            return False
        return isinstance(array, np.ndarray) and _is_cloud(array)
    by_content = imaging.suffix_of(head_of(path, 8)) in (".png", ".jpg", ".tif")
    raw = suffix == ".bin" and not is_hdf5(path)
    return suffix in imaging.SUFFIXES or raw or by_content or _is_pcd(path)


READER = Reader("an image or a point cloud", _detect, read_sequence)

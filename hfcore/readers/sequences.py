"""Reading a folder of images or point clouds, or a single such file, as one channel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hfcore.errors import HyperframeError, SampleError, TooLargeError, reading, refusal
from hfcore.model import imaging
from hfcore.model.channel import assemble, in_order
from hfcore.model.finding import Finding, assumed, unreadable
from hfcore.model.frame import Hyperframe
from hfcore.model.image_sizes import stored_size
from hfcore.model.layout import Layout, describe
from hfcore.model.samples import Samples
from hfcore.model.sources import (
    ArrayFiles,
    file_bytes,
    first_readable,
    image_files,
    read_file,
)
from hfcore.readers import clouds, pcd, ply
from hfcore.readers.base import Options, Reader, frame_of, head_of
from hfcore.readers.listing import Entries, Listing, listing_of
from hfcore.storage.hdf5_input import is_hdf5
from hfcore.timing.units import Array, counted

T = TypeVar("T")
BIN_WIDTH = "bin_width"
"""The code of the finding that says how many values a point of a `.bin` file was taken to have."""
_CLOUDS = (".pcd", ".bin", ".npy", ".ply")
_FEWEST_OF_A_SENSOR = 3
_SIZES_CHECKED = 500
_BIN_WIDTHS = (4, 5, 3, 6)
_FEWEST_TELLING_VALUES = 400
_POINT_ROUNDING = 1e-4
"""A tenth of a millimetre, which float32 keeps up to a kilometre from the origin."""
_UNDECODABLE_ALONE = (
    "it cannot be decoded. It is damaged, cut short, or a variant that is not read here; see "
    "whether another program opens it."
)
_UNDECODABLE = (
    "neither it nor its neighbours can be decoded. They are damaged, cut short, or a variant that "
    "is not read here; see whether another program opens them."
)


class _Content(NamedTuple):
    samples: Samples
    layout: Layout
    findings: list[Finding]


def files_in(folder: Path) -> Entries:
    """A folder's image or point cloud files, of whichever type it has most of."""
    listing = listing_of(folder)
    return listing.with_suffix(main_suffixes(listing))


def main_suffixes(listing: Listing) -> tuple[str, ...]:
    """The suffixes of the type of image or point cloud that a folder has most of."""
    counts: Counter[tuple[str, ...]] = Counter()
    for suffix in listing.suffixes:
        if suffix in imaging.SUFFIXES or suffix in _CLOUDS:
            counts[(suffix,) if suffix in _CLOUDS else imaging.SUFFIXES] += listing.count(suffix)
    # PLY files beside a sensor's own are usually made from those, as meshes or coloured clouds.
    if any(count >= _FEWEST_OF_A_SENSOR for kind, count in counts.items() if kind != (".ply",)):
        del counts[(".ply",)]
    return max(counts, key=counts.__getitem__, default=())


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
                "its format is not one that opens here: it is not a cloud of float32 x, y, z and "
                "up to three more values. If its points have more, pass --bin-width.",
                path=files[0],
                code="unknown_format",
                options=["bin_width"],
            )
        steps = [np.abs(np.nan_to_num(values[w:] - values[:-w])).clip(0, 1e3) for w in fits]
    roughness = [float(step.mean()) if len(step) else 0.0 for step in steps]
    # KITTI's scans have four values, so it takes many points that clearly say otherwise.
    unclear = len(values) < _FEWEST_TELLING_VALUES or roughness[0] <= 2 * min(roughness)
    if unclear and fits[0] == 4 and "velodyne" in files[0].parts[-3:-1]:
        return 4
    return next(w for w, r in zip(fits, roughness, strict=True) if r <= 1.2 * min(roughness))


def bin_cloud(path: Path | None, width: int) -> Array:
    data = file_bytes(path)
    if len(data) % (4 * width):
        raise SampleError(f"{path} is cut short.")
    return clouds.finite_points(np.frombuffer(data, "<f4").reshape(-1, width))


def _npy_fields(path: Path) -> dict[str, Array]:
    array = read_file(path)
    if array.dtype.names:
        names = [name for name in array.dtype.names if array.dtype[name].kind in "biuf"]
        return {name: array[name] for name in names}
    if array.ndim != 2 or array.shape[1] < 3:
        raise SampleError(f"{path} is not a list of points.")
    return dict(zip(("x", "y", "z", "intensity", *map(str, range(4, 16))), array.T, strict=False))


def _pcd_fields(path: Path) -> dict[str, Array]:
    return pcd.fields_of(file_bytes(path))


def _is_cloud(array: Array) -> bool:
    listed = array.ndim == 2 and array.dtype.kind == "f" and 3 <= array.shape[1] <= 9
    return {"x", "y", "z"} <= set(array.dtype.names or ()) or (
        listed and array.shape not in ((3, 3), (4, 4), (3, 4))
    )


def _first_readable(files: Sequence[Path], read: Callable[[Path], T]) -> T:
    first = first_readable(len(files), lambda index: read(files[index]))
    if first is not None:
        return first
    with reading(files[0], "an image or a point cloud"):
        try:
            return read(files[0])
        except TooLargeError:
            raise
        except SampleError:
            message = _UNDECODABLE if len(files) > 1 else _UNDECODABLE_ALONE
            raise refusal(files[0], message) from None


def _clouds(
    name: str, files: Sequence[Path], fields: Callable[[Path], dict[str, Array]], unread: list[str]
) -> _Content:
    """`unread` names the parts of a point that `fields` does not give."""
    first = _first_readable(files, fields)
    columns = clouds.columns_of(list(first))
    scans = [first]
    # The last file shows whether a field has grown, as a clock does.
    with suppress(SampleError):
        scans += map(fields, files[1:][-1:])
    dtype = np.result_type(*(clouds.dtype_for(scan, columns) for scan in scans))

    def read(path: Path) -> Array:
        found = fields(path)
        if not found.keys() & {"x", "y", "z"}:
            raise SampleError("the points have no x, y or z.", path=path)
        count = next(iter(found.values())).size
        lacking = [key for key in first if key in columns and key not in found]
        found |= {key: np.full(count, np.nan, np.float32) for key in lacking}
        exact = np.result_type(dtype, clouds.dtype_for(found, columns))
        return _without_rounding(clouds.cloud(found, columns, exact), dtype, path, _POINT_ROUNDING)

    findings = []
    if unread := [*unread, *clouds.all_columns_of(list(first))[len(columns) :]]:
        message = f"{name} is read without {counted(len(unread), 'field')}: {', '.join(unread)}."
        findings.append(unreadable(name, message, code="fields_left_out"))
    findings += clouds.rounding_findings(name, scans, columns, dtype)
    samples = ArrayFiles(files, read, (None, len(columns)), dtype)
    return _Content(samples, describe(samples, "points", columns=columns), findings)


def _without_rounding(array: Array, dtype: np.dtype[Any], path: Path, allowed: float = 0) -> Array:
    """The array in the folder's type, unless that changes a value by more than `allowed`."""
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"), suppress(TypeError, ValueError):
        cast = array.astype(dtype)
        if np.array_equal(cast, array, equal_nan=True) or (
            allowed and np.allclose(cast, array, rtol=0, atol=allowed, equal_nan=True)
        ):
            return cast
    raise SampleError(f"{path} holds {array.dtype}, and the files before it {dtype}.")


def pcd_clouds(name: str, files: Sequence[Path]) -> _Content:
    header = _first_readable(files, lambda path: pcd.header_of(file_bytes(path)))
    vectors = [field for field in header.fields if field.count > 1 and field.name != "_"]
    content = _clouds(name, files, _pcd_fields, [f"{v.name}[1:{v.count}]" for v in vectors])
    if header.viewpoint != pcd.NO_VIEWPOINT:
        pose = " ".join(f"{number:g}" for number in header.viewpoint)
        message = f"{name} has the VIEWPOINT {pose}. Its points are given as they are stored."
        content.findings.append(assumed(name, message, code="viewpoint"))
    return content


def _ply_clouds(name: str, files: Sequence[Path]) -> _Content:
    header = _first_readable(files, lambda path: ply.header_of(file_bytes(path)))
    content = _clouds(name, files, lambda path: ply.fields_of(file_bytes(path)), [])
    if unread := ply.unread_parts(header):
        message = f"{name} is read as its vertices alone, without {', '.join(unread)}."
        content.findings.append(unreadable(name, message, "note", code="fields_left_out"))
    return content


def _page_findings(name: str, file: Path) -> list[Finding]:
    """Only the first file is looked at, and only in a format that is often a stack of images."""
    import cv2

    if file.suffix.lower() not in (".tif", ".tiff") or (pages := cv2.imcount(str(file))) < 2:
        return []
    message = f"{file.name} holds {pages:,} images. Only the first of each file is read."
    return [unreadable(name, message, code="pages_left_out")]


def _bin_clouds(name: str, files: Sequence[Path], options: Options) -> _Content:
    width = int(options.bin_width or _bin_width(files))
    sizes = [file.stat().st_size for file in files[:: max(len(files) // 16, 1)]]
    if 2 * sum(size % (4 * width) > 0 for size in sizes) > len(sizes):
        raise HyperframeError(
            f"its size is not that of points of {width} float32 values. Check --bin-width.",
            path=files[0],
            options=["bin_width"],
        )
    points = ArrayFiles(files, lambda path: bin_cloud(path, width), (None, width), "f4")
    message = f"{name} is read as {width} float32 values a point. Override with --bin-width."
    guess = assumed(name, message, code=BIN_WIDTH, options=["bin_width"])
    return _Content(points, describe(points, "points"), [] if options.bin_width else [guess])


def _content(name: str, files: Sequence[Path], options: Options) -> _Content:
    suffix = files[0].suffix.lower()
    if suffix == ".bin":
        return _bin_clouds(name, files, options)
    if suffix == ".ply":
        return _ply_clouds(name, files)
    if _is_pcd(files[0]):
        return pcd_clouds(name, files)
    first = _first_readable(files, read_file)
    if suffix != ".npy":
        samples = image_files(files)
        findings = _mixed_size_findings(name, files) + _page_findings(name, files[0])
        return _Content(samples, describe(samples, "image"), findings)
    if _is_cloud(first):
        others = [key for key in first.dtype.names or () if first.dtype[key].kind not in "biuf"]
        return _clouds(name, files, _npy_fields, others)
    shape, dtype = first.shape, first.dtype.newbyteorder("=")

    def read(path: Path) -> Array:
        array = read_file(path)
        if array.shape != shape:
            raise SampleError(f"{path} has the shape {array.shape}, not {shape}.")
        return _without_rounding(array, dtype, path)

    arrays = ArrayFiles(files, read, shape, dtype)
    return _Content(arrays, describe(arrays), [])


def _other_files(name: str, folder: Path) -> list[Finding]:
    """A finding for the images and point clouds that are not of the folder's main type."""
    listing = listing_of(folder)
    unread = {*imaging.SUFFIXES, *_CLOUDS} - set(main_suffixes(listing))
    others = Counter({s: listing.count(s) for s in listing.suffixes if s in unread})
    if not others:
        return []
    listed = ", ".join(counted(count, f"{suffix} file") for suffix, count in others.items())
    message = f"{name} is read without its {listed}. Give each type a folder of its own."
    return [unreadable(name, message, code="files_left_out", count=others.total())]


def _is_pcd(path: Path) -> bool:
    return path.suffix.lower() == ".pcd" or head_of(path, 6) == b"# .PCD"


def name_of(path: Path) -> str:
    """The name of the channel that a folder or a file makes."""
    if not path.is_dir():
        return path.stem
    return (path.parent.name or path.name) if path.name == "data" else path.name


def read_sequence(path: Path, options: Options, name: str | None = None) -> Hyperframe:
    from hfcore.readers.sequence_times import times_of

    files: Sequence[Path] = files_in(path) if path.is_dir() else [path]
    name = name or name_of(path)
    samples, layout, findings = _content(name, files, options)
    findings += _other_files(name, path)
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
    return suffix in (*imaging.SUFFIXES, ".ply") or raw or by_content or _is_pcd(path)


READER = Reader("an image or a point cloud", _detect, read_sequence)

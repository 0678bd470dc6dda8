"""Writing an HDF5 file whose `values` are virtual datasets over the shards that it joins."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import HyperframeError, Progress, part_of, reading
from hfcore.model.frame import Hyperframe
from hfcore.model.joined_samples import JoinedSamples
from hfcore.model.samples import ArraySamples, IndexedSamples, Samples, as_array
from hfcore.model.source_file import changed, version_of
from hfcore.model.sources import contained
from hfcore.storage import hdf5, shards, tree
from hfcore.storage.files import safe_names
from hfcore.storage.hdf5_output import hdf5_output
from hfcore.storage.packing import Packer, relative, row_type
from hfcore.storage.unpacking import PackedSamples
from hfcore.timing.units import Array

_RUNS_IN_A_MAPPING = 128
"""HDF5's time for one selection grows with the square of its runs: 20,000 of them take 18 s."""


@dataclass(frozen=True)
class _Shard:
    record: shards.ShardRecord
    link: str
    """The external link that leads to it."""
    groups: Mapping[str, str]
    """Its channels' groups, by channel name."""


@dataclass(frozen=True)
class _Source:
    """One channel of one shard, or of one episode in it."""

    shard: int
    group: str
    parts: Mapping[str, Any]
    samples: Array
    """The numbers of the samples that are taken from it."""
    places: Array
    """Their numbers in the joined channel."""


def _check_shard(path: Path) -> None:
    """Refuse what cannot be a shard of a virtual file."""
    with reading(path, "a shard"):
        path.stat()
        if not hdf5.recognises(path):
            raise HyperframeError(
                "only hfviewer's own HDF5 files are joined without a copy. Convert it to .h5 "
                "first, or leave out --virtual.",
                options=["virtual"],
            )
        if "shards" in hdf5.contents(path).document:
            raise HyperframeError(
                "it is a virtual file itself. Name its shards instead, or leave out --virtual.",
                options=["virtual"],
            )


class VirtualWriter:
    """Writes channels that were joined from shards, as references to those shards."""

    def __init__(self, out: Path) -> None:
        self._folder = out.parent.resolve()
        self._versions: dict[Path, tuple[int, int]] = {}
        self._frames: list[Hyperframe] = []
        self._origins: dict[int, tuple[int, str]] = {}
        """A shard's number and a channel's name, by the `id` of that channel's `values`."""

    def add_shard(self, path: Path, load: Callable[[], Mapping[str, Hyperframe]]) -> Any:
        """Load a shard's episodes, and note which arrays their samples are read from."""
        _check_shard(path)
        self._versions[path] = version_of(path.stat())
        episodes = load()
        self._frames += episodes.values()  # While they live, no other array gets the same `id`.
        for frame in episodes.values():
            for name in frame.context.origins:
                samples = frame.channels[name].samples
                for parts, _, _ in _traced(samples, np.arange(len(samples))):
                    if parts:
                        self._origins[id(parts["values"])] = len(self._versions) - 1, name
        return episodes

    @property
    def leaves_folder(self) -> bool:
        names = map(self._relative_path, self._versions)
        return any(contained(self._folder, name, follow_links=False) is None for name in names)

    def _relative_path(self, shard: Path) -> str:
        return relative(shard.parent.resolve() / shard.name, self._folder)

    def write(
        self,
        path: Path,
        packers: list[Packer],
        document: Callable[[], dict[str, Any]],
        edits: tuple[bytes, tree.Tables],
        progress: Progress,
    ) -> None:
        import h5py

        listed = list(self._read_shards(progress))
        with hdf5_output(path, "w") as output:
            out = hdf5.Hdf5Tree(output)
            for shard in listed:
                output.file[shard.link] = h5py.ExternalLink(shard.record.path, "/")

            def write_values(key: str, packer: Packer) -> None:
                sources = self._sources(packer, listed)
                if sources is None:
                    tree.write_values(out, key, packer)
                    return
                runs = _place_samples(packer, sources)
                packer.description["virtual"] = True
                tree.write_array(out, f"{key}/runs", runs[:, :3])
                _create_values(output.file, f"{key}/values", packer, sources, runs)

            about_shards = {"shards": [asdict(shard.record) for shard in listed]}
            text = tree.write_tree(out, packers, lambda: document() | about_shards, write_values)
            out.annotate("", {tree.MARK: shards.VERSION, "hfviewer": text})
            if edits[0]:
                tree.write_edits(out, "edits", *edits)

    def _read_shards(self, progress: Progress) -> Iterator[_Shard]:
        links = safe_names([self._relative_path(path) for path in self._versions], readable=True)
        for number, (path, version) in enumerate(self._versions.items()):
            with reading(path, "a shard"):
                contents = hdf5.contents(path)
                crc = shards.checksum(contents, part_of(progress, number, len(self._versions)))
                if version_of(path.stat()) != version:
                    raise changed(path)
            names = [description["name"] for description, _ in contents.channels]
            groups = dict(zip(names, contents.document["channels"], strict=True))
            record = shards.ShardRecord(self._relative_path(path), *version, crc)
            yield _Shard(record, f"shards/{links[record.path]}", groups)

    def _sources(self, packer: Packer, listed: Sequence[_Shard]) -> list[_Source] | None:
        """Where a channel's samples lie, or `None` if they have to be stored in the new file.

        Paths are, because they are relative to the file that holds them. So are real numbers
        that join complex ones, which HDF5 does not convert.
        """
        samples = packer.channel.samples
        dtype, tail = row_type(packer.description, "values")
        if samples.form == "file" or not len(samples) or 0 in tail:
            return None
        sources = []
        for parts, rows, places in _traced(samples, np.arange(len(samples))):
            origin = self._origins.get(id(parts["values"])) if parts else None
            if origin is None or (parts["values"].dtype.kind == "c") != (dtype.kind == "c"):
                return None
            number, name = origin
            group = f"/{listed[number].link}/channels/{listed[number].groups[name]}"
            sources.append(_Source(number, group, parts, rows, places))
        return sources


def _traced(samples: Samples, rows: Array) -> Iterator[tuple[Mapping[str, Any], Array, Array]]:
    """Follow `rows` through the views, down to the stored parts that they are read from.

    Yields those parts, the samples' numbers in them, and their places in `rows`. The parts are
    empty for samples that are not read from a layout.
    """
    places = np.arange(len(rows))
    if isinstance(samples, JoinedSamples):
        starts = np.cumsum([0, *map(len, samples.parts)])
        order = np.argsort(rows, kind="stable")
        cuts = rows[order].searchsorted(starts)
        for number, part in enumerate(samples.parts):
            own = order[cuts[number] : cuts[number + 1]]
            for parts, stored, inner in _traced(part, rows[own] - starts[number]):
                yield parts, stored, own[inner]
    elif isinstance(samples, IndexedSamples) and (as_array(samples.rows) >= 0).all():
        yield from _traced(samples.parent, as_array(samples.rows)[rows])
    elif isinstance(samples, ArraySamples):
        yield {"values": samples.data}, as_array(samples.rows)[rows], places
    elif isinstance(samples, PackedSamples):
        yield samples.parts, rows, places
    else:
        yield {}, rows, places


def _place_samples(packer: Packer, sources: Sequence[_Source]) -> Array:
    """Tell the packer each sample's size, and return the runs of samples that lie together.

    A run is its shard, its first row there, its rows here, its source, and its rows there.
    """
    description = packer.description
    row_size = math.prod(row_type(description, "values")[1])
    table = np.zeros((description["count"], 5), np.int64)
    for number, source in enumerate(sources):
        parts, samples, places = source.parts, source.samples, source.places
        if "offsets" in parts:
            offsets = parts["offsets"][:]
            first, counts = offsets[samples], offsets[samples + 1] - offsets[samples]
        else:
            first, counts = samples, np.ones(len(samples), np.int64)
        if "absent" in parts:
            packer.absent[places] = parts["absent"][:][samples]
        if description["form"] != "regular":
            counts[packer.absent[places]] = 0
        if packer.shapes is not None:
            packer.shapes[places] = _shapes(parts, samples, counts)
            packer.shapes[places[packer.absent[places]]] = 0
        rows = counts * (math.prod(parts["values"].shape[1:]) // row_size)
        table[places] = np.column_stack(
            np.broadcast_arrays(source.shard, first, rows, number, counts)
        )
    if description["form"] != "regular":
        packer.lengths[:] = table[:, 2]
    table = table[table[:, 2] > 0]
    if not len(table):
        return table
    _, first, rows, origin, counts = table.T
    continues = (origin[1:] == origin[:-1]) & (first[1:] == first[:-1] + counts[:-1])
    starts = np.flatnonzero(np.append(True, ~continues))
    runs: Array = table[starts]
    runs[:, 2] = np.add.reduceat(rows, starts)
    runs[:, 4] = np.add.reduceat(counts, starts)
    return runs


def _shapes(parts: Mapping[str, Any], samples: Array, counts: Array) -> Any:
    tail = parts["values"].shape[1:]
    if "shapes" in parts:
        return parts["shapes"][:][samples]
    if "offsets" in parts:
        return np.column_stack(np.broadcast_arrays(counts, *tail))
    return tail


def _create_values(
    file: Any, key: str, packer: Packer, sources: Sequence[_Source], runs: Array
) -> None:
    """Create the virtual dataset, or one for each field of records.

    Its sources are named through the external links and not by their files. HDF5 then fails on a
    missing shard, where it would otherwise give the fill value.
    """
    import h5py

    dtype, tail = row_type(packer.description, "values")
    shape = (int(runs[:, 2].sum()), *tail)
    mappings = list(_mappings(runs, shape, sources))
    for field, safe in safe_names(dtype.names).items() if dtype.names else [("", "")]:
        suffix = f"/{safe}" if field else ""
        options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        for source, here, there in mappings:
            name = f"{source.group}/values{suffix}".replace("%", "%%")  # HDF5 expands `%b`.
            options.set_virtual(here, b".", name.encode(), there)
        stored = hdf5.stored_type(dtype[field] if field else dtype)
        file.create_dataset(key + suffix, shape, stored, dcpl=options)


def _mappings(
    runs: Array, shape: tuple[int, ...], sources: Sequence[_Source]
) -> Iterator[tuple[_Source, Any, Any]]:
    """Selections of the virtual dataset, each with the selection of a source that fills it."""
    _, first, rows, origin, counts = runs.T
    starts = np.cumsum(rows) - rows
    order = np.argsort(origin, kind="stable")
    # HDF5 pairs two selections in ascending order, so a run that goes back begins a new mapping.
    breaks = (np.diff(origin[order]) != 0) | (np.diff(first[order]) <= 0)
    for ascending in np.split(order, np.flatnonzero(breaks) + 1):
        for at in range(0, len(ascending), _RUNS_IN_A_MAPPING):
            some = ascending[at : at + _RUNS_IN_A_MAPPING]
            source = sources[origin[some[0]]]
            there = _selection(source.parts["values"].shape, first[some], counts[some])
            yield source, _selection(shape, starts[some], rows[some]), there


def _selection(shape: tuple[int, ...], starts: Array, counts: Array) -> Any:
    import h5py

    space = h5py.h5s.create_simple(tuple(shape))
    space.select_none()
    tail = shape[1:]
    for start, count in zip(starts.tolist(), counts.tolist(), strict=True):
        corner = (start, *[0] * len(tail))
        space.select_hyperslab(corner, (1,) * len(shape), None, (count, *tail), h5py.h5s.SELECT_OR)
    return space

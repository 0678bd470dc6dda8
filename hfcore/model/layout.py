"""What a channel's samples mean: their kind, axes, columns, units and groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hfcore.errors import HyperframeError, one_of
from hfcore.model.annotations.registry import annotation_kinds, track_kinds
from hfcore.model.columns import Groups, infer_groups, split_unit
from hfcore.model.sample_parts import Pick
from hfcore.model.samples import Samples, Shape

_SPELLED_AXES = ("xy", "xyz", "xyzw", "wxyz", "xyzi", "rgb", "rgba", "bgr", "rgbd", "uv")


def channel_kinds() -> tuple[str, ...]:
    return ("image", "points", "signal", "text", *annotation_kinds())


@dataclass(frozen=True)
class Layout:
    kind: str
    axis_labels: tuple[str, ...]
    """A label for time, then one for each axis of a sample."""
    columns: tuple[str, ...] = ()
    """Names along the last axis."""
    units: tuple[str, ...] = ()
    groups: Groups = field(default_factory=dict)
    derived: bool = False
    """Whether the edits compute it from other channels."""

    def entries(self, axis: int, shape: Shape) -> tuple[tuple[str, ...], Groups]:
        """The names and the groups along one axis of a sample."""
        label, size = self.axis_labels[axis + 1], shape[axis]
        last = axis == len(shape) - 1
        names = self.columns if last else ()
        if not names and label in _SPELLED_AXES and len(label) == size:
            names = tuple(label)
        elif not names and self.kind == "image" and len(shape) == 3 and size in (3, 4):
            names = tuple("rgba"[:size]) if label not in ("height", "width") else ()
        groups = dict(self.groups) if last else {}
        for spelled in ("rgb", "xyz"):
            if set(spelled) <= set(names):
                groups.setdefault(spelled, tuple(map(names.index, spelled)))
        return names, groups

    def _axis_called(self, dim: str) -> str:
        """An axis that spells its entries, as `rgb` does, is also called `channel` or `column`."""
        spelled = [label for label in self.axis_labels[1:] if label in _SPELLED_AXES]
        generic = dim in ("channel", "channels", "column") and dim not in self.axis_labels
        return spelled[-1] if generic and spelled else dim

    def find(self, name: str, dim: str | None, shape: Shape) -> tuple[int, int | tuple[int, ...]]:
        """The axis that has the entry or group `name`, and where it lies along it."""
        if dim is not None:
            dim = self._axis_called(dim)
            one_of("axis", dim, self.axis_labels[1:])
        hits: list[tuple[int, int | tuple[int, ...]]] = []
        known: list[str] = []
        for axis in range(len(shape)):
            if dim in (None, self.axis_labels[axis + 1]):
                names, groups = self.entries(axis, shape)
                bare = [split_unit(entry)[0] for entry in names]
                known += [*groups, *names]
                if name in names or name in bare:
                    hits.append((axis, (names if name in names else bare).index(name)))
                elif name in groups:
                    hits.append((axis, groups[name]))
        if not hits:
            one_of("entry or group", name, known)
        if len(hits) > 1:
            labels = " or ".join(repr(self.axis_labels[axis + 1]) for axis, _ in hits)
            raise HyperframeError(f"{name!r} lies on several axes. Pass dim={labels}.")
        return hits[0]

    def narrowed(self, axis: int, pick: Pick, shape: Shape) -> Layout:
        """The layout after taking `pick` along `axis`. A single index drops the axis."""
        labels, kind = list(self.axis_labels), self.kind
        names = self.entries(axis, shape)[0]
        if isinstance(pick, slice):
            kept: Sequence[int] = range(shape[axis] or 0)[pick]
        else:
            kept = [pick] if isinstance(pick, int) else pick
        last = axis == len(shape) - 1
        if isinstance(pick, int):
            dropped = labels.pop(axis + 1)
            is_colour = len(shape) == 3 and dropped not in ("height", "width")
            kind = kind if kind == "image" and is_colour else "signal"
        elif labels[axis + 1] in _SPELLED_AXES and list(kept) != list(range(len(kept))):
            labels[axis + 1] = "channel" if kind == "image" else "column"
        if kind == "points" and last and list(kept[:3]) != [0, 1, 2]:
            kind = "signal"
        if not last:
            return replace(self, kind=kind, axis_labels=tuple(labels))
        if not names or (isinstance(pick, int) and len(shape) > 1):
            return Layout(kind, tuple(labels))
        groups = {
            name: tuple(map(kept.index, members))
            for name, members in self.groups.items()
            if set(members) <= set(kept)
        }
        angles = tuple(at for at, c in enumerate(kept) if c in self.groups.get("angles", ()))
        groups |= {"angles": angles} if angles else {}
        units = tuple(self.units[c] if self.units else "" for c in kept)
        return Layout(kind, tuple(labels), tuple(names[c] for c in kept), units, groups)


def with_columns(layout: Layout, samples: Samples) -> Layout:
    """Give default column names to a signal that has at most one axis and no names."""
    table = layout.kind == "signal" and samples.form == "regular" and len(samples.shape) <= 1
    return (
        describe(samples, "signal", layout.axis_labels) if table and not layout.columns else layout
    )


def infer_kind(samples: Samples, labels: Sequence[str] = ()) -> str:
    shape, fields = samples.shape, set(samples.dtype.names or ())
    if samples.form in ("text", "json"):
        return "text"
    if fields:
        if {"start_ns", "stop_ns", "label"} <= fields:
            return "labels"
        fitting = (kind for kind, type in track_kinds().items() if set(type.required) <= fields)
        return next(fitting, "text")
    if samples.form == "encoded" or ({"height", "width"} <= set(labels) and len(shape) <= 3):
        return "image"
    sizes = [10**6 if size is None else size for size in shape]
    if len(sizes) == 3 and min(sizes[0], sizes[2]) in (1, 3, 4):
        return "image" if samples.dtype == "u1" or sorted(sizes)[1] >= 16 else "signal"
    if len(sizes) == 2 and samples.dtype.kind == "f" and 3 <= sizes[1] <= 9 and sizes[0] >= 64:
        return "points"
    # A varying number of rows of one width is a list of features, not an image.
    return "image" if len(sizes) == 2 and min(sizes) >= 16 and shape.count(None) != 1 else "signal"


def describe(
    samples: Samples,
    kind: str | None = None,
    axis_labels: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    units: str | Sequence[str] | Mapping[str, str] | None = None,
    groups: Mapping[str, Sequence[Any]] | None = None,
) -> Layout:
    """Check what was given against the samples, and infer the rest."""
    shape = samples.shape
    kind = kind or infer_kind(samples, () if axis_labels is None else axis_labels)
    one_of("kind", kind, channel_kinds())
    if kind == "image" and len(shape) not in (2, 3):
        raise HyperframeError(f"An image has two or three axes, not the shape {shape}.")
    if kind == "points" and (len(shape) != 2 or (shape[1] or 3) < 3):
        raise HyperframeError(f"Points have the shape (N, 3 or more), not {shape}.")
    labels = _axis_labels(kind, shape, axis_labels)
    width = (shape[-1] if shape else 1) or 0
    if isinstance(columns, str):
        columns = [columns]
    names = () if columns is None else tuple(map(str, columns))
    if names and len(names) != width:
        raise HyperframeError(f"{len(names)} column names were given for {width} columns.")
    if not names and labels[-1] in _SPELLED_AXES and len(labels[-1]) == width:
        names = tuple(labels[-1]) if kind != "image" else ()
    elif not names and kind == "points":
        names = ("x", "y", "z", "intensity", *map(str, range(4, width)))[:width]
    elif not names and kind == "signal" and len(shape) <= 1 and samples.form == "regular":
        names = tuple(map(str, range(width))) if shape else ("value",)
        # Numbers name no unit or group, and a flattened image has millions of them.
        if shape and not groups and units is None:
            return Layout(kind, labels, names, ("",) * width)
    given = {name: _members(name, members, names) for name, members in (groups or {}).items()}
    found = [split_unit(name)[1] for name in names]
    if isinstance(units, str):
        found = [units] * len(names)
    elif units is not None and not isinstance(units, Mapping):
        found = list(units)
        if len(found) != len(names):
            raise HyperframeError(f"{len(found)} units were given for {len(names)} columns.")
    inferred = infer_groups(names, found) if kind == "signal" else {}
    taken = {column for members in given.values() for column in members}
    merged = {name: members for name, members in inferred.items() if not taken & set(members)}
    merged |= given
    if isinstance(units, Mapping):
        for name, unit in units.items():
            for column in merged.get(name) or _members(name, [name], names):
                found[column] = unit
    return Layout(kind, labels, names, tuple(found), merged)


def _members(group: str, members: Sequence[Any], names: tuple[str, ...]) -> tuple[int, ...]:
    for member in members:
        if isinstance(member, str):
            one_of("column", member, names)
        elif not 0 <= member < len(names):
            raise HyperframeError(f"Group {group!r} names column {member} of only {len(names)}.")
    return tuple(names.index(m) if isinstance(m, str) else int(m) for m in members)


def _axis_labels(kind: str, shape: Shape, given: Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        usual = {"image": ["height", "width", "channel"], "points": ["point", "column"]}.get(kind)
        if usual and len(shape) == 3 and (shape[2] or 5) > 4 >= (shape[0] or 5):
            usual = ["channel", "height", "width"]
        plain = ["column"] if len(shape) == 1 else [f"axis{n + 1}" for n in range(len(shape))]
        return ("time", *(usual or plain)[: len(shape)])
    if len(given) not in (len(shape), len(shape) + 1):
        raise HyperframeError(
            f"{len(given)} axis labels were given for samples with {len(shape)} axes. "
            "Give one for each axis, with or without a first one for time."
        )
    return tuple(given) if len(given) > len(shape) else ("time", *given)

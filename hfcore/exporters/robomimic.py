"""robomimic-style HDF5: `data/demo_N`, with `actions`, `obs/...` and the split under `mask`."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

import numpy as np

from hfcore.errors import Advice
from hfcore.exporters.base import AlignedFormat, Job
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Needs
from hfcore.exporters.rows import as_text, provenance
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.storage.files import safe_names
from hfcore.storage.hdf5_output import Hdf5Output, hdf5_output
from hfcore.timing.units import SECOND, Array

_ROBOMIMIC_KEYS = ("actions", "rewards", "dones", "states", "obs", "next_obs")
_RENAMED = {
    "action": "actions",
    "next.reward": "rewards",
    "next.done": "dones",
    "terminals": "dones",
}
_ROWS_PER_WRITE = 16
_MOST_VALUES = 2048
"""The most values stored as an array attribute, because an HDF5 attribute must fit in 64 kB."""


def _keys(names: list[str]) -> dict[str, str]:
    """robomimic's own paths stay as they are; any other channel becomes an observation."""
    native = "actions" in names and any(name.startswith("obs/") for name in names)
    safe = safe_names(names, readable=True)
    keys = {}
    for name in names:
        parts = name.split("/")
        plain = all(part not in ("", ".", "..") for part in parts) and name != "obs"
        nested = any(other.startswith(name + "/") for other in names)
        renamed = _RENAMED.get(name)
        if (
            (parts[0] in _ROBOMIMIC_KEYS or (native and parts[0] != "hfviewer"))
            and plain
            and not nested
        ):
            keys[name] = name
        elif renamed and renamed not in names and renamed not in keys.values():
            keys[name] = renamed
        else:
            key = f"obs/{safe[name]}"
            keys[name] = f"{key}_" if key in names else key
    return keys


def _stored(value: Any) -> Any:
    """Convert a value for HDF5: text and numeric arrays stay, and anything else becomes JSON."""
    with suppress(ValueError):
        if (array := np.asarray(value)).dtype.kind in "biuf" and array.size <= _MOST_VALUES:
            return array
    return value.replace("\0", "") if isinstance(value, str) else json.dumps(value)


def _set_attributes(node: Any, attributes: dict[str, Any]) -> None:
    node.attrs.update({key or "_": _stored(value) for key, value in attributes.items()})


def _write_episode_attributes(demo: Any, piece: Piece) -> None:
    """Write a demo's attributes.

    The reader lists small arrays, such as initial states, as attributes named by their paths. Those
    are written back as datasets.
    """
    attributes = piece.attributes(piece.frame.metadata.get("episode_attributes"))
    single = all(channel.dtype != np.float64 for channel in piece.sensors().values())
    for key in [k for k in attributes if "/" in k and not {"", ".", ".."} & set(k.split("/"))]:
        value = _stored(attributes[key])
        # Metadata does not record the precision of its floats, so assume that of the channels.
        if single and np.asarray(value).dtype.kind == "f" and (np.float32(value) == value).all():
            value = value.astype(np.float32)
        with suppress(ValueError, OSError):  # A channel already uses this path.
            demo[key] = value
            del attributes[key]
    _set_attributes(demo, attributes)


def _shaped(key: str, channel: Channel, rows: Array) -> Array:
    """Rows as robomimic takes them: images as height × width × 1 or 3, and actions as vectors."""
    if key == "actions" and rows.ndim == 1:
        return rows[:, None]
    if not _is_camera(key, channel):
        return rows
    images = np.stack([imaging.plain(image) for image in rows])
    return images if images.ndim == 4 else images[..., None]


def _is_camera(key: str, channel: Channel) -> bool:
    pixel = imaging.channel_count(channel.shape[1:])
    return channel.kind == "image" and key.startswith(("obs/", "next_obs/")) and pixel <= 4


def _write_channel(
    job: Job, output: Hdf5Output, demo: Any, key: str, name: str, channel: Channel
) -> None:
    import h5py

    if channel.kind == "text":
        # An HDF5 string ends at a NUL.
        texts = [(as_text(sample) or "").replace("\0", "\ufffd") for sample in channel]
        demo.create_dataset(key, data=texts, dtype=h5py.string_dtype())
        return
    if None in channel.shape:
        job.leave_out(name, channel, "robomimic has no place for samples whose size varies")
        return
    if _is_camera(key, channel) and imaging.channel_count(channel.shape[1:]) in (2, 4):
        job.note(f"The last channel of {name} was left out: robomimic takes 1 or 3 channels.")
    large = channel.samples.large
    tail = _shaped(key, channel, channel[:1].to_numpy()).shape[1:]
    dataset = demo.create_dataset(
        key,
        (len(channel), *tail),
        channel.dtype.newbyteorder("="),  # PyTorch takes no other byte order.
        chunks=(1, *tail) if large else None,
        compression=job.recipe.compression,
    )
    step = _ROWS_PER_WRITE if large else len(channel)
    for at in range(0, len(channel), step):
        dataset[at : at + step] = _shaped(key, channel, channel[at : at + step].to_numpy())
        output.raise_if_failed()
        job.tick(0)
    for fact, texts in (("columns", channel.columns), ("units", channel.units)):
        if any(texts) and len(texts) <= _MOST_VALUES:
            dataset.attrs[fact] = texts
    if isinstance(scale := channel.metadata.get("depth_scale"), int | float):
        dataset.attrs["depth_scale"] = float(scale)


def _write_demo(job: Job, output: Hdf5Output, demo: Any, piece: Piece) -> None:
    channels = piece.sensors()
    for name, key in _keys(list(channels)).items():
        _write_channel(job, output, demo, key, name, channels[name])
        if key in demo:
            given = piece.attributes(channels[name].metadata.get("attributes"))
            _set_attributes(demo[key], {k: v for k, v in given.items() if k not in demo[key].attrs})
    if "actions" not in demo:
        job.note("No channel is named actions or action, and robomimic trains only with one.")
    if job.recipe.bookkeeping:
        demo.attrs["source_episode"] = piece.name
        demo["hfviewer/time_ns"] = piece.times_ns
        for name, safe in safe_names(list(channels), readable=True).items():
            demo.update(provenance(f"hfviewer/{safe}", channels[name]))
    labels = piece.label_columns(".")
    for label, safe in safe_names(list(labels)).items():
        demo[f"hfviewer/labels/{safe}"] = labels[label]
    _write_episode_attributes(demo, piece)
    demo.attrs["num_samples"] = len(piece)
    if task := job.recipe.task or piece.frame.metadata.get("task"):
        demo.attrs["task"] = str(task)
    output.raise_if_failed()
    job.tick(len(piece))


def _masks(job: Job) -> dict[str, list[int]]:
    """The source's masks, with the demos renumbered. A new split replaces `train` and `valid`."""
    masks: dict[str, list[int]] = {}
    for number, piece in enumerate(job.pieces):
        own = piece.frame.metadata.get("masks")
        if not isinstance(own, list):
            continue
        for name in own:
            masks.setdefault(str(name).replace("/", "_").strip(".") or "_", []).append(number)
    if job.recipe.validation:
        for split, wanted in (("train", False), ("valid", True)):
            masks[split] = [
                n for n, piece in enumerate(job.pieces) if piece.validation[0] == wanted
            ]
    return masks


def _write(job: Job) -> None:
    with hdf5_output(job.out, "w") as output:
        file = output.file
        data, first = file.create_group("data"), job.pieces[0]
        for number, piece in enumerate(job.pieces):
            _write_demo(job, output, data.create_group(f"demo_{number}"), piece)
        data.attrs["env_args"] = json.dumps({"env_name": "", "type": 2, "env_kwargs": {}})
        _set_attributes(data, first.attributes(first.frame.metadata.get("attributes")))
        data.attrs["total"] = sum(map(len, job.pieces))
        periods = [piece.period_ns for piece in job.pieces if piece.period_ns]
        if periods and max(periods) > 1.05 * min(periods):
            job.notes.append(
                Advice(
                    "The demos differ in rate, so none is stated. Set --target to one.", "target"
                )
            )
            data.attrs.pop("fps", None)
        elif first.period_ns and first.rate_is_known:
            data.attrs["fps"] = round(SECOND / first.period_ns, 4)
        for mask, numbers in _masks(job).items():
            file[f"mask/{mask}"] = np.array([f"demo_{n}" for n in numbers], "S")
        file.attrs["hfviewer_manifest"] = json.dumps(job.manifest | {"notes": job.notes})


FORMAT = AlignedFormat(
    "robomimic HDF5",
    _write,
    Needs(unbroken=True),
    ".hdf5",
    settings=("size", "gaps", "task", "compression", "bookkeeping"),
    bytes_per_pixel=3,
)

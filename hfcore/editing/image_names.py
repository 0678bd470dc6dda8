"""Match the file names and frame numbers in a label file to a camera's samples."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from pathlib import PureWindowsPath
from string import digits

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import Labels
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.storage.files import safe_names

_IMAGE_FOLDERS = ("img1", "images")
"""Datasets keep a video's images in a folder of this name, inside one named as the video."""
_PADDED_DIGITS = 6
"""CVAT and our own exports pad frame numbers to this width, and count them from 0."""


def _stem(name: str) -> str:
    return PureWindowsPath(name).stem


def rows_by_stem(camera: Channel) -> dict[str, int]:
    files = map(camera.samples.file_name, range(len(camera)))
    return {_stem(file): row for row, file in enumerate(files) if file}


def _goes_by_file_names(camera: Channel, stems: dict[str, int], labelled: list[str]) -> bool:
    """Whether a name like `img_3` means a file of the camera, and not its frame 3.

    Labelling tools open no `.npy` files, so those are labelled as images with names of their own.
    """
    if not stems or not (camera.samples.file_name(0) or "").lower().endswith(".npy"):
        return bool(stems)
    prefixes = {_stem(name).rstrip(digits) for name in labelled}
    alike = {stem: row for stem, row in stems.items() if stem.rstrip(digits) in prefixes}
    return any(not re.fullmatch(f"(.*[^0-9])?0*{row}", stem) for stem, row in alike.items())


def original_stem(name: str) -> str:
    """Without the eight hexadecimal digits that Label Studio puts before an uploaded file."""
    stem = _stem(name)
    # Elsewhere, eight plain digits are more likely a date.
    is_upload = "upload" in PureWindowsPath(name).parts or not stem[:8].isdigit()
    return re.sub("^[0-9a-f]{8}-", "", stem) if is_upload else stem


def file_stems(frame: Hyperframe, name: str) -> set[str]:
    """The names, without a suffix, that a channel's file or folder may go by."""
    stems = {name, name.split("/")[-1]}
    cameras = [other for other, channel in frame.channels.items() if channel.kind == "image"]
    if cameras == [name]:
        stems |= {path.stem for path in frame.context.paths}
    if origin := frame.context.origins.get(name):
        stems.add(origin.path.stem)
        if origin.path.name in _IMAGE_FOLDERS:
            stems.add(origin.path.parent.name)
    return stems


def _of_other_videos(keys: list[str], names: set[str]) -> set[str]:
    """If some images are in a folder that is named as the video, the keys of all the others."""
    own = {key for key in keys if names.intersection(PureWindowsPath(key).parent.parts)}
    return set(keys) - own if own else set()


def _of_other_folders(keys: list[str], camera: str) -> set[str]:
    """The keys to ignore because the camera's own folder has an image of the same name."""
    by_stem: dict[str, set[str]] = {}
    for key in keys:
        by_stem.setdefault(PureWindowsPath(key).stem, set()).add(key)
    others: set[str] = set()
    for rivals in by_stem.values():
        if len({PureWindowsPath(key).parent for key in rivals}) > 1:
            own = {key for key in rivals if camera.split("/")[-1] in PureWindowsPath(key).parts}
            if len(own) != 1:
                raise HyperframeError(
                    f"It has both {' and '.join(sorted(rivals)[:2])}, and either could be "
                    f"an image of {camera}. Import the labels of one folder."
                )
            others |= rivals - own
    return others


def _numbered_frames(
    frame: Hyperframe, name: str, stems: list[str], has_files: bool, labels: Labels
) -> dict[str, int]:
    """The frame, from 0, that each of these image names gives by the number in it."""
    exported = (name, f"{frame.context.episode or ''}/{name}")
    ours = {safe_names([text], readable=True)[text] for text in exported}
    videos = file_stems(frame, name) if labels.names_video else set()
    prefixes = ours | videos | ({"frame"} if has_files else {"frame", "img", "image", ""})
    separator = "[_-]" if has_files else "[_-]?"
    longest_first = sorted(prefixes, key=len, reverse=True)
    pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))}){separator}([0-9]{{1,9}})")
    series: dict[str, dict[str, str]] = {}
    for found in filter(None, map(pattern.fullmatch, stems)):
        series.setdefault(found[1], {})[found[0]] = found[2]
    frames: dict[str, int] = {}
    for prefix, texts in series.items():
        numbers = list(map(int, texts.values()))
        padded = min(map(len, texts.values())) >= _PADDED_DIGITS
        from_video = prefix in videos and not padded and all(t[0] != "0" for t in texts.values())
        # Numbers that run up to the count of frames, as ffmpeg writes them, are one-based too.
        base = int(from_video or (min(numbers) >= 1 and max(numbers) == len(frame.channels[name])))
        if base or not (min(numbers) == 0 or (padded and prefix in {"frame", *ours})):
            labels.notes.append(f"Frames named like {min(texts)} were counted from {base}.")
        frames |= {stem: int(text) - base for stem, text in texts.items()}
    return frames


def _files_by_frame(stems: dict[str, int], length: int, labels: Labels) -> dict[int, int] | None:
    """The row of each frame, if the camera's files are named by frame and some are absent."""
    if stems and labels.dumps_frames and labels.length != length:
        # CVAT names the images that it dumps by their number in the video.
        if all(re.fullmatch("frame_[0-9]{6}", stem) for stem in stems):
            return {int(stem[-6:]): row for stem, row in stems.items()}
    elif stems and labels.numbers_files and all(re.fullmatch("0*[1-9][0-9]*", s) for s in stems):
        frames = [shape.image + 1 for shape in labels.shapes if isinstance(shape.image, int)]
        last = max([labels.length or 0, *frames])
        if last > length and min(map(int, stems)) <= last:
            return {int(stem) - 1: row for stem, row in stems.items()}
    return None


def row_finder(frame: Hyperframe, name: str, labels: Labels) -> Callable[[int | str], int | None]:
    """Return a function from a label file's image name or number to the camera's row.

    Images match by file name or, failing that, by the frame number in their name.
    """
    length = len(frame.channels[name])
    stems = rows_by_stem(frame.channels[name])
    has_first_names = any(_stem(str(key)) in stems for key in labels.images)
    renamed = {} if has_first_names else labels.other_names
    keys = (renamed.get(key, key) for key in labels.images)
    named = [key for key in keys if isinstance(key, str)]
    others = _of_other_videos(named, file_stems(frame, name)) if not stems else set()
    others |= _of_other_folders([key for key in named if key not in others], name)
    uploaded = {stem.replace(" ", "_"): stem for stem in stems}

    def stem_of(key: str) -> str:
        if _stem(key) in stems:
            return _stem(key)
        return uploaded.get(original_stem(key), original_stem(key))

    # Frame numbers need translating only if the export has another length than the camera. With
    # equal lengths, this recording is the export itself or the export left nothing out.
    renumbered = len(labels.source_names) not in (0, length)
    unmatched = [stem_of(key) for key in named if key not in others and stem_of(key) not in stems]
    unmatched += labels.source_names if renumbered else []
    has_files = _goes_by_file_names(frame.channels[name], stems, named)
    frames = _numbered_frames(frame, name, unmatched, has_files, labels)
    files = _files_by_frame(stems, length, labels)

    @cache
    def find(key: int | str) -> int | None:
        key = renamed.get(key, key)
        if isinstance(key, int) and renumbered:
            listed = 0 <= key < len(labels.source_names)
            key = labels.source_names[key] + ".png" if listed else ""
        elif isinstance(key, int) and files is not None:
            return files.get(key)
        if isinstance(key, str):
            stem = "" if key in others else stem_of(key)
            if stem in stems:
                return stems[stem]
            key = frames.get(stem, -1)
        return key if 0 <= key < length else None

    return find

"""Match the file names and frame numbers in a label file to a camera's samples."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from pathlib import PureWindowsPath

from hfcore.errors import HyperframeError
from hfcore.labelformats.base import Labels
from hfcore.model.frame import Hyperframe
from hfcore.storage.files import safe_names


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


def row_finder(frame: Hyperframe, name: str, labels: Labels) -> Callable[[int | str], int | None]:
    """Return a function from a label file's image name or number to the camera's row.

    Images match by file name or, failing that, by the frame number in their name.
    """
    camera = frame.channels[name]
    files = map(camera.samples.file_name, range(len(camera)))
    stems = {PureWindowsPath(file).stem: row for row, file in enumerate(files) if file}
    exported = (name, f"{frame.context.episode or ''}/{name}")
    ours = "|".join(re.escape(safe_names([n], readable=True)[n]) for n in exported)
    prefix = f"(?:frame|{ours})[_-]" if stems else f"(?:(?:frame|img|image|{ours})[_-]?)?"
    numbered = re.compile(prefix + "([0-9]{1,9})")
    named = [key for key in labels.images if isinstance(key, str)]
    others = _of_other_folders(named, name)
    numbers = [
        int(found[1])
        for stem in (PureWindowsPath(key).stem for key in named)
        if stem not in stems and (found := numbered.fullmatch(stem))
    ]
    # Numbers that run from 1 to the count of frames, as ffmpeg writes them, are one-based.
    base = int(bool(numbers) and min(numbers) >= 1 and max(numbers) == len(camera))
    # Frame numbers need translating only if the export has another length than the camera. With
    # equal lengths, this recording is the export itself or the export left nothing out.
    renumbered = len(labels.source_names) not in (0, len(camera))
    # CVAT names the images that it dumps by their number in the video.
    dumped = labels.dumps_frames and labels.length is None and bool(stems)
    dumped = dumped and all(re.fullmatch("frame_[0-9]{6}", stem) for stem in stems)

    @cache
    def find(key: int | str) -> int | None:
        if isinstance(key, int) and renumbered:
            listed = 0 <= key < len(labels.source_names)
            key = labels.source_names[key] + ".png" if listed else ""
        elif isinstance(key, int) and dumped:
            return stems.get(f"frame_{key:06}")
        if isinstance(key, str):
            stem = "" if key in others else PureWindowsPath(key).stem
            if stem in stems:
                return stems[stem]
            found = numbered.fullmatch(stem)
            key = int(found[1]) - base if found else -1
        return key if 0 <= key < len(camera) else None

    return find

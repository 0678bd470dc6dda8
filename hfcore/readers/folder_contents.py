"""What a folder in no known dataset format holds: episodes, or sensors at any depth."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from hfcore.model.finding import Finding, unreadable
from hfcore.readers import sequences
from hfcore.readers.arrays import reader as arrays
from hfcore.readers.caches import LruCache, identity
from hfcore.readers.devices import c3d, edf, gpx, ulog
from hfcore.readers.listing import Listing, listing_of
from hfcore.readers.logs import reader as logs
from hfcore.readers.registry import has_own_format
from hfcore.readers.sequence_times import list_of
from hfcore.readers.tables import reader as tables
from hfcore.readers.tables import spreadsheets
from hfcore.readers.video import reader as video
from hfcore.storage.outputs import is_export

MAX_CAMERAS = 8
"""If a folder has more videos than this, they are treated as separate episodes."""
MAX_DEPTH = 5
MAX_NESTED_TABLES = 32
"""A subfolder with more has a file for each frame or episode, and not for each sensor."""
MAX_FOLDERS = 500
_SEARCHED_FOLDERS = 32
_EPISODE_SUFFIXES = (".hframe", *arrays.SUFFIXES, *logs.SUFFIXES)
_TRIAL_SUFFIXES = (*ulog.SUFFIXES, *c3d.SUFFIXES, *edf.SUFFIXES, *gpx.SUFFIXES, ".mat", ".nwb")
"""Such a file holds a whole trial or one device's part of it."""
_CALIBRATION = re.compile(r"(?i)calib(ration)?|calib_\w+|(in|ex)trinsics?|camera_matrix")
_NOT_SENSORS = re.compile(
    r"(?i)labels?(_\w+)?|annotations?|gts?|det|imagesets|meta(data)?|docs?|__\w+"
)
_EPISODE_FOLDER = re.compile(
    r"(?i)(episode|ep|demo|traj(ectory)?|trial|session|subject|participant|run|take|rec(ording)?"
    r"|seq(uence)?|[ps])?[ _-]?\d[\d _.:T-]*"
)
_EPISODES: LruCache[_Episodes] = LruCache(8)
_LEFT_OUT: LruCache[tuple[dict[str, Path], list[Finding]]] = LruCache(4)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in video.SUFFIXES


def _named(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return listing_of(folder).ending_in(suffixes)


def _episode_folders(folders: list[Path]) -> list[Path]:
    """Subfolders that are numbered as episodes are, or that each hold a file of the same name."""
    numbered = [folder for folder in folders if _EPISODE_FOLDER.fullmatch(folder.name)]
    if len(numbered) > max(len(folders) / 2, 1):
        return numbered
    searched = folders[:_SEARCHED_FOLDERS]
    names = Counter(p.name for f in searched for p in _named(f, _EPISODE_SUFFIXES))
    name, count = max(names.items(), key=lambda item: item[1], default=("", 0))
    return [folder for folder in folders if (folder / name).exists()] if count > 1 else []


def _find_episodes(folder: Path) -> list[Path]:
    found = _named(folder, _EPISODE_SUFFIXES)
    if files := [file for file in found if file.suffix.lower() not in _TRIAL_SUFFIXES]:
        return files
    folders = listing_of(folder).folders
    if any(arrays.is_zarr_folder(f) or logs.is_bag_folder(f) for f in folders[:_SEARCHED_FOLDERS]):
        return [f for f in folders if arrays.is_zarr_folder(f) or logs.is_bag_folder(f)]
    videos = _named(folder, video.SUFFIXES)
    if len(videos) > MAX_CAMERAS:
        return videos
    trials = _device_files(folder)
    if len(folders) < 2 and not trials:
        return []
    if _has_own_sensors(folder):
        return []
    if not folders and len({file.suffix.lower() for file in trials}) == 1:
        return trials
    return _episode_folders(folders)


class _Episodes:
    """A folder's episodes, which are found once because each of them is opened by its name."""

    def __init__(self, folder: Path, listing: Listing) -> None:
        self.paths = {path.name: path for path in _find_episodes(folder)}
        self._listing = listing
        # A recorder makes an episode's folder first, and filling it changes no listing above it.
        self._other_folders = [path for path in listing.folders if path.name not in self.paths]
        self._their_identity = identity(self._other_folders)

    def hold_for(self, listing: Listing) -> bool:
        return listing is self._listing and identity(self._other_folders) == self._their_identity


def episode_paths(folder: Path) -> dict[str, Path]:
    listing = listing_of(folder)
    known = _EPISODES.get(folder)
    if known is None or not known.hold_for(listing):
        known = _EPISODES.put(folder, _Episodes(folder, listing))
    paths = known.paths
    # One stray log or array file among hundreds of images does not make a dataset.
    few = 0 < 10 * len(paths) < len(listing.entries)
    return {} if few and len(sequences.files_in(folder)) > 10 * len(paths) else paths


def sensor_paths(folder: Path) -> list[Path]:
    """A folder's own sensors: tables, videos, and folders of images or point clouds.

    If the folder mainly holds images or point clouds itself, it is the only sensor.
    """
    listing = listing_of(folder)
    own_suffixes = sequences.main_suffixes(listing)
    own_files = listing.with_suffix(own_suffixes)
    others = listing.with_suffix(set(listing.suffixes) - set(own_suffixes))
    if len(own_files) > max(len(others), 2):
        return [folder]
    stems = set(own_files.stems()) if len(own_files) >= 3 else set()
    # A file named like an image holds that image's labels. One or two images beside tables are
    # plots, not a camera.
    files = [p for p in others if p.stem not in stems and not _CALIBRATION.fullmatch(p.stem)]
    files = [file for file in files if is_video(file) or tables.named_as_table(file)]
    if len(own_files) > max(len(files), 2):
        return [folder]
    folders = listing.folders[:_SEARCHED_FOLDERS]
    sequence_folders = [f if sequences.files_in(f) else f / "data" for f in folders]
    sequence_folders = [sequence for sequence in sequence_folders if sequences.files_in(sequence)]
    lists = {list_of(sequence) for sequence in sequence_folders}
    lists |= {file for file in files if sequence_folders and file.stem.startswith("timestamps")}
    return [*sequence_folders, *(file for file in files if file not in lists)] or (
        [folder] if own_files else []
    )


def _has_own_sensors(folder: Path) -> bool:
    """A workbook above other folders is more likely to describe them."""
    return any(path.suffix.lower() not in spreadsheets.SUFFIXES for path in sensor_paths(folder))


def only_subfolder(folder: Path) -> Path | None:
    """The only subfolder of a folder with no recording of its own, as left by unzipping."""
    if episode_paths(folder) or _has_own_sensors(folder):
        return None
    inner = [path for path in listing_of(folder).folders if path.name != "__MACOSX"]
    if len(inner) != 1 or inner[0].is_symlink():
        return None
    has_files = _device_files(folder) or sensor_paths(folder)
    is_whole = (
        has_own_format(inner[0]) or episode_paths(inner[0]) or len(sensor_paths(inner[0])) > 1
    )
    return None if has_files and not is_whole else inner[0]


def _device_files(folder: Path) -> list[Path]:
    files = _named(folder, _TRIAL_SUFFIXES)
    return [file for file in files if not _CALIBRATION.match(file.stem)]


def _subfolders(
    folder: Path, skipped: Collection[Path | None] = (), depth: int = 1
) -> Iterator[Path]:
    """The folders under `folder` that may hold a recording's data, each before those inside it."""
    is_sequence = len(sequences.files_in(folder)) > _SEARCHED_FOLDERS
    for path in listing_of(folder).folders:
        if path in skipped or (is_sequence and path.suffix):
            continue
        unwanted = _NOT_SENSORS.fullmatch(path.name) or _CALIBRATION.fullmatch(path.name)
        if not (unwanted or path.is_symlink() or is_export(path)):
            yield path
            if depth < MAX_DEPTH and not has_own_format(path):
                yield from _subfolders(path, skipped, depth + 1)


def _nested_sensors(folder: Path) -> list[Path]:
    """The sensors that lie directly in a subfolder, unless it holds episodes of its own."""
    array_files = _named(folder, arrays.SUFFIXES)
    if has_own_format(folder) or len(array_files) > 1:
        return []
    found = [*sensor_paths(folder), *_device_files(folder), *array_files]
    found = [path for path in found if not path.is_dir() or len(sequences.files_in(path)) > 2]
    too_many = len(found) > MAX_NESTED_TABLES or sum(map(is_video, found)) > MAX_CAMERAS
    return [] if too_many else found


def further_sensor_paths(folder: Path, own: Collection[Path]) -> list[Path]:
    """Beside a folder's `own` sensors, its files from other devices and what lies deeper."""
    found = _device_files(folder)
    for inner in islice(_subfolders(folder), MAX_FOLDERS):
        # A folder of images that is a sensor already has its list of times, and no other sensor.
        if inner not in own and inner / "data" not in own:
            found += _nested_sensors(inner)
    return [path for path in dict.fromkeys(found) if path not in own]


def _recordings_in(folder: Path) -> list[Path]:
    """The files in a folder that would open by themselves, or the folder if it is a camera."""
    files = [*_named(folder, _EPISODE_SUFFIXES + _TRIAL_SUFFIXES), *_named(folder, video.SUFFIXES)]
    if len(sequences.files_in(folder)) > 2:
        return [folder, *files]
    named = _named(folder, (".csv", ".tsv", ".parquet", *spreadsheets.SUFFIXES))
    return files + [path for path in named if not _CALIBRATION.fullmatch(path.stem)]


def left_out(folder: Path, taken: Collection[Path]) -> list[Finding]:
    """A finding for the recordings under `folder` that are not among, or inside, those `taken`."""
    cameras = {path for path in taken if path.is_dir() and sequences.files_in(path)}
    used = {*taken, *map(list_of, cameras)}
    rest = _recordings_in(folder)
    subfolders = _subfolders(folder, skipped=used - cameras)
    for inner in islice(subfolders, MAX_FOLDERS):
        rest += [inner] if has_own_format(inner) else _recordings_in(inner)
    rest[:0] = islice(subfolders, 1)  # The first folder past the limit stands for the others.
    return _left_out_finding(
        folder, [p for p in dict.fromkeys(rest) if p not in used and p != folder]
    )


def left_out_beside(subfolder: Path) -> list[Finding]:
    rest = [path for path in _recordings_in(subfolder.parent) if path != subfolder]
    return _left_out_finding(subfolder.parent, rest)


def _left_out_finding(folder: Path, rest: list[Path]) -> list[Finding]:
    if not rest:
        return []
    names = [path.relative_to(folder).as_posix() for path in rest[:3]]
    more = f" and {len(rest) - len(names):,} more" if len(rest) > len(names) else ""
    message = (
        f"{folder.name} is read without {', '.join(names)}{more}. "
        "Open such a file or folder by itself, or add it as a source."
    )
    severity = "warning" if any(map(is_video, rest)) else "note"
    return [unreadable(None, message, severity, code="sources_left_out", count=len(rest))]


def left_out_of_episodes(folder: Path, episodes: dict[str, Path]) -> list[Finding]:
    """`left_out`, which is found once for all of a folder's episodes."""
    known = _LEFT_OUT.get(folder)
    if known is None or known[0] is not episodes:
        known = _LEFT_OUT.put(folder, (episodes, left_out(folder, set(episodes.values()))))
    return known[1]

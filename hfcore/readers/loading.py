"""Opening any recording, with its saved edits."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hfcore.errors import HyperframeError, Progress, UndecidedError, no_progress, one_of, reading
from hfcore.identity.register import IdentityRegister
from hfcore.model.annotations.edits import Edits
from hfcore.model.combine import Episodes, merged_names, side_by_side, with_origins
from hfcore.model.edited import apply_edits
from hfcore.model.finding import Finding, assumed
from hfcore.model.frame import Hyperframe, build
from hfcore.readers import own
from hfcore.readers.base import BIN_WIDTHS, DATE_ORDERS, Options, Reader
from hfcore.readers.clock_choice import CLOCKS
from hfcore.readers.registry import reader_for
from hfcore.storage import sidecar
from hfcore.storage.dataset_labels import DatasetLabels
from hfcore.storage.files import PathLike, as_path
from hfcore.storage.finding_stores import Stores
from hfcore.storage.fingerprint import Fingerprints
from hfcore.storage.gathering import Gathered, OpenSources, gather
from hfcore.text.encoding import check_encoding
from hfcore.timing.units import UNIT_NS, counted

Paths = PathLike | Sequence[PathLike]
Answers = Mapping[str, Mapping[str, Any]]
"""Values of the options in `REMEMBERED`, by source name."""
REMEMBERED = (
    "rate", "time_column", "timestamp_unit", "encoding",
    "date_order", "decimal_mark", "bin_width", "msg_folder",
)  # fmt: skip


@dataclass(frozen=True)
class OpenedRecording:
    source: Hyperframe
    """The recording without its edits."""
    saved: Gathered
    stores: Stores
    sources: OpenSources
    answers: Answers
    follow_links: bool
    dataset_labels: DatasetLabels
    edits: Edits
    """The saved edits, with the dataset's own labels."""


def load(
    path_or_paths: Paths,
    clock: str = "auto",
    episode: str | int | None = None,
    rate: float | None = None,
    time_column: str | None = None,
    timestamp_unit: str | None = None,
    *,
    follow_links: bool = False,
    encoding: str | None = None,
    skip_damaged_edits: bool = False,
    date_order: str | None = None,
    decimal_mark: str | None = None,
    bin_width: int | None = None,
    msg_folder: PathLike | None = None,
    progress: Progress = no_progress,
) -> Hyperframe:
    """Open a recording of any format in place, with its saved edits. Several paths merge.

    `follow_links` allows a file to refer to others outside its own folder. `encoding` is the
    encoding of text files, and is needed only if they are neither Unicode nor Western European.
    `skip_damaged_edits` opens a recording without its edits if those cannot be read.

    `date_order` ("day-first" or "month-first"), `decimal_mark` ("." or ",") and `bin_width` (the
    values of a point in a `.bin` file) override guesses. `msg_folder` holds the `.msg` files for a
    bag that lacks its definitions.
    """
    given = (rate, time_column, timestamp_unit, follow_links, progress, encoding)
    overrides = (date_order, decimal_mark, bin_width, msg_folder)
    options = Options(clock, None, *given, skip_damaged_edits, *overrides)
    return load_with(path_or_paths, options, episode)


def load_with(path_or_paths: Paths, options: Options, episode: str | int | None) -> Hyperframe:
    return Recording(path_or_paths, options).load(episode)


def load_all(
    path_or_paths: Paths, options: Options, episode: str | int | None = None
) -> dict[str, Hyperframe]:
    """Load every episode by name, or only the one asked for.

    A plain recording, or a single episode that was asked for, has the name "".
    """
    recording = Recording(path_or_paths, options)
    if episode is not None or not recording.episodes:
        return {"": recording.load(episode)}
    frames = Episodes({name: recording.load(name) for name in recording.episodes})
    frames.metadata = recording.metadata
    return frames


def episodes(path: Paths, *, follow_links: bool = False) -> list[str]:
    """The names of a dataset's episodes. The list is empty for a plain recording."""
    return list(Recording(path, Options(follow_links=follow_links)).episodes)


def as_paths(path_or_paths: Paths) -> list[Path]:
    single = isinstance(path_or_paths, str | os.PathLike) or not isinstance(path_or_paths, Sequence)
    paths = [as_path(path) for path in ([path_or_paths] if single else path_or_paths)]  # type: ignore[arg-type,union-attr]
    if not paths:
        raise HyperframeError("No path was given. Name a file or a folder.")
    return list(dict.fromkeys(paths))


def _sources(path_or_paths: Paths) -> tuple[list[Path], list[Path]]:
    """The recordings, and the sidecars that are among the paths."""
    paths = as_paths(path_or_paths)
    sidecars = [path for path in paths if path.is_file() and sidecar.is_sidecar(path)]
    sources = [path for path in paths if path not in sidecars]
    theirs = (source for path in sidecars for source in sidecar.sources_of(path))
    return sources or list(dict.fromkeys(theirs)), sidecars


def opens_slowly(path_or_paths: Paths) -> bool:
    """Whether opening needs a pass over a whole file that `clock="receive"` would avoid."""
    return any(reader_for(source).slow_capture(source) for source in _sources(path_or_paths)[0])


def choose_episode(names: Sequence[str], episode: str | int) -> str:
    """Find an episode by its name or by the number in its name.

    If the names do not all have distinct numbers, a number is a position in the list.
    """
    if episode in names:
        return str(episode)
    if re.fullmatch("[0-9]+", str(episode)):
        numbers = [(re.findall("[0-9]+", Path(name).stem) or [None])[-1] for name in names]
        if None in numbers or len({int(n or 0) for n in numbers}) < len(names):
            numbers = list(map(str, range(len(names))))
        for name, number in zip(names, numbers, strict=True):
            if int(number or 0) == int(episode):
                return name
    one_of("episode", episode, names)
    raise AssertionError


def check_options(options: Options) -> None:
    one_of("clock", options.clock, CLOCKS)
    check_encoding(options.encoding)
    if options.timestamp_unit is not None:
        one_of("timestamp unit", options.timestamp_unit, list(UNIT_NS))
    if options.date_order is not None:
        one_of("date order", options.date_order, DATE_ORDERS)
    if options.decimal_mark not in (None, ".", ","):
        raise HyperframeError(f'The decimal mark is "." or ",", not {options.decimal_mark!r}.')
    if options.bin_width is not None and options.bin_width not in BIN_WIDTHS:
        raise HyperframeError(
            f"A point of a .bin file has {BIN_WIDTHS[0]} to {BIN_WIDTHS[-1]} values, "
            f"not {options.bin_width!r}."
        )
    if options.rate is not None and not (
        isinstance(options.rate, int | float) and 0 < options.rate < 1e10
    ):
        raise HyperframeError(f"A rate must be a number of hertz above zero, not {options.rate!r}.")


class Recording:
    """Finds the sources' readers, episodes and saved edits once, so that any episode opens fast."""

    def __init__(
        self, path_or_paths: Paths, options: Options, answers: Answers | None = None
    ) -> None:
        check_options(options)
        self.paths = as_paths(path_or_paths)
        self.options = options
        sources, sidecars = _sources(path_or_paths)
        readers = [reader_for(source) for source in sources]
        self.stores = Stores.of(sources, sidecars, options.skip_damaged_edits)
        self.fingerprints = Fingerprints()
        saved_options = self._saved_options()
        given = {key: value for key in REMEMBERED if (value := getattr(options, key)) is not None}
        self.answers: dict[str, dict[str, Any]] = {}
        self.metadata: dict[str, Any] = {}
        self._reloader = Reloader(self.paths, replace(options, progress=no_progress))
        self._parts = []
        for source, reader in zip(sources, readers, strict=True):
            known = {
                **saved_options.get(source, {}),
                **given,
                **(answers or {}).get(source.name, {}),
            }
            if known.get("msg_folder"):  # It must be found again from any working folder.
                known["msg_folder"] = str(as_path(known["msg_folder"]))
            self.answers[source.name] = {
                k: v for k, v in known.items() if k in REMEMBERED and v is not None
            }
            asked = replace(options, **self.answers[source.name])
            check_options(asked)
            with _reading_source(source, reader):
                names = reader.episodes(source, asked)
                if names and reader is own.READER:
                    reader, metadata = own.held_open(source)
                    self.metadata = metadata | self.metadata
                self._parts.append((source, reader, asked, names))
        self.newly_answered = any(
            self.answers[source.name] != saved_options.get(source, {})
            for source in sources
            if source.name in (answers or {})
        )
        self.episodes: list[str] = next((names for *_, names in self._parts if names), [])
        self.stores.note_episodes(set(self.episodes))
        if not self.episodes:
            for source in sources:
                self.stores.add_within(source)

    def _saved_options(self) -> dict[Path, dict[str, Any]]:
        """The options that were saved for each source, under the name that it had then."""
        found = {}
        for store, file in [*self.stores.others.items(), (self.stores.main, self.stores.file)]:
            if file.options:
                names = [Path(known["path"]).name for known in file.sources]
                for source, name in zip_longest(store.listed(file, self.fingerprints), names):
                    found[source] = file.options.get(name or source.name, {})
        return found

    def open(self, episode: str | int | None = None, editing: bool = True) -> OpenedRecording:
        """Read a recording or an episode, and put its saved edits on their samples."""
        stores, sources = self.stores, self.stores.main.sources
        if editing or stores.file.episodes or stores.others:
            self.fingerprints.take(sources)
        frames, name, findings = self._read(episode, editing)
        stems = [source.stem for source in sources]
        frame = frames[0] if len(frames) == 1 else side_by_side(frames, stems)
        frame.context = replace(frame.context, paths=sources, episode=name)
        stores.add_for_parts(sorted({o.path for o in frame.context.origins.values()}), name)
        names = merged_names([part.channels for part in frames], stems)
        register = IdentityRegister(frame, self.fingerprints)
        opened = OpenSources(register, self.fingerprints, dict(zip(sources, names, strict=True)))
        saved, about_edits = gather(stores, opened, name)
        labels = DatasetLabels(frame.context.dataset_labels, register)
        edits = labels.added_to(saved.edits)
        about_edits += labels.findings(edits)
        findings = [*frame.context.findings, *findings, *stores.findings, *about_edits]
        unedited = build(
            frame.channels, frame.metadata, replace(frame.context, findings=tuple(findings))
        )
        return OpenedRecording(
            unedited, saved, stores, opened, self.answers, self.options.follow_links, labels, edits
        )

    def _read(
        self, episode: str | int | None, editing: bool
    ) -> tuple[list[Hyperframe], str | None, list[Finding]]:
        """Each source's frame, the episode's name, and findings about the choice of episode."""
        frames = []
        name = None
        for source, reader, options, names in self._parts:
            with _reading_source(source, reader):
                if names:
                    chosen = names[0] if episode is None else choose_episode(names, episode)
                    options = replace(options, episode=chosen)
                    name = name or chosen
                    if (editing or self.fingerprints) and os.path.isfile(source / chosen):
                        self.fingerprints.take([source / chosen])
                frames.append(with_origins(reader.read(source, options), source))
        findings = []
        if episode is None and len(self.episodes) > 1:
            total = counted(len(self.episodes), "episode")
            message = f"This is {name}, the first of {total}. Choose with --episode."
            findings.append(assumed(None, message, code="first_episode", options=["episode"]))
        elif not self.episodes and episode not in (None, 0, "0"):
            raise HyperframeError(
                "it has no episodes. Leave out --episode.",
                path=self.stores.main.sources[0],
                options=["episode"],
            )
        return frames, name, findings

    def load(self, episode: str | int | None = None) -> Hyperframe:
        opened = self.open(episode, editing=False)
        with reading(self.stores.main.path, "a recording with edits"):
            frame = apply_edits(opened.source, opened.edits)
        return frame._remade_by(self._reloader, frame.context.episode)


class Reloader:
    """Loads episodes in another process, opening their sources once for all of them."""

    def __init__(self, paths: list[Path], options: Options) -> None:
        self.given = (paths, options)
        self._recording: list[Recording] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Reloader, self.given

    def __call__(self, episode: str | None) -> Hyperframe:
        self._recording = self._recording or [Recording(*self.given)]
        return self._recording[0].load(episode)


@contextmanager
def _reading_source(source: Path, reader: Reader) -> Iterator[None]:
    try:
        with reading(source, reader.name):
            yield
    except UndecidedError as question:
        question.source = source.name
        raise


def time_choices(path: Path, options: Options) -> UndecidedError | None:
    """The `UndecidedError` that lists a source's possible time columns, if it has columns."""
    try:
        Recording(path, replace(options, clock="receive", time_column="?")).load()
    except UndecidedError as question:
        return question if question.option == "time_column" else None
    except HyperframeError:
        pass
    return None

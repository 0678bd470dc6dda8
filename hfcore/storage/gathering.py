"""The saved edits of one recording or episode, gathered from all their stores and split again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from hfcore.errors import HyperframeError, reading
from hfcore.identity.channels import mostly_there, overlap
from hfcore.identity.findings import NOT_SHOWN, unshown_findings
from hfcore.identity.placing import placed
from hfcore.identity.records import channel_of, edited_positions
from hfcore.identity.register import IdentityRegister
from hfcore.model.annotations.edits import (
    NUMBERED,
    Change,
    Edits,
    renumbered,
    same_value,
    with_distinct_keys,
)
from hfcore.model.finding import Finding, assumed
from hfcore.storage import sidecar, unidentified
from hfcore.storage.edit_store import EditStore
from hfcore.storage.edits_file import EditsFile
from hfcore.storage.finding_stores import Stores, not_shown
from hfcore.storage.fingerprint import Fingerprints

_ALIGNMENT = ("settings", "alignment")
_MOST_ORPHANS = 20
"""Each sidecar without a source is compared with the samples, so only this many are."""


@dataclass(frozen=True)
class OpenSources:
    """What is needed to put a store's edits on the open recording."""

    register: IdentityRegister
    fingerprints: Fingerprints
    names_by_source: Mapping[Path, Mapping[str, str]]

    def own_names(self, source: Path) -> Mapping[str, str]:
        if source in self.names_by_source:
            return self.names_by_source[source]
        origins = self.register.origins
        return {o.name: name for name, o in origins.items() if overlap(o.path, source)}

    def channels_in(self, source: Path) -> list[str]:
        """The channels whose samples lie in a file or folder."""

        def place(name: str) -> Path:
            samples = self.register.samples[name]
            return (samples.file(0) if len(samples) else None) or self.register.origins[name].path

        paths = {name: (o.path, place(name)) for name, o in self.register.origins.items()}
        return [name for name, both in paths.items() if any(p.is_relative_to(source) for p in both)]

    def edits_in(self, store: EditStore, file: EditsFile, episode: str | None) -> Edits:
        """An episode's stored edits, on the channels and samples as they are now."""
        if not file.revision(episode):
            return Edits()
        return self.edits_of(store, file, episode, store.listed(file, self.fingerprints))

    def edits_of(
        self, store: EditStore, file: EditsFile, episode: str | None, listed: Sequence[Path]
    ) -> Edits:
        with reading(store.holder.path, "a recording with edits"):
            edits, records = file.get(episode), file.records(episode, listed)
        unrecorded = edited_positions(edits.entries()).keys() - records.keys()
        names: dict[str, str] = {}
        doubt = None
        if edits and (unrecorded or not records):
            names = unidentified.current_names(
                unrecorded, file, listed, self.own_names, self.register.samples
            )
            about = [names[name] for name in unrecorded] if records else None
            doubt = unidentified.doubt_about(about, file, listed, self.own_names, self.fingerprints)
        copies = [
            source
            for source, known in zip(listed, file.sources, strict=False)
            if source in self.fingerprints
            and known.get("content") == self.fingerprints[source].content
        ]
        edits = placed(edits, records, self.register, names, copies)
        return edits.changed({("doubts", ""): doubt}) if doubt else edits


@dataclass(frozen=True)
class Share:
    """The edits that one store holds, under the names and numbers that they are shown with."""

    store: EditStore
    episode: str | None
    """The name that the store has for these edits. An episode's sub-folder knows no episodes."""
    revision: str
    edits: Edits
    numbers: Mapping[int, int] = field(default_factory=dict)
    """The shown number for each stored one. Two stores may use the same number."""
    alone: bool = False
    """Whether it is the only share. Its numbers are then shown as they are stored."""

    def stored(self, edits: Edits) -> tuple[Share, Edits]:
        """This share holding `edits`, and those edits under their numbers in the store."""
        if self.alone:
            return replace(self, edits=edits), edits
        back = {shown: stored for stored, shown in self.numbers.items()}
        free = count(max([0, *self.numbers, *edits.numbers()]) + 1)
        for shown in sorted(edits.numbers() - back.keys()):
            back[shown] = next(free) if shown in self.numbers else shown
        numbers = {stored: shown for shown, stored in back.items()}
        return replace(self, edits=edits, numbers=numbers), _renumbered(edits, back)


@dataclass(frozen=True)
class Gathered:
    shares: tuple[Share, ...]
    """The main store's share comes first."""
    edits: Edits

    @staticmethod
    def of(shares: Sequence[Share]) -> Gathered:
        """Join shares whose edits still have their stored numbers."""
        if len(shares) == 1 and not shares[0].numbers:
            return Gathered((replace(shares[0], alone=True),), shares[0].edits)
        own_numbers = [share.edits.numbers() for share in shares]
        known = {shown for share in shares for shown in share.numbers.values()}
        free = count(max([0, *known, *(max(n, default=0) for n in own_numbers)]) + 1)
        numbered: list[Share] = []
        shown: Change = {}
        for share, own in zip(shares, own_numbers, strict=True):
            numbers = dict(share.numbers)
            for number in sorted(own - numbers.keys()):
                clashes = number in known and not _is_copy(number, share.edits, shown)
                numbers[number] = next(free) if clashes else number
            known.update(numbers.values())
            numbered.append(
                replace(share, edits=_renumbered(share.edits, numbers), numbers=numbers)
            )
            # Only the main store's alignment is meant for the recording as a whole.
            new = {
                key: value
                for key, value in numbered[-1].edits.entries().items()
                if key not in shown and (key != _ALIGNMENT or share is shares[0])
            }
            shown |= with_distinct_keys(new, Edits().changed(shown))
        return Gathered(tuple(numbered), Edits().changed(shown))

    @property
    def revision(self) -> str:
        return "+".join(share.revision for share in self.shares)

    def split(self, edits: Edits, sources: OpenSources) -> list[Edits]:
        """The part of `edits`, a later state of these edits, that each store is to hold.

        An entry stays in its store. A new one goes to the smallest source that has its channel.
        """
        others = self.shares[1:]
        if not others:
            return [edits]
        holdings = [share.edits.entries() for share in others]
        numbers = [set(share.numbers.values()) for share in self.shares]
        homes = {
            name: at
            for at, share in sorted(enumerate(others), key=lambda pair: pair[1].store.sources)
            for name in [
                *sources.channels_in(share.store.sources[0]),
                *edited_positions(holdings[at]),
            ]
        }
        before, now, main = self.edits.entries(), edits.entries(), self.shares[0].edits.entries()
        for (section, key), value in (dict.fromkeys(before) | now).items():
            entry = section, key
            if section in NUMBERED:
                in_main, *held = (key in known for known in numbers)
            else:
                in_main = entry in main or section in ("classes", "tiers", "range_classes")
                held = [entry in holding and entry != _ALIGNMENT for holding in holdings]
            holders = [holding for holding, has in zip(holdings, held, strict=True) if has]
            home = homes.get(channel_of(section, key, value) or "")
            if not in_main and not holders and home is not None:
                holders = [holdings[home]]
            if value is not before.get(entry):
                for holding in holders:
                    holding[entry] = value
            if holders and not in_main:
                now.pop(entry, None)
        parts = [_with_classes(Edits().changed(holding), edits) for holding in holdings]
        return [Edits().changed(now), *parts]

    def hidden(self) -> list[Finding]:
        """Findings for clocks and metadata on which two stores disagree."""
        shown = self.edits.entries()
        return [
            assumed(
                None,
                f"The edits in {share.store.path.name} give {channel_of(*key, value) or 'it'} "
                f"other {key[0]} than are shown. Change it here to make the files agree.",
                "warning",
                code=NOT_SHOWN,
            )
            for share in self.shares[1:]
            for key, value in share.edits.entries().items()
            if key[0] in ("clocks", "metadata") and not same_value(value, shown[key])
        ]


def gather(
    stores: Stores, sources: OpenSources, episode: str | None
) -> tuple[Gathered, list[Finding]]:
    """An episode's saved edits, and findings about those that are not shown."""
    in_use = [store for store in stores.others if sources.own_names(store.sources[0])]
    sources.fingerprints.take(store.sources[0] for store in in_use)
    main, findings = _main_share(stores, sources, episode)
    shares = [main]
    for store, file in stores.others.items():
        is_source = store.sources[0] in main.store.sources
        name = episode if is_source else None
        if store in in_use and file.revision(name):
            edits = sources.edits_in(store, file, name)
            shares.append(Share(store, name, file.revision(name), edits))
        elif file.revision(None) and (is_source or episode is None):
            findings.append(not_shown(store.holder.path, main.store.path))
    gathered = Gathered.of(shares)
    findings += gathered.hidden()
    if episode is None:
        findings += _left_behind(stores, sources)
    return gathered, findings + unshown_findings(gathered.edits, sources.register)


def _left_behind(stores: Stores, sources: OpenSources) -> Iterator[Finding]:
    """A source that was renamed and also changed no longer fits its sidecar's fingerprint."""
    used = {store.holder.path for store in (stores.main, *stores.others)} | stores.taken_over.keys()
    for source, names in sources.names_by_source.items():
        if sidecar.beside(source).exists():
            continue
        channels = [sources.register.samples[name] for name in names.values()]
        for path in [p for p in sidecar.orphans_beside(source) if p not in used][:_MOST_ORPHANS]:
            with suppress(HyperframeError):
                file = sidecar.read(path)
                records = file.records(None, [source] * len(file.sources)).values()
                fits = any(mostly_there(record, now) for record in records for now in channels)
                if fits and not sidecar.sources_of(path, missing_ok=True):
                    message = (
                        f"The edits in {path.name} seem to be those of {source.name}. To see "
                        f"them, rename that file to {sidecar.beside(source).name}."
                    )
                    yield assumed(None, message, "warning", code=NOT_SHOWN)


def _main_share(
    stores: Stores, sources: OpenSources, episode: str | None
) -> tuple[Share, list[Finding]]:
    """A file in a folder of episodes has one store by itself, and another as part of the folder."""
    main, revision = stores.main, stores.file.revision(episode)
    other, key = main.other_way(episode)
    theirs = other.read() if other else EditsFile()
    findings = []
    if other and theirs.revision(key):
        if not revision:
            return Share(main, episode, "", sources.edits_in(other, theirs, key)), []
        findings.append(not_shown(other.path, main.path))
    return Share(main, episode, revision, sources.edits_in(main, stores.file, episode)), findings


def _renumbered(edits: Edits, numbers: Mapping[int, int]) -> Edits:
    if all(old == new for old, new in numbers.items()):
        return edits
    return Edits().changed(renumbered(edits.entries(), numbers))


def _is_copy(number: int, edits: Edits, shown: Change) -> bool:
    values = edits.values_of((section, number) for section in NUMBERED)
    return any(values.values()) and all(same_value(v, shown.get(k)) for k, v in values.items())


def _with_classes(part: Edits, whole: Edits) -> Edits:
    """`part` with the classes and tiers that it uses, so that it looks the same alone."""
    unlisted = {track.label for track in part.tracks.values()} - part.classes.keys()
    wanted = whole.values_of(("classes", name) for name in sorted(unlisted & whole.classes.keys()))
    used = {(item.tier, item.label) for item in part.ranges.values()} - part.range_classes.keys()
    listed = sorted(used & whole.range_classes.keys())
    wanted |= whole.values_of(("range_classes", item) for item in listed)
    wanted |= whole.values_of(("tiers", tier) for tier, _ in listed if tier not in part.tiers)
    return part.changed(with_distinct_keys(wanted, part))

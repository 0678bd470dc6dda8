"""What an export format is, and what it is given to write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hfcore.exporters.cleaning import cleaned, emptied_notes, sample_count
from hfcore.exporters.episode_ends import with_true_ends
from hfcore.exporters.pieces import Piece
from hfcore.exporters.plan import Needs, Plan
from hfcore.exporters.recipe import Recipe
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors


@dataclass(kw_only=True)
class Output:
    """What every format's `write` is given."""

    recipe: Recipe
    out: Path
    """The temporary name to write under."""
    name: str
    """The name that the output gets once it is complete."""
    manifest: dict[str, Any]
    tick: Callable[[float], None]
    """Called with the number of frames just written."""
    metadata: dict[str, Any]
    """The metadata of the dataset as a whole."""
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Each episode may give the same note, and it is said once."""
        if text not in self.notes:
            self.notes.append(text)

    def leave_out(self, name: str, channel: Channel, why: str) -> None:
        why = why if channel.valid.any() else "none of these frames has a sample of it"
        self.note(f"{name} was left out: {why}.")


@dataclass(kw_only=True)
class Job(Output):
    """The input of an aligned format: the rows to write, as one piece for each output episode."""

    pieces: list[Piece]
    classes: dict[str, str]
    """The colour of each class, by its name."""

    @property
    def episodic(self) -> bool:
        return any(piece.name for piece in self.pieces)


@dataclass(kw_only=True)
class NativeRateJob(Output):
    sources: dict[str, Hyperframe]
    """Each episode, whole. A plain recording has the name ""."""

    @cached_property
    def frames(self) -> dict[str, Hyperframe]:
        """Each episode that has samples left, without what is cut."""
        frames = {}
        for name, whole in self.sources.items():
            cut = cleaned(whole, self.recipe)
            if any(map(len, sensors(cut.channels).values())):
                frames[name] = with_true_ends(cut, whole, self.note)
                for note in emptied_notes(whole, cut):
                    self.note(note)
        return frames


@dataclass(frozen=True)
class AlignedFormat:
    """A format with a row for each target time."""

    title: str
    write: Callable[[Job], None]
    needs: Needs = field(default_factory=Needs)
    suffix: str = ""
    """The suffix of the output file; empty if the output is a folder."""
    other_suffixes: tuple[str, ...] = ()
    settings: tuple[str, ...] = ("size",)
    """The settings that it uses, beyond those that choose and align the frames."""
    bytes_per_pixel: float | None = None
    """Used to estimate the output's size, if the format re-encodes images."""
    holds_boxes: bool = False
    """Unless the format `needs` boxes or cuboids, this goes for tracks of every type."""
    item: str = "frame"
    most_items: Callable[[Plan], int] | None = None
    """If its items are not frames, the most items that it can make from a plan."""
    unaligned: NativeRateFormat | None = None
    """What `align=False` writes, if the format can hold each channel at its own rate."""
    holds_calibration: bool = False
    """Whether it has a place of its own for calibration. Other folders get a file."""
    item_frames: Callable[[Plan], int] = lambda plan: 1
    """How many frames each of those items holds."""
    suited_channels: Callable[[Hyperframe], list[str]] = lambda frame: []
    """The channels that the window proposes in place of all, with their target first."""
    copies_videos: bool = False
    """Whether it copies a source's video where it can, which is often smaller than estimated."""
    warnings: Callable[[Sequence[Plan]], list[str]] = lambda plans: []
    """What to say of settings that suit this format badly, before and after the export."""

    @property
    def holds_cuboids(self) -> bool:
        return self.needs.cuboids or (self.holds_boxes and not self.needs.boxes)


@dataclass(frozen=True)
class NativeRateFormat:
    """A format that keeps each channel at its own rate."""

    title: str
    write: Callable[[NativeRateJob], None]
    suffix: str = ""
    other_suffixes: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    item: str = "sample"
    count: Callable[[Hyperframe, Recipe], int] = sample_count
    """How many `item`s it writes for a recording or an episode."""
    holds_calibration: bool = False
    writes_samples: bool = True
    """If it writes none, the manifest counts the frames that an aligned export would have."""


Format = AlignedFormat | NativeRateFormat

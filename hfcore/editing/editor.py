"""The `edit` function and the `Editor` that it returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hfcore.editing.cuboids import CuboidCommands
from hfcore.editing.derived import DerivedCommands
from hfcore.editing.detections import DetectionCommands
from hfcore.editing.history import EditHistory
from hfcore.editing.idle import IdleCommands
from hfcore.editing.spans import SpanCommands
from hfcore.editing.tiers import TierCommands
from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.identity.following import forced_back
from hfcore.identity.records import SourceSamples
from hfcore.model.annotations.edits import Change, MetadataEdit, json_typed
from hfcore.model.combine import shifts_to_line_up
from hfcore.model.edited import OURS
from hfcore.model.rules import Settings
from hfcore.readers.base import Options
from hfcore.readers.loading import Paths, Recording
from hfcore.storage.files import PathLike, as_path
from hfcore.timing.clocks import Correction
from hfcore.timing.units import LIMIT_NS, Duration, duration_ns, exact

if TYPE_CHECKING:
    from hfcore.editing.importing import Imported


class Editor(
    CuboidCommands, DetectionCommands, SpanCommands, IdleCommands, TierCommands, DerivedCommands
):
    """Changes a recording's annotations, clocks and metadata; never its samples.

    Every change can be undone and is journalled at once. Only `save` saves.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.history.close(keep_journal=kind is not None)

    @property
    def unsaved(self) -> int:
        """The number of undo steps between the current state and the saved one."""
        return self.history.unsaved

    @property
    def recoverable(self) -> int:
        """How many unsaved steps an editor of this recording left behind when it crashed."""
        return self.history.recoverable

    def undo(self) -> bool:
        """Take back the last step, saved or not. Returns whether there was one."""
        return self.history.undo()

    def redo(self) -> bool:
        return self.history.redo()

    def recover(self) -> None:
        """Apply the unsaved steps that a crash left behind, as one undo step."""
        self.history.recover()

    def save(
        self, path: PathLike | None = None, *, conflict: str = "raise", overwrite: bool = False
    ) -> Path:
        """Save the edits into the recording if it is in one of our formats, else into its sidecar.

        Returns the path that was written. `path` names a `.edits.hframe` to use from now on. If
        another editor has saved meanwhile, `conflict` says whether to `raise`, to `merge` the two,
        or to `overwrite` theirs.
        """
        return self.history.save(path, conflict, overwrite)

    def close(self) -> None:
        """Close the editor and discard its unsaved changes."""
        self.history.close()

    def set_clock(
        self, channel: str | Sequence[str], offset: Duration = 0, drift_ppm: float = 0
    ) -> None:
        """Replace the correction of one channel, or of several that share a device's clock."""
        correction = Correction(duration_ns(offset), float(drift_ppm))
        change: Change = {}
        names = [channel] if isinstance(channel, str) else list(channel)
        for name in names:
            timebase = self.history.recorded_channel(name).timebase
            if abs(timebase.first_ns + correction.offset_ns) > LIMIT_NS:
                raise HyperframeError(f"An offset of {offset} puts {name} beyond any date.")
            # Drift is counted from each channel's own first timestamp. Adjust the offset so that
            # all channels of the device count it from the same moment.
            lead = timebase.first_ns - self.history.source.channels[names[0]].timebase.first_ns
            own = replace(
                correction,
                offset_ns=correction.offset_ns + round(lead * correction.drift_ppm * 1e-6),
            )
            change["clocks", name] = own if own or timebase.correction else None
        self.history.apply("Correct clock", change)

    def line_up_starts(self) -> None:
        """Shift each source that does not overlap the main channel, so that they start together."""
        with self.history.one_step("Line up the starts"):
            for name, shift_ns in shifts_to_line_up(self.frame).items():
                now = self.frame.channels[name].timebase.correction
                self.set_clock(name, exact(now.offset_ns + shift_ns), now.drift_ppm)

    def set_metadata(
        self, key: str | Sequence[str | int], value: Any, channel: str | None = None
    ) -> None:
        """Set a JSON-typed value in the frame's or a channel's metadata.

        A list of keys is a path into nested values.
        """
        self._edit_metadata(
            "Set metadata", key, json_typed(value, f"The value for {key!r}"), channel
        )

    def remove_metadata(self, key: str | Sequence[str | int], channel: str | None = None) -> None:
        self._edit_metadata("Remove metadata", key, MetadataEdit(removed=True), channel)

    def set_alignment(self, **settings: Any) -> None:
        """Store `align`'s target, channels, method, tolerance and so on, for exports to use."""
        keep_alignment(self.history, Settings.saved(self.frame).given(**settings))

    def set_kept(self, kept: bool) -> None:
        """Keep or reject this episode. A dataset's checks and exports leave out rejected ones.

        Either way, the episode then counts as reviewed.
        """
        name = "Keep episode" if kept else "Reject episode"
        self.history.apply(name, {("settings", "rejected"): not kept})

    def accept_changed_source(self) -> None:
        """Say that the edits shown fit a source that has changed, which ends that finding."""
        doubts = self.history.edits.doubts
        self.history.apply("Accept the edits", {("doubts", name): None for name in doubts})

    def place_aside_edits(self) -> None:
        """Put the edits that were set aside on the samples that now have their file names.

        Without names they go by timestamp, else by position. Content is not checked.
        """
        with self.history.one_step("Place the edits"):
            for key, group in list(self.history.edits.aside.items()):
                if channel := self.history.source.channels.get(group.channel):
                    change = forced_back(self.history.edits, key, SourceSamples(channel))
                    self.history.apply("", change)

    def discard_aside_edits(self) -> None:
        """Delete the edits that were set aside because their samples are gone."""
        aside = self.history.edits.aside
        self.history.apply("Discard the edits", {("aside", key): None for key in aside})

    def import_labels(
        self,
        path: PathLike,
        channel: str | None = None,
        format: str | None = None,
        *,
        encoding: str | None = None,
    ) -> Imported:
        """Add a label file's boxes, cuboids or ranges as one step. See docs/import.md."""
        from hfcore.editing.importing import apply_import, plan_import

        plan = plan_import(self.frame, as_path(path), channel, format, encoding=encoding)
        return apply_import(self.history, plan)

    def _edit_metadata(
        self, name: str, key: str | Sequence[str | int], value: Any, channel: str | None
    ) -> None:
        path = [key] if isinstance(key, str) else list(key)
        if not path or not isinstance(path[0], str) or (path[0] == OURS and channel is None):
            raise HyperframeError(
                f"{key!r} cannot be set: a key is text, and {OURS!r} is reserved."
            )
        if channel is not None:
            self.history.recorded_channel(channel)
        owner = self.frame if channel is None else self.frame.channels[channel]
        tree = json_typed({top: item for top, item in owner.metadata.items() if top == path[0]})
        try:
            node = tree
            for part in path[:-1]:
                node = node.setdefault(part, {}) if isinstance(node, dict) else node[part]
            if isinstance(value, MetadataEdit):
                del node[path[-1]]
            else:
                node[path[-1]] = value
        except (KeyError, IndexError, TypeError):
            raise HyperframeError(f"The metadata has no place {key!r}. Check the keys.") from None
        edit = MetadataEdit(json_typed(tree.get(path[0])), removed=path[0] not in tree)
        self.history.apply(name, {("metadata", (channel, path[0])): edit})


def keep_alignment(history: EditHistory, settings: Settings) -> None:
    """Store `settings` as the recording's alignment, in one undo step."""
    if not isinstance(settings.target, str | None):
        raise HyperframeError("Only a channel or a rate can be kept as the target, not an array.")
    before = Settings.saved(history.frame).to_json() | {"tolerance_ns": settings.tolerance_ns}
    # Validate the settings unless only the tolerance changed: any tolerance is valid, and a slider
    # changes it many times a second.
    if before != settings.to_json():
        settings.rules(history.frame, 0)
    history.apply(
        "Change alignment", {("settings", "alignment"): settings.to_stored(history.frame)}
    )


def edit(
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
) -> Editor:
    """Open a recording for editing, as `load` would open it. Leaving `with` does not save."""
    given = (rate, time_column, timestamp_unit, follow_links, progress, encoding)
    overrides = (date_order, decimal_mark, bin_width, msg_folder)
    options = Options(clock, None, *given, skip_damaged_edits, *overrides)
    opened = Recording(path_or_paths, options).open(episode)
    history = EditHistory(opened.source, opened.edits, opened)
    history.note_samples()
    return Editor(history)

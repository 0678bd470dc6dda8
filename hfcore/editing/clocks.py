"""Applying measured clock offsets to a recording, or to every episode of a dataset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hfcore.editing.editor import Editor
from hfcore.editing.workspace import Workspace
from hfcore.errors import CancelledError, HyperframeError, Progress, no_progress, some_of
from hfcore.sync.offset.devices import device_of
from hfcore.sync.offset.estimate import Estimate
from hfcore.timing.clocks import Correction
from hfcore.timing.units import SECOND, counted, exact

_NOISE_SECONDS = 1e-5


def _is_applied(editor: Editor, estimate: Estimate) -> bool:
    """Whether the current correction is within the estimate's uncertainty at both channel ends."""
    timebase = editor.frame.channels[estimate.channel].timebase
    current = timebase.correction
    seconds = (timebase.ends[1] - timebase.ends[0]) / SECOND
    first = estimate.offset - current.offset_ns / SECOND
    last = first + (estimate.drift_ppm - current.drift_ppm) * 1e-6 * seconds
    return max(abs(first), abs(last)) <= max(estimate.uncertainty, _NOISE_SECONDS)


def _devices(
    editor: Editor, estimates: Sequence[Estimate], alone: bool, others: Iterable[Estimate]
) -> Iterator[tuple[Estimate, list[str]]]:
    """Each device's least uncertain estimate, and the channels that it corrects."""
    known = {estimate.channel: estimate for estimate in (*others, *estimates)}
    settled: set[str] = set()
    for estimate in sorted(estimates, key=lambda estimate: estimate.uncertainty):
        name = estimate.channel
        if name not in settled:
            device = [name] if alone else device_of(editor.frame, name, estimate.reference)
            names = [n for n in device if n not in settled and _agree(estimate, known.get(n))]
            settled.update(names)
            yield estimate, names


def _agree(estimate: Estimate, other: Estimate | None) -> bool:
    """A channel that was measured to have another offset is not on the device's clock."""
    return (
        not other or abs(estimate.offset - other.offset) <= estimate.uncertainty + other.uncertainty
    )


def correct_clocks(
    editor: Editor, estimates: Sequence[Estimate], alone: bool, others: Iterable[Estimate] = ()
) -> list[str]:
    """Correct each estimate's device, all in one undo step. Returns the corrected channels.

    `others` are reliable estimates that are not applied, but may set a channel apart from a device.
    """
    moved = []
    with editor.history.one_step("Correct clocks"):
        for estimate, names in _devices(editor, estimates, alone, others):
            if not _is_applied(editor, estimate):
                editor.set_clock(names, estimate.offset, estimate.drift_ppm)
                moved += names
    return moved


def corrections_of(
    editor: Editor, estimates: Sequence[Estimate], alone: bool
) -> dict[str, Correction]:
    """The corrections that the channels of these estimates' devices have now, if they have any."""
    names = [name for _, device in _devices(editor, estimates, alone, ()) for name in device]
    present = {name: editor.frame.channels[name].timebase.correction for name in names}
    return {name: correction for name, correction in present.items() if correction}


@dataclass(frozen=True)
class EpisodeCorrections:
    """The same corrections for every episode, whose editors are open."""

    corrections: Mapping[str, Correction]
    editors: tuple[Editor, ...]
    """One for each episode that has any of the channels."""
    lacking: Mapping[str, list[str]]
    """For each channel that some episodes lack, those episodes."""
    unreadable: Mapping[str, str]
    """For each episode that could not be opened, why."""

    def apply(self) -> None:
        """Make one undo step in each editor that it changes. This reads no file."""
        for editor in self.editors:
            with editor.history.one_step("Correct clocks"):
                for name, correction in self.corrections.items():
                    if name in editor.history.source.channels:
                        editor.set_clock(name, exact(correction.offset_ns), correction.drift_ppm)

    @property
    def sentence(self) -> str:
        """What `apply` does, and which episodes it leaves out."""
        present = [
            name
            for name in self.corrections
            if any(name in editor.history.source.channels for editor in self.editors)
        ]
        episodes = counted(len(self.editors), "episode")
        parts = [f"Corrected {', '.join(present) or 'nothing'} in {episodes}."]
        parts += [f"{name} is not in {some_of(lack, 3)}." for name, lack in self.lacking.items()]
        if self.unreadable:
            parts.append(f"Could not open {some_of(list(self.unreadable), 3)}.")
        return " ".join(parts)


def plan_all_episodes(
    workspace: Workspace, corrections: Mapping[str, Correction], progress: Progress = no_progress
) -> EpisodeCorrections:
    """Open every episode, and change none. The window runs this on a worker, then `apply`."""
    editors = []
    lacking: dict[str, list[str]] = {}
    unreadable = {}
    episodes: list[str | None] = [*workspace.episodes] or [None]
    for done, episode in enumerate(episodes):
        progress(done, len(episodes))
        label = episode or "the recording"
        try:
            editor = workspace.editor(episode)
        except CancelledError:
            raise
        except HyperframeError as error:
            unreadable[label] = str(error)
            continue
        absent = [name for name in corrections if name not in editor.history.source.channels]
        for name in absent:
            lacking.setdefault(name, []).append(label)
        if len(absent) < len(corrections):
            editors.append(editor)
    return EpisodeCorrections(dict(corrections), tuple(editors), lacking, unreadable)


def correct_all_episodes(
    workspace: Workspace, corrections: Mapping[str, Correction], progress: Progress = no_progress
) -> EpisodeCorrections:
    """Replace these channels' corrections in every episode that has them, without saving.

    Each episode starts at the given offset: drift counts from its own first timestamp. Cancelling
    changes nothing.
    """
    plan = plan_all_episodes(workspace, corrections, progress)
    plan.apply()
    return plan

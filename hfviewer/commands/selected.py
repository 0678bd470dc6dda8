"""The base of the commands that act on the selected tracks, at the sample on screen."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hfcore.model.annotations.tracks import ResolvedTrack
from hfcore.timing.units import Array
from hfviewer.commands import Commands


class SelectedTracks(Commands):
    def selected_states(
        self, locked_too: bool = False
    ) -> Iterator[tuple[ResolvedTrack, int, Array]]:
        """Each selected track, the row on screen, and its state there."""
        chosen = self.selection.now
        for track in [self.document.edits.tracks[number] for number in chosen.tracks]:
            resolved, row = self.session.resolved(track), self.session.row_on_screen(track.channel)
            if track.id in chosen.locked and not locked_too:
                self.session.said.emit(f"{track.label} #{track.id} is locked.")
            elif resolved and row is not None and len(resolved.rows):
                yield resolved, row, resolved.at(np.array([row]))[0]

    def series(self, name: str) -> object:
        """Repeats of one command on the same tracks and sample are undone together."""
        return name, self.selection.now.tracks, self.playhead.time_ns

"""Commands that only cuboids have. What reads a scan runs in the background."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from PySide6.QtWidgets import QWidget

from hfcore.editing import cuboids
from hfcore.editing.editor import Editor
from hfcore.editing.projecting import apply_projections, plan_projection
from hfcore.errors import HyperframeError, Progress
from hfcore.geometry import cuboid
from hfcore.model.annotations.cuboid import CUBOID
from hfcore.model.annotations.tracks import ResolvedTrack, Track
from hfcore.timing.units import Array, counted
from hfviewer.commands.selected import SelectedTracks
from hfviewer.state.session import CuboidTarget, Session

T = TypeVar("T")
_TURN = np.radians(1)
_OTHER_RATE = 1.5
"""If the channel that is stepped by is this much faster or slower, steps go by scans instead."""


class Cuboids(SelectedTracks):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window, session)
        session.cuboid_wanted.connect(self._make)

    def _selected(self, locked_too: bool = False) -> list[tuple[ResolvedTrack, int, Array]]:
        return [item for item in self.selected_states(locked_too) if item[0].track.type == CUBOID]

    def _in_background(
        self, title: str, work: Callable[[Progress], T], apply: Callable[[Editor, T], object]
    ) -> None:
        def done(result: T) -> None:
            with self.document.editing(title) as editor:
                apply(editor, result)

        self.workers.task(title, work, done, lambda error: self.document.refused.emit(str(error)))

    def _require_unchanged(self, track: Track) -> None:
        if self.document.edits.tracks.get(track.id) is not track:
            raise HyperframeError("The track was edited meanwhile. Try again.")

    def do_cuboid_tool(self) -> None:
        self.selection.set(tool="cuboid", overlay=False, channel=self.selection.now.cloud)
        self.session.commands.run("show_cuboid")
        self.session.said.emit("Click an object, or drag around it in the top view. Esc cancels.")

    def _make(self, locate: Callable[[], CuboidTarget]) -> None:
        frame, chosen = self.document.frame, self.selection.now
        redrawn = self.session.selected_cuboid() if chosen.tool == "redraw cuboid" else None
        label = redrawn.track.label if redrawn else chosen.label
        self.playhead.play(False)

        def work(progress: Progress) -> tuple[CuboidTarget, Array]:
            target = locate()
            geometry = cuboids.fitted(frame, target.lidar, target.row, label, target.where)
            if redrawn and redrawn.track.channel == target.lidar and redrawn.track.one_size:
                old = redrawn.at(np.array([target.row]))[0]["geometry"]
                geometry = cuboids.resized_like(geometry, old)
            return target, geometry

        def done(result: tuple[CuboidTarget, Array]) -> None:
            target, geometry = result
            with self.document.editing("Draw cuboid") as editor:
                if redrawn and redrawn.track.channel == target.lidar:
                    number = redrawn.track.id
                else:
                    number = editor.add_track(target.lidar, label)
                editor.set_cuboid(number, target.row, geometry.tolist())
            if number in self.document.edits.tracks:
                self.selection.set(tracks=(number,), span=None, channel=target.lidar)
                self._step_by_scans(target.lidar)
                self.session.said.emit("Adjust it if needed. T then tracks it through the scans.")

        def failed(error: HyperframeError) -> None:
            self.selection.set(tool=chosen.tool)
            self.document.refused.emit(str(error))

        self.selection.set(tool="select")
        self.workers.task("Fitting a cuboid", work, done, failed)

    def _step_by_scans(self, lidar: str) -> None:
        channels = self.document.frame.channels
        periods = [channels[n].timebase.cadence.period_ns for n in (lidar, self.playhead.step_by)]
        if max(periods) > _OTHER_RATE * min(periods):
            self.playhead.set_mode(step_by=lidar)

    def do_fit_cuboid(self) -> None:
        frame, selected = self.document.frame, self._selected()

        def apply(editor: Editor, geometries: list[Array]) -> None:
            for (resolved, row, _), geometry in zip(selected, geometries, strict=True):
                self._require_unchanged(resolved.track)
                cuboids.place_cuboid(
                    editor.history, resolved.track.id, row, geometry.tolist(), True
                )

        self._in_background(
            "Fit cuboid",
            lambda _: [cuboids.refitted(frame, resolved, row) for resolved, row, _ in selected],
            apply,
        )

    def _turn(self, angle: float) -> None:
        with self.document.editing("Turn cuboid", self.series("turn")) as editor:
            for resolved, row, state in self._selected():
                turned = cuboid.turned(state["geometry"], angle)
                editor.set_cuboid(resolved.track.id, row, turned.tolist())

    def do_turn_left(self) -> None:
        self._turn(_TURN)

    def do_turn_right(self) -> None:
        self._turn(-_TURN)

    def do_turn_heading(self) -> None:
        with self.document.editing("Turn the heading") as editor:
            for resolved, _, _ in self._selected():
                cuboids.turn_heading(editor.history, resolved.track.id)

    def do_one_size(self) -> None:
        selected = self._selected()
        wanted = not all(resolved.track.one_size for resolved, _, _ in selected)
        with self.document.editing("Change track") as editor:
            for resolved, row, _ in selected:
                editor.set_one_size(resolved.track.id, wanted, sample=row)

    def do_parked(self) -> None:
        frame, selected = self.document.frame, self._selected()
        if all(resolved.track.parked for resolved, _, _ in selected):
            with self.document.editing("Mark moving") as editor:
                for resolved, _, _ in selected:
                    editor.set_parked(resolved.track.id, False)
            return

        def work(progress: Progress) -> list[Track]:
            return [
                cuboids.parked_at(frame, resolved, row, progress) for resolved, row, _ in selected
            ]

        def apply(editor: Editor, tracks: list[Track]) -> None:
            for (resolved, _, _), track in zip(selected, tracks, strict=True):
                self._require_unchanged(resolved.track)
                editor.history.apply("", {("tracks", track.id): track})
            self.session.said.emit("Parked. T extends it over the scans that show it.")

        self._in_background("Mark parked", work, apply)

    def do_project(self) -> None:
        self._project([resolved for resolved, _, _ in self._selected(locked_too=True)])

    def do_project_all(self) -> None:
        tracks = [track for track in self.document.edits.tracks.values() if track.type == CUBOID]
        self._project(list(filter(None, map(self.session.resolved, tracks))))

    def _project(self, tracks: list[ResolvedTrack]) -> None:
        """Onto every camera that is calibrated to the track's lidar."""
        frame, overlays = self.document.frame, self.document.overlays
        jobs = [
            (r, camera)
            for r in tracks
            for camera in overlays
            if r.track.channel in overlays[camera]
        ]

        def work(progress: Progress) -> list[Track | None]:
            plans = []
            for done, (resolved, camera) in enumerate(jobs):
                progress(done, len(jobs))
                plans.append(plan_projection(frame, resolved, camera))
            return plans

        def apply(editor: Editor, plans: list[Track | None]) -> None:
            for resolved in tracks:
                self._require_unchanged(resolved.track)
            made = list(filter(None, plans))
            apply_projections(editor.history, made)
            unseen = len(tracks) - len({track.projected_from for track in made})
            text = f"Projected {counted(len(made), 'track')} of boxes."
            self.session.said.emit(
                f"{text} No camera sees {counted(unseen, 'cuboid track')}." if unseen else text
            )

        self._in_background("Project cuboids", work, apply)

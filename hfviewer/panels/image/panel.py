"""The camera panel: loads the playhead's image, with depth colours and lidar points on it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QMenu

from hfcore.errors import HyperframeError, SampleError
from hfcore.model import imaging
from hfcore.model.channel import Channel
from hfcore.model.frame import Hyperframe
from hfcore.scene.content import timing_of
from hfcore.scene.cuboids import ImageCuboid, cuboid_tracks, on_image
from hfcore.sync.overlay import point_under, project
from hfcore.timing.matching import closest
from hfcore.timing.units import Array
from hfviewer.panels.base import Panel
from hfviewer.panels.image.prefetch import Prefetch
from hfviewer.panels.image.tone_popup import TonePopup
from hfviewer.panels.image.view import ImageView
from hfviewer.panels.spec import PanelSpec
from hfviewer.render.colours import MAPS, is_depth, levels, screen_pixels, usual_range
from hfviewer.render.points import splat
from hfviewer.render.tone import Tone
from hfviewer.state.session import CuboidTarget, Session


@dataclass(frozen=True, eq=False)
class LoadedImage:
    row: int
    image: Array | None = None
    pixels: Array | None = None
    limits: tuple[float, float] | None = None
    note: str = ""
    size: tuple[int, int] = (0, 0)
    request: ImageRequest | None = None
    cuboids: list[ImageCuboid] = field(default_factory=list)


@dataclass(frozen=True)
class ImageRequest:
    row: int
    colour_map: str
    limits: tuple[float, float] | None
    lidar: str
    lidar_row: int | None
    clocks: object
    small: bool
    tone: Tone


def _read(channel: Channel, wanted: ImageRequest) -> tuple[Array, tuple[int, int]]:
    """Return the image, at half size if that is enough for the screen, and its full size."""
    samples, size = channel.samples, imaging.size_of(channel.shape[1:])
    if wanted.small and size and samples.form == "encoded":
        data = samples.stored(wanted.row)
        if data and imaging.suffix_of(data) == ".jpg":
            # The full-size read below reports the error with the file's name.
            with suppress(SampleError):
                half = imaging.decode(data, halved=True)
                if (2 * half.shape[1], 2 * half.shape[0]) == size:
                    return half, size
    image = imaging.plain(samples.read(wanted.row))
    # Copy a memory map, so that the pixel readout never reads from disk on the UI thread.
    if not image.flags.owndata:
        image = np.array(image)
    return image, (image.shape[1], image.shape[0])


def _load_image(frame: Hyperframe, name: str, wanted: ImageRequest) -> LoadedImage:
    try:
        image, size = _read(frame.channels[name], wanted)
    except SampleError as error:
        return LoadedImage(wanted.row, note=str(error))
    if image.size == 0:
        return LoadedImage(wanted.row, note="This image is empty.")
    measured = image[::3, ::3][image[::3, ::3] != 0] if is_depth(image) else None
    limits = None if measured is None else wanted.limits or usual_range(measured)
    pixels = wanted.tone.applied(screen_pixels(image, wanted.colour_map, limits))
    note = ""
    if wanted.lidar:
        note = _overlay(frame, name, wanted, pixels)
    return LoadedImage(wanted.row, image, pixels, limits, note, size, wanted)


def _load(
    frame: Hyperframe,
    name: str,
    wanted: ImageRequest,
    shown: LoadedImage | None,
    with_cuboids: bool,
) -> LoadedImage:
    """An edit of a cuboid does not decode the image again."""
    loaded = shown if shown and shown.request == wanted else _load_image(frame, name, wanted)
    has_image = with_cuboids and loaded.image is not None
    return replace(
        loaded, cuboids=on_image(frame, name, wanted.row, loaded.size) if has_image else []
    )


def _target(
    frame: Hyperframe, name: str, shown: LoadedImage, lidar: str, pixel: Array
) -> CuboidTarget:
    image_ns = int(frame.channels[name].timestamps_ns[shown.row])
    row = closest(frame.channels[lidar].timestamps_ns, image_ns)
    return CuboidTarget(
        lidar, row, point_under(frame, name, shown.row, lidar, row, shown.size, pixel)
    )


def _overlay(frame: Hyperframe, name: str, wanted: ImageRequest, pixels: Array) -> str:
    camera, lidar = frame.channels[name], frame.channels[wanted.lidar]
    row = wanted.lidar_row or 0
    apart = abs(int(lidar.timestamps_ns[row]) - int(camera.timestamps_ns[wanted.row]))
    if len(lidar) > 1 and apart > lidar.timebase.cadence.period_ns:
        return "no scan to overlay"
    try:
        found = project(frame, name, wanted.row, wanted.lidar, row, pixels.shape[::-1])
    except SampleError:
        return "the scan is unreadable"
    except HyperframeError:
        return "no transform to the lidar at this time"
    if len(found.ranges):
        far = 2 ** np.ceil(np.log2(max(usual_range(found.ranges)[1], 1)))
        shades = levels(np.sqrt(found.ranges), 0, float(np.sqrt(far)))
        dot = 1 + pixels.shape[1] // 1000 + (len(shades) * 60 < pixels.size)
        splat(
            pixels,
            found.pixels[:, 0] + 0.5,
            found.pixels[:, 1] + 0.5,
            found.ranges,
            shades,
            "turbo",
            dot,
        )
    return "lidar overlay" if found.compensated else "lidar overlay, uncompensated"


class ImagePanel(Panel):
    urgent = True

    @staticmethod
    def accepts(channels: Sequence[Channel]) -> bool:
        return len(channels) == 1 and channels[0].kind == "image"

    def __init__(self, session: Session, spec: PanelSpec) -> None:
        super().__init__(session, spec)
        self.shown: LoadedImage | None = None
        depth = "depth" in self.name.lower() or self.channel.dtype.kind == "f"
        self.colour_map = spec.option("colour_map", list(MAPS), "turbo" if depth else "grey")
        self.lidar = spec.option("lidar", [None, "", *session.document.sensors], None)
        """The point cloud to overlay: `None` for the first that fits, and "" for none."""
        self.with_cuboids = spec.option("cuboids", [False, True], True)
        self.tone = session.tones[self.name] = Tone.restored(spec.options.get("tone"))
        self._limits: tuple[float, float] | None = None
        self._prefetch = Prefetch(session)
        self.view = ImageView(session, self.name)
        self.view.detail_wanted.connect(self.refresh_if_shown)
        self.view.menu_wanted.connect(self.show_menu)
        session.selection.changed.connect(self.refresh_if_shown)
        session.document.overlays_changed.connect(self.refresh_if_shown)
        session.document.changed.connect(self.refresh_if_shown)
        self.view.cuboid_wanted.connect(self._want_cuboid)
        self.set_body(self.view)

    def _want_cuboid(self, at: QPointF) -> None:
        lidars, cloud = self._lidars(), self.session.selection.now.cloud
        if not lidars:
            self.session.said.emit(f"{self.name} is not calibrated to a lidar. Click in the scene.")
        elif self.shown:
            frame, lidar = self.session.document.frame, cloud if cloud in lidars else lidars[0]
            pixel = np.array([at.x(), at.y()])
            self.session.cuboid_wanted.emit(
                partial(_target, frame, self.name, self.shown, lidar, pixel)
            )

    def _lidars(self) -> list[str]:
        return self.session.document.overlays.get(self.name, [])

    def _overlaid(self) -> str:
        """The name of the point cloud that is drawn on the image; empty if there is none."""
        if self.lidar == "" or not self.session.selection.now.overlay:
            return ""
        lidars = self._lidars()
        return self.lidar if self.lidar and self.lidar in lidars else next(iter(lidars), "")

    def options(self) -> dict[str, Any]:
        tone = {"tone": list(self.tone)} if any(self.tone) else {}
        shown = {"colour_map": self.colour_map, "lidar": self.lidar, "cuboids": self.with_cuboids}
        return shown | tone

    def adjust_tone(self) -> None:
        TonePopup(self, self.tone, self._set_tone)

    def _set_tone(self, tone: Tone) -> None:
        self.tone = self.session.tones[self.name] = tone
        self.session.tones_changed.emit()
        self.refresh_if_shown()

    def reopen(self) -> None:
        self.shown = None
        self._prefetch.release()
        self.view.set_image(None, None, None, (0, 0))
        super().reopen()

    def _wanted(self, row: int) -> ImageRequest:
        frame, size = self.session.document.frame, imaging.size_of(self.channel.shape[1:])
        name = self._overlaid()
        lidar = frame.channels.get(name)
        if not lidar:
            small = size is not None and self.view.half_will_do(size)
            return ImageRequest(
                row, self.colour_map, self._limits, "", None, None, small, self.tone
            )
        scan = closest(lidar.timestamps_ns, int(self.channel.timestamps_ns[row]))
        clocks = timing_of(frame)
        return ImageRequest(
            row, self.colour_map, self._limits, name, scan, clocks, False, self.tone
        )

    def refresh(self) -> None:
        frame, playhead, shown = self.session.document.frame, self.session.playhead, self.shown
        row = playhead.row_of(self.name)
        if row is not None:
            self._prefetch.make_way_for(row)
            wanted = self._wanted(row)
            with_cuboids = self.with_cuboids and bool(self._lidars() and cuboid_tracks(frame))
            cuboids = (frame.context.edits.tracks, timing_of(frame)) if with_cuboids else None
            self.load(
                (wanted, cuboids), partial(_load, frame, self.name, wanted, shown, with_cuboids)
            )
        broken = shown is not None and shown.image is None
        count = f"frame {shown.row + 1:,} of {len(self.channel):,}" if shown else ""
        notes = shown.note if shown and not broken else "", "adjusted" if any(self.tone) else ""
        stale = self.say_distance(shown.row if shown else None, *notes, count)
        empty = "This camera has no images." if row is None else ""
        self.view.set_notice(
            self.problem or empty or stale or (shown.note if shown and broken else "")
        )

    def show_result(self, result: LoadedImage) -> None:
        # Fixed levels: a colour must mean the same depth on every frame.
        self.shown = result
        self._limits = self._limits or result.limits
        if self.isVisible():
            self.session.selection.shown_rows[self.name] = result.row
        self.view.cuboids = result.cuboids
        self.view.set_image(result.row, result.image, result.pixels, result.size)
        if result.image is None:  # Otherwise the view says so, once it has painted the image.
            self.session.workers.image_shown.set()
        if self.isVisible() and result.row < len(self.channel):
            self._prefetch.follow(self.channel.samples, result.row)

    def hideEvent(self, event: QHideEvent) -> None:
        # A hidden panel is not updated, so commands must use the playhead's sample instead.
        self.session.selection.shown_rows.pop(self.name, None)
        self._asked = None
        self._prefetch.release()

    def stop(self) -> None:
        self.session.selection.shown_rows.pop(self.name, None)
        self._prefetch.release()
        super().stop()

    def _refit(self) -> None:
        self._limits = None
        self.refresh_if_shown()

    def fill_menu(self, menu: QMenu) -> None:
        if (lidars := self._lidars()) and self.session.selection.now.overlay:
            self.lidar = self._overlaid()
            self.add_choices(
                menu, [("No overlay", ""), *((f"Overlay {n}", n) for n in lidars)], "lidar"
            )
        if self._lidars() and cuboid_tracks(self.session.document.frame):
            self.add_choices(menu, [("Cuboids", True), ("No cuboids", False)], "with_cuboids")
        if self._limits:
            self.add_choices(menu, [(name.capitalize(), name) for name in MAPS], "colour_map")
            menu.addAction("Fit the colours to this image", self._refit)
        menu.addAction("Brightness, contrast and gamma…", self.adjust_tone)
        menu.addAction("Fit the image", self.view.fit)

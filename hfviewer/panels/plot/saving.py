"""Saving a plot as an image, and the samples in its time range as CSV."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QPoint, QRect
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgGenerator

from hfcore.errors import HyperframeError, Progress
from hfcore.storage.files import refuse_sources, write_whole
from hfviewer.panels.plot.legend import full_name
from hfviewer.panels.plot.model import PlotModel
from hfviewer.panels.plot.view import PlotView

_PNG_SCALE = 2


def _write(plot: PlotModel, path: Path, write: Callable[[Progress], object]) -> None:
    session = plot.session
    sources = session.document.frame.context.paths

    def work(progress: Progress) -> None:
        refuse_sources(path, sources)
        write(progress)

    said = f"Saved {path.name}."
    task = session.workers.task(
        f"Saving {path.name}", work, lambda _: session.said.emit(said), tied=False
    )
    task.writes = True


def save_png(plot: PlotModel, view: PlotView, path: Path) -> None:
    image = QImage(view.room * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    with QPainter(image) as painter:
        view.paint_image(painter, _PNG_SCALE)

    def write(progress: Progress) -> None:
        buffer = QBuffer()
        image.save(buffer, "PNG")  # type: ignore[call-overload]
        write_whole(path, bytes(buffer.data().data()))

    _write(plot, path, write)


def save_svg(plot: PlotModel, view: PlotView, path: Path) -> None:
    buffer = QBuffer()
    drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # Only this version clips.
    drawing.setOutputDevice(buffer)
    drawing.setResolution(view.logicalDpiX())
    drawing.setSize(view.room)
    drawing.setViewBox(QRect(QPoint(), view.room))
    drawing.setTitle(", ".join(plot.channels))
    drawing.setDescription("")
    with QPainter(drawing) as painter:
        view.paint_image(painter, 1)
    data = bytes(buffer.data().data())
    _write(plot, path, lambda _: write_whole(path, data))


def save_csv(plot: PlotModel, path: Path) -> None:
    """Every curve that is not hidden, also those in rows that are scrolled out of sight."""
    shown = {c.field: None for row in plot.rows for c in row.curves if not c.hidden}
    read = plot.sources.reader(shown)
    units = {field: plot.unit(field) for field in shown}
    start, stop = plot.view

    def write(progress: Progress) -> None:
        from hfcore.exporters.curves_csv import TimedColumn, write_curves

        columns = []
        for field, series in read().items():
            if isinstance(series, str):
                raise HyperframeError(
                    f"{full_name(field)} has no values ({series}). Hide or remove it first."
                )
            times = series.timebase.ns
            rows = slice(times.searchsorted(start), times.searchsorted(stop, "right"))
            unit = units[field]
            title = full_name(field)
            title = f"{title} [{unit}]" if unit and unit not in field.name else title
            columns.append(
                TimedColumn(title, times[rows], series.values_at(range(len(times))[rows]))
            )
        write_curves(path, columns, progress)

    _write(plot, path, write)

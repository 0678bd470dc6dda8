"""Exporting tracks without the camera or lidar that they are drawn on."""

from __future__ import annotations

from hfcore.exporters.labelled import ownerless_tracks
from hfcore.exporters.rows import has_attributes, track_column
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors
from hfcore.model.layout import describe
from hfcore.model.sources import as_samples


def ownerless_notes(frame: Hyperframe) -> list[str]:
    """For a format that holds tracks only along with their images or scans, or not at all."""
    text = "was left out: the channel that it is drawn on is absent."
    return [f"{name} {text}" for name in ownerless_tracks(frame)]


def lone_tracks_as_text(
    frames: dict[str, Hyperframe],
) -> tuple[dict[str, Hyperframe], list[str]]:
    """In a frame that has only tracks, they become text, so that there are samples to export."""
    changed, notes = {}, []
    for episode, frame in frames.items():
        if sensors(frame.channels):
            continue
        texts = {}
        for name in ownerless_tracks(frame):
            tracks = frame.channels[name]
            samples = as_samples(track_column(tracks, "csv", has_attributes([frame])))
            texts[name] = tracks._with({}, samples=samples, layout=describe(samples, "text"))
            notes.append(f"{name} is JSON text, as the channel that it is drawn on is absent.")
        changed[episode] = frame._derive(frame.channels | texts)
    return frames | changed, list(dict.fromkeys(notes))

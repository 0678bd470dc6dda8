"""Folders of images that each say which image they are, and boxes that say where they belong."""

import cv2
import numpy as np

import hfcore as hf


def write_image(path, number, *settings):
    """A flat image. Red says `number % 20` and green the rest, in steps that survive JPEG."""
    path.parent.mkdir(parents=True, exist_ok=True)
    colour = (0, number // 20 * 12, number % 20 * 12)
    assert cv2.imwrite(str(path), np.full((16, 16, 3), colour, np.uint8), settings)


def number_of(image):
    red, green, _ = np.rint(image[8, 8] / 12).astype(int).tolist()
    return red + 20 * green


def image_folder(folder, numbers=range(10), suffix=".png", *settings):
    for at, number in enumerate(numbers):
        write_image(folder / f"frame_{at:04}{suffix}", number, *settings)
    return folder


def renumber(folder):
    """Name the files 0, 1, 2 and so on again, as people do after deleting some."""
    files = sorted(folder.iterdir())
    hidden = [file.rename(folder / f".{file.name}") for file in files]
    for at, file in enumerate(hidden):
        file.rename(folder / f"frame_{at:04}{file.suffix}")


def draw_on(editor, camera, row):
    """A box whose label is the number of its image."""
    number = number_of(editor.frame.channels[camera][row])
    track = editor.add_track(camera, str(number))
    editor.set_box(track, row, (1, 1, 5, 5))
    return track


def draw_and_save(paths, camera, *rows):
    with hf.edit(paths) as editor:
        for row in rows:
            draw_on(editor, camera, row)
        return editor.save()


def shown_boxes(frame):
    """The number of its image and the record, for each box that is shown."""
    return [
        (number_of(frame.channels[name.removesuffix("/boxes")][row]), box)
        for name, channel in frame.channels.items()
        if channel.kind == "boxes"
        for row, boxes in enumerate(channel)
        for box in boxes
    ]


def boxed(frame):
    """The images with a box from `draw_on`. Fails if any of those is on another image."""
    found = shown_boxes(frame)
    assert [number for number, _ in found] == [int(box["label"]) for _, box in found]
    return sorted(number for number, _ in found)


def about_edits(frame):
    """The findings that ask the user to look at the edits, by their code."""
    found = [f for f in hf.check(frame) if "edits" in f.message and f.severity != "note"]
    return {finding.code: finding.message for finding in found}

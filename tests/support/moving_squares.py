"""A clip of coloured squares that move, and a detector that finds them by their colour."""

import cv2
import numpy as np

import hfcore as hf

SIDE = 24
LENGTH = 21
SQUARES = {
    # colour plane: label, score, the rows that it is on, and its corner on a row
    0: ("car", 0.9, range(LENGTH), lambda n: (10 + 7 * n, 20 + round(8 * np.sin(n / 2)))),
    1: ("person", 0.7, range(3, 18), lambda n: (190 - 3 * n, 80)),
    2: ("car", 0.55, range(LENGTH), lambda n: (20, 130)),
}


def true_box(plane, row):
    _, _, rows, corner = SQUARES[plane]
    return (*corner(row), SIDE, SIDE) if row in rows else None


def squares_clip():
    """The first square moves further than its own width in five frames."""
    rng = np.random.default_rng(0)
    ground = cv2.GaussianBlur(rng.integers(0, 90, (170, 240, 3), np.uint8), (5, 5), 0)
    images = np.stack([ground] * LENGTH)
    for plane in SQUARES:
        patch = rng.integers(0, 150, (6, 6, 3), np.uint8).repeat(4, 0).repeat(4, 1)
        patch[..., plane] = 255
        for row, image in enumerate(images):
            if box := true_box(plane, row):
                image[box[1] : box[1] + SIDE, box[0] : box[0] + SIDE] = patch
    return hf.Hyperframe({"camera": hf.Channel(images, np.arange(LENGTH) / 10)})


def find_squares(image):
    found = []
    for plane, (label, score, _, _) in SQUARES.items():
        box = cv2.boundingRect((image[..., plane] == 255).astype(np.uint8))
        if box[2]:
            found.append((box, label, score))
    return found


def saved_clip(folder):
    hf.save(squares_clip(), folder / "clip.hframe")
    return folder / "clip.hframe"


def boxes_by_track(frame):
    """By track and row, the box."""
    found = {}
    for row, records in enumerate(frame.channels.get("camera/boxes", ())):
        for record in records:
            found.setdefault(int(record["track"]), {})[row] = record.tolist()[:4]
    return found

"""A camera's sample as the bytes of an image file."""

from __future__ import annotations

from hfcore.errors import SampleError
from hfcore.model import imaging
from hfcore.model.channel import Channel


def checked_image_file(
    channel: Channel, row: int, suffixes: tuple[str, ...] = (".png", ".jpg")
) -> tuple[bytes, str]:
    """`image_file` for an image that was not inspected. A damaged one raises `SampleError`."""
    channel.samples.read(row)
    return image_file(channel, row, suffixes)


def image_file(
    channel: Channel, row: int, suffixes: tuple[str, ...] = (".png", ".jpg")
) -> tuple[bytes, str]:
    """An image's bytes and suffix.

    The source's bytes are reused unless their format is unwanted or a reader that ignores EXIF
    would see the image rotated.
    """
    data = channel.samples.stored(row) if channel.samples.form == "encoded" else None
    if data is None or imaging.suffix_of(data) not in suffixes or imaging.may_be_rotated(data):
        image = channel[row]
        if image is None:
            raise SampleError("An image became unreadable during the export. Export again.")
        if suffixes == (".jpg",):
            image = imaging.to_bytes(image)
        data = imaging.encode(image, None if ".png" in suffixes else suffixes[0])
    return data, imaging.suffix_of(data) or ""

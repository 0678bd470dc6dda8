"""Image codecs. Images are upright RGB, grey or depth everywhere outside this module."""

from __future__ import annotations

import io

import numpy as np

from hfcore.errors import SampleError, TooLargeError
from hfcore.model.image_sizes import declared_size
from hfcore.timing.units import Array

MAX_PIXELS = 2**27
"""Four times 8K video, and above the 100 million of aerial cameras. As RGB it is 400 MB."""
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_MAGIC = {
    b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg", b"BM": ".bmp", b"II*\0": ".tif", b"MM\0*": ".tif",
    b"RIFF": ".webp", b"P5": ".pgm", b"P6": ".ppm",
}  # fmt: skip


def suffix_of(data: bytes) -> str | None:
    return next((suffix for magic, suffix in _MAGIC.items() if data.startswith(magic)), None)


def require_pixels(width: int, height: int, limit: int = MAX_PIXELS) -> None:
    if width * height > limit:
        raise TooLargeError(
            f"an image of {width:,}×{height:,} is over the limit of {limit / 1e6:.0f} million "
            "pixels. Scale it down."
        )


def _require_declared_pixels(data: bytes) -> None:
    require_pixels(*declared_size(io.BytesIO(data)) or (0, 0))


def may_be_rotated(data: bytes) -> bool:
    """Whether a reader that ignores EXIF could see this image the wrong way up."""
    import cv2

    if b"Exif\0" not in data[:65536] and b"eXIf" not in data[:65536]:
        return False
    _require_declared_pixels(data)
    buffer, small = np.frombuffer(data, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_8
    upright, stored = (cv2.imdecode(buffer, small | f) for f in (0, cv2.IMREAD_IGNORE_ORIENTATION))
    return upright is None or stored is None or not np.array_equal(upright, stored)


def _is_truncated(data: bytes) -> bool:
    # Decoders fill a truncated JPEG with grey, and print to stderr about a truncated PNG.
    suffix = suffix_of(data)
    if suffix == ".jpg":
        return data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    return suffix == ".png" and data.rfind(b"IEND") < 0


def decode(data: bytes, halved: bool = False) -> Array:
    """Decode an image. With `halved`, a JPEG is decoded at half size in about half the time."""
    import cv2

    _require_declared_pixels(data)
    image = None
    if data and not _is_truncated(data):
        try:
            half = cv2.IMREAD_REDUCED_GRAYSCALE_2 | cv2.IMREAD_COLOR_RGB
            flags = half if halved else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
            image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        except cv2.error:
            image = None
    if image is None:
        raise SampleError("The image is damaged or cut short.")
    if image.ndim == 3 and not halved:
        cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image)
    return np.asarray(image)


def plain(image: Array) -> Array:
    """The image as height × width or height × width × RGB, however its colours were stored."""
    if image.ndim == 3 and image.shape[2] > 4 >= image.shape[0]:
        image = np.moveaxis(image, 0, 2)
    if image.ndim == 3:
        image = image[..., :3] if image.shape[2] >= 3 else image[..., 0]
    return image.astype(image.dtype.newbyteorder("="), copy=False)


def size_of(shape: tuple[int | None, ...]) -> tuple[int, int] | None:
    """The (width, height) of images of this shape, if they have one."""
    if len(shape) < 2 or None in shape:
        return None
    sizes = [int(size or 0) for size in shape]
    first = int(len(sizes) == 3 and sizes[2] > 4 >= sizes[0])
    return sizes[first + 1], sizes[first]


def channel_count(shape: tuple[int | None, ...]) -> int:
    """How many values a pixel has in images of this shape; 0 if that varies."""
    if len(shape) < 3:
        return 1
    first, _, last = (size or 0 for size in shape)
    return first if 0 < first <= 4 and not 0 < last <= 4 else last


def to_bytes(image: Array) -> Array:
    """Convert an image to 8 bits, for tracking and for formats that take nothing else."""
    image = plain(image)
    if image.dtype == np.uint8:
        return image
    values = np.nan_to_num(image.astype(np.float32), nan=0, posinf=0, neginf=0)
    top = float(values.max(initial=0))
    if image.ndim == 3:
        top = next((full_scale for full_scale in (1.0, 255.0) if top <= full_scale), 65535.0)
    return np.clip(values * (255 / (top or 1)) + 0.5, 0, 255).astype(np.uint8)


def grey(image: Array) -> Array:
    import cv2

    image = np.ascontiguousarray(to_bytes(image))
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image


def small_grey(image: Array, long_side: int) -> Array:
    """The image in grey, shrunk if necessary so that neither side exceeds `long_side`."""
    import cv2

    image = grey(image)
    scale = long_side / max(image.shape)
    size = [max(round(side * scale), 1) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA) if scale < 1 else image


def encode(image: Array, suffix: str | None = None, quality: int = 95) -> bytes:
    """Encode an image. Without a suffix the encoding is lossless: PNG, or TIFF for float depth."""
    import cv2

    image = plain(image)
    if image.dtype not in (np.uint8, np.uint16):
        image = to_bytes(image) if image.ndim == 3 else image.astype(np.float32)
    suffix = suffix or (".tif" if image.dtype == np.float32 else ".png")
    if image.ndim == 3:
        image = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return bytes(cv2.imencode(suffix, image, options)[1])

"""Images in messages: raw, compressed, and compressed depth."""

from __future__ import annotations

import re
import struct
from typing import Any

import numpy as np

from hfcore.errors import SampleError
from hfcore.model import imaging
from hfcore.model.messages import Message
from hfcore.readers.logs.codecs import bytes_of
from hfcore.timing.units import Array

MAX_PIXELS = 2**28
_COLOUR = re.compile(r"(rgba?|bgra?|mono)(8|16)")
_BAYER = re.compile(r"bayer_(rggb|bggr|gbrg|grbg)(8|16)")
_TYPED = re.compile(r"(8|16|32|64)([usf])c(\d?)")
# OpenCV names a mosaic by its second row's second and third cells, ROS by its corner.
_MOSAICS = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
_PACKED_YUV = {"yuv422": "UYVY", "uyvy": "UYVY", "yuv422_yuy2": "YUY2", "yuyv": "YUY2"}
_DEPTH_HEADER = struct.Struct("<iff")


def _rows(message: Message, height: int, width: int, dtype: str, depth: int) -> Array:
    """Height × width × depth, less the padding at the end of each row."""
    data = bytes_of(message["data"])
    kind = np.dtype(dtype).newbyteorder(">" if message.get("is_bigendian") else "<")
    used, step = width * depth * kind.itemsize, int(message.get("step", 0))
    # Some drivers leave the step at zero or give it in pixels.
    step = step if step >= used else used
    if not 0 < height * width <= MAX_PIXELS or len(data) < step * (height - 1) + used:
        raise SampleError(f"The image has {len(data):,} bytes, too few for {width}×{height}.")
    strides = (step, depth * kind.itemsize, kind.itemsize)
    return np.ndarray((height, width, depth), kind, data, strides=strides).astype(dtype)


def _converted(image: Array, code: str) -> Array:
    import cv2

    try:
        return np.asarray(cv2.cvtColor(image, getattr(cv2, f"COLOR_{code}")))
    except cv2.error as error:
        raise SampleError("The image's size does not suit its encoding.") from error


def raw_image(message: Message) -> Array:
    encoding = message["encoding"].lower()
    height, width = int(message["height"]), int(message["width"])
    if found := _COLOUR.fullmatch(encoding):
        order, depth = found[1], 1 if found[1] == "mono" else len(found[1])
        image = _rows(message, height, width, f"u{int(found[2]) // 8}", depth)
    elif found := _TYPED.fullmatch(encoding):
        order, depth = "bgr", int(found[3] or 1)
        dtype = found[2].replace("s", "i") + str(int(found[1]) // 8)
        image = _rows(message, height, width, dtype, depth)
    elif found := _BAYER.fullmatch(encoding):
        mosaic = _rows(message, height, width, f"u{int(found[2]) // 8}", 1)
        return _converted(mosaic, f"Bayer{_MOSAICS[found[1]]}2RGB")
    elif encoding in _PACKED_YUV:
        packed = _rows(message, height, width, "u1", 2)
        return _converted(packed, f"YUV2RGB_{_PACKED_YUV[encoding]}")
    elif encoding in ("nv12", "nv21"):
        planes = _rows(message | {"step": _plane_step(message)}, height * 3 // 2, width, "u1", 1)
        return _converted(planes, f"YUV2RGB_{encoding.upper()}")
    elif imaging.suffix_of(bytes(bytes_of(message["data"])[:8])):
        return imaging.decode(bytes(bytes_of(message["data"])))
    else:
        raise SampleError(f"Images encoded as {message['encoding'][:30]!r} are not read here.")
    if depth < 3:
        return np.ascontiguousarray(image[..., 0])
    if order.startswith("bgr") and image.dtype in (np.uint8, np.uint16) and depth <= 4:
        return _converted(image, "BGR2RGB")
    return np.ascontiguousarray(image[..., 2::-1] if order[0] == "b" else image[..., :3])


def _plane_step(message: Message) -> int:
    """Drivers disagree on whether a planar image's step covers its colour plane too."""
    step, rows = int(message.get("step", 0)), int(message["height"]) * 3 // 2
    return step if step * rows <= len(bytes_of(message["data"])) else 0


def stored_image(message: Message) -> bytes | None:
    """The image file in a compressed message, if decoding that alone gives the image."""
    data, form = bytes(bytes_of(message["data"])), message.get("format", "").lower()
    if "compresseddepth" in form:
        inner = data if imaging.suffix_of(data) else data[_DEPTH_HEADER.size :]
        return inner if not form.startswith("32f") and imaging.suffix_of(inner) else None
    return None if _mosaic(form) or _swapped(form) else data


def _mosaic(form: str) -> str | None:
    found = _BAYER.match(form)
    return found[1] if found and not re.search("compressed (bgr|rgb)", form) else None


def _swapped(form: str) -> bool:
    """Whether the publisher says that it gave RGB to an encoder that takes BGR."""
    return "compressed rgb" in form


def compressed_image(message: Message) -> Array:
    if (stored := stored_image(message)) is not None:
        return imaging.decode(stored)
    data, form = bytes(bytes_of(message["data"])), message["format"].lower()
    if "compresseddepth" not in form:
        image, mosaic = imaging.decode(data), _mosaic(form)
        if image.ndim == 2:
            return _converted(image, f"Bayer{_MOSAICS[mosaic]}2RGB") if mosaic else image
        return _converted(image, "BGR2RGB") if _swapped(form) else image
    _, scale, shift = _DEPTH_HEADER.unpack_from(data)
    body = data[_DEPTH_HEADER.size :]
    image = imaging.decode(body) if imaging.suffix_of(body) else _rvl(body)
    if not form.startswith("32f"):
        return image
    # Float depth is stored as its inverse in 16 bits, and zero is "no return".
    with np.errstate(divide="ignore"):
        metres = np.float32(scale) / (image.astype(np.float32) - np.float32(shift))
    return np.where(image == 0, np.float32(np.nan), metres)


def _rvl(data: bytes) -> Array:
    """Wilson's run-length and variable-length coding of 16-bit depth."""
    width, height = struct.unpack_from("<II", data)
    if not 0 < width * height <= MAX_PIXELS:
        raise SampleError("The depth image is damaged.")
    words = np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8)
    nibbles = ((words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32)) & 15).ravel()
    # A number is a run of nibbles, three bits each from the lowest, ended by a clear top bit.
    ends = np.flatnonzero(nibbles < 8)
    starts = np.concatenate([[0], ends[:-1] + 1])
    place = np.arange(ends[-1] + 1) - np.repeat(starts, ends - starts + 1)
    bits = (nibbles[: len(place)] & 7).astype(np.int64) << np.minimum(3 * place, 48)
    numbers = np.add.reduceat(bits, starts)
    filled, is_delta = np.zeros(width * height, bool), np.zeros(len(numbers), bool)
    at = pixel = 0
    while pixel < len(filled):
        zeros, count = numbers[at : at + 2].tolist()
        filled[pixel + zeros : pixel + zeros + count] = True
        is_delta[at + 2 : at + 2 + count] = True
        pixel, at = pixel + zeros + count, at + 2 + count
    deltas, image = numbers[is_delta], np.zeros(len(filled), np.uint16)
    image[filled] = np.cumsum((deltas >> 1) ^ -(deltas & 1))
    return image.reshape(height, width)


def depth_scale(topic: str, message: Message, dtype: Any) -> float | None:
    """Metres in a unit of a depth image: ROS has floats in metres and integers in millimetres."""
    form = str(message.get("encoding") or message.get("format", "")).lower()
    if re.search(r"(?i)(\b|_)(ir|infra\w*|thermal|disparity|confidence)(\b|_)", topic):
        return None
    if dtype.kind == "f":
        return 1.0
    named = "16uc1" in form or "depth" in form or "depth" in topic.lower()
    return 0.001 if dtype == np.uint16 and named else None

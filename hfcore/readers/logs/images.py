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

_MAX_RVL_PIXELS = 2**25
"""A few bytes of RVL can stand for any number of empty pixels. Depth cameras have up to 2**22."""
_COLOUR = re.compile(r"(rgba?|bgra?|mono)(8|16)")
_BAYER = re.compile(r"bayer_(rggb|bggr|gbrg|grbg)(8|16)")
_TYPED = re.compile(r"(8|16|32|64)([usf])c(\d{0,3})")
# OpenCV names a Bayer pattern by the second and third pixels of its second row. ROS names it by its
# top-left corner.
_BAYER_PATTERNS = {"rggb": "BG", "bggr": "RG", "gbrg": "GR", "grbg": "GB"}
_PACKED_YUV = {"yuv422": "UYVY", "uyvy": "UYVY", "yuv422_yuy2": "YUY2", "yuyv": "YUY2"}
_DEPTH_HEADER = struct.Struct("<iff")


def _pixels(message: Message, height: int, width: int, dtype: str, depth: int) -> Array:
    """The pixels as a height × width × depth array, without the padding at the end of each row."""
    data = bytes_of(message["data"])
    kind = np.dtype(dtype).newbyteorder(">" if message.get("is_bigendian") else "<")
    used = width * depth * kind.itemsize
    step = int(message.get("step", 0))
    # Some drivers leave the step at zero or give it in pixels.
    step = step if step >= used else used
    imaging.require_pixels(width, height)
    if min(height, width, depth) < 1 or len(data) < step * (height - 1) + used:
        raise SampleError(f"The image has {len(data):,} bytes, too few for {width}×{height}.")
    strides = (step, depth * kind.itemsize, kind.itemsize)
    return np.ndarray((height, width, depth), kind, data, strides=strides).astype(dtype)


def _convert_colour(image: Array, code: str) -> Array:
    import cv2

    try:
        return np.asarray(cv2.cvtColor(image, getattr(cv2, f"COLOR_{code}")))
    except cv2.error as error:
        raise SampleError("The image's size does not suit its encoding.") from error


def raw_image(message: Message) -> Array:
    encoding = message["encoding"].lower()
    height, width = int(message["height"]), int(message["width"])
    if found := _COLOUR.fullmatch(encoding):
        order = found[1]
        depth = 1 if order == "mono" else len(order)
        image = _pixels(message, height, width, f"u{int(found[2]) // 8}", depth)
    elif found := _TYPED.fullmatch(encoding):
        depth = int(found[3] or 1)
        dtype = found[2].replace("s", "i") + str(int(found[1]) // 8)
        image = _pixels(message, height, width, dtype, depth)
        # Such a type names no colours. By OpenCV's habit, these few are BGR or BGRA all the same.
        if dtype not in ("u1", "u2") or depth not in (3, 4):
            return image[..., 0] if depth == 1 else image
        order = "bgr"
    elif found := _BAYER.fullmatch(encoding):
        mosaic = _pixels(message, height, width, f"u{int(found[2]) // 8}", 1)
        return _convert_colour(mosaic, f"Bayer{_BAYER_PATTERNS[found[1]]}2RGB")
    elif encoding in _PACKED_YUV:
        packed = _pixels(message, height, width, "u1", 2)
        return _convert_colour(packed, f"YUV2RGB_{_PACKED_YUV[encoding]}")
    elif encoding in ("nv12", "nv21"):
        planes = _pixels(message | {"step": _plane_step(message)}, height * 3 // 2, width, "u1", 1)
        return _convert_colour(planes, f"YUV2RGB_{encoding.upper()}")
    elif encoding == "nv24":
        return _from_nv24(message, height, width)
    elif imaging.suffix_of(bytes(bytes_of(message["data"])[:8])):
        return imaging.decode(bytes(bytes_of(message["data"])))
    else:
        raise SampleError(f"Images encoded as {message['encoding'][:30]!r} are not read here.")
    if depth < 3:
        return np.ascontiguousarray(image[..., 0])
    if order.startswith("bgr"):
        return _convert_colour(image, "BGR2RGB")
    return np.ascontiguousarray(image[..., :3])


def has_alpha(message: Message) -> bool:
    """Whether a raw image has a fourth channel, which `raw_image` leaves out."""
    return bool(re.fullmatch(r"(rgba|bgra)(8|16)|(8|16)uc4", message["encoding"].lower()))


def _from_nv24(message: Message, height: int, width: int) -> Array:
    """A plane of Y, then one of U and V pairs for every pixel, whose rows are twice as long."""
    data = bytes_of(message["data"])
    step = int(message.get("step", 0))
    step = step if width <= step and 3 * step * height <= len(data) else width
    luma = _pixels({"data": data, "step": step}, height, width, "u1", 1)
    chroma = _pixels({"data": data[step * height :], "step": 2 * step}, height, width, "u1", 2)
    # OpenCV has no NV24, so each pixel is converted as a pair of equal YUYV pixels.
    pairs = np.dstack([luma, chroma[..., 0], luma, chroma[..., 1]]).reshape(height, 2 * width, 2)
    return np.ascontiguousarray(_convert_colour(pairs, "YUV2RGB_YUY2")[:, ::2])


def _plane_step(message: Message) -> int:
    """Drivers disagree on whether a planar image's step covers its colour plane too."""
    step = int(message.get("step", 0))
    rows = int(message["height"]) * 3 // 2
    return step if step * rows <= len(bytes_of(message["data"])) else 0


def stored_image(message: Message) -> bytes | None:
    """The image file in a compressed message, if decoding that alone gives the image."""
    data = bytes(bytes_of(message["data"]))
    form = message.get("format", "").lower()
    if "compresseddepth" in form:
        inner = data if imaging.suffix_of(data) else data[_DEPTH_HEADER.size :]
        return inner if not form.startswith("32f") and imaging.suffix_of(inner) else None
    return None if _bayer_pattern(form) or _red_blue_swapped(form) else data


def _bayer_pattern(form: str) -> str | None:
    found = _BAYER.match(form)
    return found[1] if found and not re.search("compressed (bgr|rgb)", form) else None


def _red_blue_swapped(form: str) -> bool:
    """Whether the format says that RGB pixels were given to an encoder that expects BGR."""
    return "compressed rgb" in form


def compressed_image(message: Message) -> Array:
    if (stored := stored_image(message)) is not None:
        return imaging.decode(stored)
    data = bytes(bytes_of(message["data"]))
    form = message["format"].lower()
    if "compresseddepth" not in form:
        image = imaging.decode(data)
        mosaic = _bayer_pattern(form)
        if image.ndim == 2:
            return (
                _convert_colour(image, f"Bayer{_BAYER_PATTERNS[mosaic]}2RGB") if mosaic else image
            )
        return _convert_colour(image, "BGR2RGB") if _red_blue_swapped(form) else image
    _, scale, shift = _DEPTH_HEADER.unpack_from(data)
    body = data[_DEPTH_HEADER.size :]
    image = imaging.decode(body) if imaging.suffix_of(body) else _decode_rvl(body)
    if not form.startswith("32f"):
        return image
    # Float depth is stored as its inverse in 16 bits, and zero is "no return".
    with np.errstate(divide="ignore"):
        metres = np.float32(scale) / (image.astype(np.float32) - np.float32(shift))
    return np.where(image == 0, np.float32(np.nan), metres)


def _decode_rvl(data: bytes) -> Array:
    """Decode RVL, Wilson's run-length and variable-length coding of 16-bit depth images."""
    width, height = struct.unpack_from("<II", data)
    imaging.require_pixels(width, height, _MAX_RVL_PIXELS)
    if not width * height:
        raise SampleError("The depth image is damaged.")
    words = np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8)
    nibbles = ((words[:, None] >> np.arange(28, -1, -4, dtype=np.uint32)) & 15).ravel()
    # Each number is a run of nibbles that hold three bits each, least significant first. A nibble
    # whose top bit is clear ends the run.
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
    deltas = numbers[is_delta]
    image = np.zeros(len(filled), np.uint16)
    image[filled] = np.cumsum((deltas >> 1) ^ -(deltas & 1))
    return image.reshape(height, width)


def depth_scale(topic: str, message: Message, dtype: Any) -> float | None:
    """Metres per unit of a depth image. In ROS, floats are metres and integers are millimetres."""
    form = str(message.get("encoding") or message.get("format", "")).lower()
    if re.search(r"(?i)(\b|_)(ir|infra\w*|thermal|disparity|confidence)(\b|_)", topic):
        return None
    if dtype.kind == "f":
        return 1.0
    named = "16uc1" in form or "depth" in form or "depth" in topic.lower()
    return 0.001 if dtype == np.uint16 and named else None

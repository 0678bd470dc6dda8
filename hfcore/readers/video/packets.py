"""The part of a video packet that codes the image, which every container stores alike."""

from __future__ import annotations

from collections.abc import Iterator

_START_CODE = b"\0\0\1"
_IMAGE_START_CODES = {
    "mpeg1video": _START_CODE + b"\x00",
    "mpeg2video": _START_CODE + b"\x00",
    "mpeg4": _START_CODE + b"\xb6",
}
_NAL_LENGTH_SIZE_OFFSETS = {"h264": 4, "hevc": 21}
"""Where an `avcC` or `hvcC` record says how many bytes a NAL unit's length has."""
_AV1_IMAGE_UNITS = (3, 4, 6)
"""The OBU types of a frame header, a tile group and a whole frame."""


def coded_image(packet: bytes, codec: str, extradata: bytes) -> bytes:
    """The packet without the framing and the stream headers that a remux adds or removes."""
    if codec in _NAL_LENGTH_SIZE_OFFSETS:
        units = _nal_units(packet, codec, extradata)
        image = _START_CODE.join(unit.rstrip(b"\0") for unit in units if _is_slice(unit, codec))
    elif codec == "av1":
        image = b"".join(_av1_image_units(packet))
    elif codec in _IMAGE_START_CODES:
        image = packet[max(packet.find(_IMAGE_START_CODES[codec]), 0) :]
    else:
        image = packet
    return image or packet


def _nal_units(packet: bytes, codec: str, extradata: bytes) -> Iterator[bytes]:
    """MP4 and Matroska put a length before each unit, and other containers a start code."""
    offset = _NAL_LENGTH_SIZE_OFFSETS[codec]
    if len(extradata) <= offset or extradata.startswith((_START_CODE, b"\0" + _START_CODE)):
        yield from packet.split(_START_CODE)
        return
    length_size = (extradata[offset] & 3) + 1
    at = 0
    while at < len(packet):
        start = at + length_size
        at = start + int.from_bytes(packet[at:start], "big")
        yield packet[start:at]


def _is_slice(unit: bytes, codec: str) -> bool:
    if not unit.rstrip(b"\0"):
        return False
    return 1 <= unit[0] & 31 <= 5 if codec == "h264" else unit[0] >> 1 & 63 < 32


def _av1_image_units(packet: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(packet):
        header = packet[at]
        has_extension, has_size = header >> 2 & 1, header >> 1 & 1
        at += 1 + has_extension
        size, at = _leb128(packet, at) if has_size else (len(packet), at)
        if header >> 3 & 15 in _AV1_IMAGE_UNITS:
            yield packet[at : at + size]
        at += size


def _leb128(data: bytes, at: int) -> tuple[int, int]:
    """A number of up to eight bytes, and the position after it."""
    value = 0
    for count, byte in enumerate(data[at : at + 8]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, at + count + 1
    return 0, len(data)

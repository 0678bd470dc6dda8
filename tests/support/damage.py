"""Ways to damage the bytes of a `.hframe`, most of them with the checksums made right again."""

import json
import zlib

import numpy as np

from hfcore.storage.hframe_layout import ENTRY, REGION, SLOT, SLOT_OFFSETS

EXTREMES = [0, 1, 2, 3, 7, 9, 64, 1536, 2**16, 2**24, 2**31, 2**32 - 1, 2**40, 2**63, 2**64 - 1]
ODD_JSON = [None, -1, 2**70, 0.5, "", "x", [], [None], [[1]], [-1, 99], {}, {"a": [7]}, True]


def slot_in(data):
    slots = [np.frombuffer(data, SLOT, 1, at) for at in SLOT_OFFSETS]
    return max(slots, key=lambda slot: slot["generation"][0])


def bytes_of(data, region):
    offset, length = int(region["offset"][0]), int(region["length"][0])
    return bytes(data[offset : offset + length])


def entries_in(data):
    slot = slot_in(data)
    return np.frombuffer(data, ENTRY, slot["channel_count"][0], slot["index"]["offset"][0])


def seal(data, entries=()):
    """Make the checksums right again, so that the damage gets past them."""
    slot = slot_in(data)
    regions = [entries[n : n + 1]["blocks"] for n in range(len(entries))]
    for region in (*regions, slot["index"], slot["metadata"], slot["edits"]):
        region["crc"] = zlib.crc32(bytes_of(data, region))
    slot["crc"] = zlib.crc32(slot.tobytes()[:-4])


def spoil(records, rng):
    field = records[(at := rng.randrange(len(records))) : at + 1]
    while field.dtype.names:
        field = field[rng.choice(field.dtype.names)]
    field = field[0] if field.ndim > 1 else field
    at = rng.randrange(min(len(field), 3))
    near = int(field.view(f"u{field.itemsize}")[at]) + rng.choice([-8, -1, 1, 8])
    field.view(f"u{field.itemsize}")[at] = (
        rng.choice([*EXTREMES, *[near] * 5]) % 256**field.itemsize
    )


def spoil_json(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = spoil_json(value[key], rng)
        return value
    return rng.choice(ODD_JSON)


def replace_region(data, name, content):
    offset = len(data)
    data += content
    slot_in(data)[name], slot_in(data)["end"] = (offset, len(content), 0, 0), len(data)
    seal(data)


def flipped_or_cut(data, rng):
    for _ in range(rng.choice([1, 4])):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    if rng.random() < 0.2:
        del data[rng.randrange(len(data)) :]


def numbers(data, rng):
    entries = entries_in(data)
    table = entries["blocks"][rng.randrange(len(entries))]
    blocks = np.frombuffer(data, REGION, table["length"] // REGION.itemsize, table["offset"])
    spoil(rng.choice([slot_in(data), entries, entries, entries, blocks]), rng)
    seal(data, entries)


def descriptions(data, rng):
    index, entries = bytes_of(data, slot_in(data)["index"]), entries_in(data).copy()
    strings, at = index[entries.nbytes :], rng.randrange(len(entries))
    old = json.loads(strings[entries["attributes"][at] :].split(b"\0")[0])
    entries["attributes"][at] = len(strings)
    new = json.dumps(spoil_json(old, rng)).encode()
    replace_region(data, "index", entries.tobytes() + strings + new + b"\0")


def documents(data, rng):
    name = rng.choice(["metadata", "edits", "edits", "edits"])
    document = json.loads(bytes_of(data, slot_in(data)[name]))
    if name == "metadata":
        return replace_region(data, name, json.dumps(spoil_json(document, rng)).encode())
    del document["crc"]
    spoil_json(document["episodes"][""]["entries"] if rng.random() < 0.8 else document, rng)
    body = json.dumps(document).encode()[:-1]
    return replace_region(data, name, b'%s,"crc":"%08x"}' % (body, zlib.crc32(body)))

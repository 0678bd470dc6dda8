"""Small ULog, C3D, EDF and GPX files."""

import struct
import warnings
from datetime import date, time

import c3d
import edfio
import numpy as np


def ulog_message(kind, *parts):
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return struct.pack("<Hc", len(body), kind.encode()) + body


def ulog_parameter(name, value):
    key = f"float {name}"
    return ulog_message("P", bytes([len(key)]), key, struct.pack("<f", value))


def write_ulog(path, topics, definitions=b"", more=b""):
    """`topics` lists the format, the instance, a `struct` code and the rows of each."""
    formats = dict.fromkeys(text for text, *_ in topics)
    data = b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 1_900_000)
    data += b"".join(ulog_message("F", text) for text in formats) + definitions
    for number, (text, instance, code, rows) in enumerate(topics):
        data += ulog_message("A", struct.pack("<BH", instance, number), text.split(":")[0])
        data += b"".join(ulog_message("D", struct.pack(f"<H{code}", number, *r)) for r in rows)
    path.write_bytes(data + more)
    return path


def ulog_gyro(count=50, instance=0):
    rows = [(2_000_000 + 4000 * n, n, instance, 3) for n in range(count)]
    return "sensor_gyro:uint64_t timestamp;float x;float y;float z;", instance, "Qfff", rows


def write_c3d(path, frames=20, rate=100.0, first_frame=1, scale=-1.0, events=()):
    """Marker HEEL is at x = its row, and is not seen in row 3. EMG counts its samples."""
    writer = c3d.Writer(point_rate=rate, analog_rate=2 * rate, point_scale=scale)
    for row in range(frames):
        points = np.array([[row, 2, 3, -(row == 3), 0], [4, 5, 6, 0, 0]], np.float32)
        writer.add_frames([(points, np.array([[2.0 * row, 2 * row + 1], [7, 7], [8, 8]]))])
    writer.set_point_labels(["HEEL", "KneeAngles"])
    writer.set_analog_labels(["EMG", "Fz", "Fz"])
    writer.set_start_frame(first_frame)
    writer.point_group.add_str("ANGLES", "", "KneeAngles", 10, 1)
    if events:
        group = writer.add_group(40, "EVENT", "")
        group.add_array("TIMES", "", np.array([when for when, _ in events], np.float32))
        group.add_str("LABELS", "", "".join(text.ljust(16) for _, text in events), 16, len(events))
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
        writer.write(file)
    return path


def write_edf(path, annotations=None, signals=True, dated=True):
    """Four seconds from 2024-05-01 12:00:00.25, in EDF+ or BDF+ by the suffix."""
    is_bdf = path.suffix == ".bdf"
    file, signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
    made = [signal(np.arange(400.0), 100, label="ECG", physical_dimension="uV")]
    made += [signal(np.arange(40.0), 10, label=f"Acc_{a}", physical_dimension="g") for a in "XYZ"]
    file(
        made if signals else [],
        recording=edfio.Recording(startdate=date(2024, 5, 1) if dated else None),
        starttime=time(12, 0, 0, 250_000),
        annotations=[edfio.EdfAnnotation(*item) for item in annotations or ()],
    ).write(path)
    return path


def gpx_point(second, inner="", tag="trkpt"):
    when = "" if second is None else f"<time>2024-05-01T14:00:{second:02}.5+02:00</time>"
    return f'<{tag} lat="{48 + (second or 0) * 1e-7:.7f}" lon="11.5">{when}{inner}</{tag}>'


def write_gpx(path, *segments, more=""):
    tracks = "".join(f"<trk><trkseg>{''.join(points)}</trkseg></trk>" for points in segments)
    spaces = 'xmlns="http://www.topografix.com/GPX/1/1" xmlns:x="urn:x"'
    path.write_text(f'<?xml version="1.0"?>\n<gpx {spaces}>{more}{tracks}</gpx>', "utf-8")
    return path

"""Point cloud files keep their precision, and what is left out of a folder is named."""

import struct

import cv2
import lzf
import numpy as np
import pytest
from support.reader_findings import said

import hfcore as hf

UTM = np.array(
    [(512_345.678, 5_412_345.678, 1.5, 2**24 + 1)] * 20,
    [("x", "f8"), ("y", "f8"), ("z", "f4"), ("label", "u4")],
)


def write_pcd(path, points, encoding="binary", more=""):
    kinds = [points.dtype[name] for name in points.dtype.names]
    header = (
        f"FIELDS {' '.join(points.dtype.names)}\n"
        f"SIZE {' '.join(str(kind.base.itemsize) for kind in kinds)}\n"
        f"TYPE {' '.join(kind.base.kind.upper() for kind in kinds)}\n"
        f"COUNT {' '.join(str(max(kind.shape, default=1)) for kind in kinds)}\n"
        f"{more}POINTS {len(points)}\nDATA {encoding}\n"
    )
    body = points.tobytes()
    if encoding == "ascii":
        body = "\n".join(" ".join(map(repr, row)) for row in points.tolist()).encode()
    elif encoding == "binary_compressed":
        fields = b"".join(points[name].tobytes() for name in points.dtype.names if name != "_")
        packed = lzf.compress(fields)
        body = struct.pack("<II", len(packed), len(fields)) + packed
    path.write_bytes(header.encode() + body)
    return path


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed", "records", "table"])
def test_wide_fields_are_not_rounded(tmp_path, encoding):
    if encoding in ("records", "table"):
        np.save(path := tmp_path / "a.npy", UTM if encoding == "records" else UTM.tolist())
    else:
        path = write_pcd(tmp_path / "a.pcd", UTM, encoding)
    assert hf.load(path).channels["a"][0][7].tolist() == list(UTM[7].tolist())


def test_padding_is_not_in_compressed_data(tmp_path):
    points = np.ones(20, [("x", "f4"), ("_", "u1", 4), ("y", "f4"), ("z", "f4")])
    points["z"] = 3
    scan = hf.load(write_pcd(tmp_path / "a.pcd", points, "binary_compressed")).channels["a"][0]
    assert (scan.dtype, scan[19].tolist()) == (np.float32, [1, 1, 3])


def test_what_a_point_cloud_cannot_hold_is_named(tmp_path):
    fields = [*((axis, "f4") for axis in "xyz"), ("t", "u8"), ("fpfh", "f4", 33)]
    points = np.ones(5, fields + [(f"f{n}", "u1") for n in range(12)])
    points["t"] = 1_700_000_000_000_000_001
    text = said(hf.load(write_pcd(tmp_path / "a.pcd", points, more="VIEWPOINT 1 2 3 1 0 0 0\n")))
    assert "2 fields: fpfh[1:33], f11" in text and "in t that are rounded to 53" in text
    assert "VIEWPOINT 1 2 3" in text


def test_later_files_are_neither_rounded_nor_padded_with_zeros(tmp_path):
    narrow = [(name, "f4") for name in UTM.dtype.names]
    for n, points in enumerate(
        [np.ones(3, narrow), np.ones(3, narrow[:3]), UTM, np.ones(3, narrow)]
    ):
        write_pcd(tmp_path / f"{n}.pcd", points)
    (channel,) = hf.load(tmp_path).channels.values()
    np.testing.assert_array_equal(channel[1][0], [1, 1, 1, np.nan])
    assert channel[2] is None


def test_files_of_another_type_and_further_pages_are_named(tmp_path):
    for n in range(2):
        cv2.imwritemulti(str(tmp_path / f"{n}.tif"), [np.zeros((16, 16), np.uint8)] * 3)
    write_pcd(tmp_path / "a.pcd", UTM)
    text = said(hf.load(tmp_path))
    assert "0.tif holds 3 images" in text and "without its 1 .pcd file" in text


@pytest.mark.parametrize(("last", "dtype"), [(99_999_999, "f4"), (1_700_000_001, "f8")])
def test_times_within_a_scan_stay_float32_and_a_running_clock_does_not(tmp_path, last, dtype):
    points = np.ones(3, [*((axis, "f4") for axis in "xyz"), ("t", "u4"), ("range", "u4")])
    write_pcd(tmp_path / "0.pcd", points)
    points["t"] = last
    write_pcd(tmp_path / "1.pcd", points)
    frame = hf.load(tmp_path)
    (channel,) = frame.channels.values()
    assert channel[0].dtype == channel[1].dtype == dtype
    assert abs(int(channel[1][0, 3]) - last) <= (4 if dtype == "f4" else 0)
    assert ("in t that are rounded to 24 bits" in said(frame)) == (dtype == "f4")


def test_a_float64_scan_among_float32_ones_is_read_if_rounding_it_is_harmless(tmp_path):
    for n, dtype in enumerate(["f4", "f8", "f4"]):
        np.save(tmp_path / f"{n}.npy", np.full((20, 3), 80.1, dtype))
    (channel,) = hf.load(tmp_path, rate=10).channels.values()
    np.testing.assert_array_equal(channel[1], channel[0], strict=True)

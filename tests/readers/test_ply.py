import struct

import numpy as np
import pytest
from support.reader_findings import said

import hfcore as hf

POINTS = [(1.5, -2.0, 3.25, 255, 0, 7), (4.0, 5.5, -6.0, 1, 2, 3)]
VERTICES = "element vertex 2\n" + "".join(
    f"property {kind} {name}\n"
    for kind, names in (("float", "x y z"), ("uchar", "red green blue"))
    for name in names.split()
)
FACES = "element face 1\nproperty list uchar int vertex_indices\n"


def mesh(format, faces_first=False):
    if format == "ascii":
        parts = ["".join(" ".join(map(str, p)) + "\n" for p in POINTS).encode(), b"3 0 1 1\n"]
    else:
        order = "<" if "little" in format else ">"
        points = b"".join(struct.pack(f"{order}3f3B", *point) for point in POINTS)
        parts = [points, struct.pack(f"{order}B3i", 3, 0, 1, 1)]
    step = -1 if faces_first else 1
    elements = "".join([VERTICES, FACES][::step])
    header = f"ply\nformat {format} 1.0\ncomment made for a test\n{elements}end_header\n"
    return header.encode() + b"".join(parts[::step])


@pytest.mark.parametrize("faces_first", [False, True])
@pytest.mark.parametrize("format", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_a_mesh_opens_as_its_vertices(tmp_path, format, faces_first):
    (path := tmp_path / "room.ply").write_bytes(mesh(format, faces_first))
    frame = hf.load(path)
    cloud = frame.channels["room"]
    assert cloud.kind == "points" and cloud.columns == list("xyzrgb") and cloud.dtype == np.float32
    assert cloud[0].tolist() == list(map(list, POINTS)) and "without face" in said(frame)


def test_a_folder_with_a_windows_file_and_one_cut_short(tmp_path):
    (tmp_path / "0.ply").write_bytes(mesh("ascii").replace(b"\n", b"\r\n"))
    (tmp_path / "1.ply").write_bytes(mesh("binary_big_endian")[:-20])
    (tmp_path / "2.ply").write_bytes(mesh("ascii").replace(b"1.5", b"nan"))
    (cloud,) = hf.load(tmp_path).channels.values()
    assert [None if scan is None else len(scan) for scan in cloud] == [2, None, 1]


def test_doubles_and_other_tools_fields(tmp_path):
    fields = "".join(f"property double {name}\n" for name in ("x", "y", "z", "scalar_Intensity"))
    header = f"ply\nformat ascii 1.0\nelement vertex 1\nproperty list uchar int seen\n{fields}"
    (path := tmp_path / "map.ply").write_text(f"{header}end_header\n2 8 9 5400000.123 2 3 0.5\n")
    cloud = hf.load(path).channels["map"]
    assert cloud.columns[3] == "intensity" and cloud[0].tolist() == [[5400000.123, 2, 3, 0.5]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(b"vertex 2", b"vertex 999999999", "over the limit"), (b"vertex 2", b"vertex 9", "damaged")],
)
def test_a_wrong_count_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "a.ply").write_bytes(mesh("binary_little_endian").replace(old, new))
    with pytest.raises(hf.HyperframeError, match=cause):
        hf.load(path)


def test_a_single_file_that_is_cut_short_is_refused_on_its_own(tmp_path):
    (path := tmp_path / "a.ply").write_bytes(mesh("binary_little_endian")[:-20])
    with pytest.raises(hf.HyperframeError, match=r"a\.ply: it cannot be decoded"):
        hf.load(path)

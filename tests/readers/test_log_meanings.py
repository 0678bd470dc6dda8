"""Fields that change what a message's values mean, and values that must not be rounded."""

import json

import cv2
import numpy as np
import pytest
from support.log_files import MS, START, Sent, header, write_mcap, write_raw_mcap
from support.reader_findings import said
from support.video_files import packets

import hfcore as hf
from hfcore.sync.overlay import project

K = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
POINT = np.array([1, 0.5, 5])
DATATYPES = {"u1": 2, "u4": 6, "f4": 7, "f8": 8, "u8": 10}


def sent(topic, kind, *fields, frame="f"):
    return [
        Sent(
            topic, kind, START + n * 100 * MS, {"header": header(START + n * 100 * MS, frame)} | own
        )
        for n, own in enumerate(fields)
    ]


def load(tmp_path, *topics):
    return hf.load(write_mcap(tmp_path / "a.mcap", [one for topic in topics for one in topic]))


def image(pixels, encoding):
    size = {"height": len(pixels), "width": pixels.shape[1], "step": pixels[0].nbytes}
    return size | {"encoding": encoding, "data": pixels.tobytes()}


def cloud(*point):
    """One point, from (name, type, value) triples."""
    points = np.array([tuple(v for *_, v in point)], [(n, t, np.shape(v)) for n, t, v in point])
    fields = [
        {
            "name": n,
            "offset": points.dtype.fields[n][1],
            "datatype": DATATYPES[t],
            "count": np.size(v),
        }
        for n, t, v in point
    ]
    size = {"height": 1, "width": 1, "point_step": points.itemsize}
    return size | {"fields": fields, "data": points.tobytes()}


def xyz(values, kind="f4"):
    return [(axis, kind, value) for axis, value in zip("xyz", values, strict=True)]


@pytest.mark.parametrize(
    ("kind", "encoding"), [("f4", "32FC2"), ("i2", "16SC2"), ("f4", "32FC3"), ("u1", "8UC12")]
)
def test_images_without_colours_keep_every_channel_in_order(tmp_path, kind, encoding):
    pixels = np.tile(np.arange(int(encoding.partition("C")[2]), dtype=kind), (5, 6, 1))
    camera = load(tmp_path, sent("/flow", "sensor_msgs/Image", image(pixels, encoding))).channels[
        "/flow"
    ]
    assert np.array_equal(camera[0], pixels) and "depth_scale" not in camera.metadata


def test_nv24_has_a_colour_for_each_pixel(tmp_path):
    luma, chroma = [121, 81, 0], [81, 177, 90, 240, 0, 0]  # Orange, red and padding.
    fields = {"height": 1, "width": 2, "step": 3, "encoding": "nv24", "data": bytes(luma + chroma)}
    pixels = load(tmp_path, sent("/cam", "sensor_msgs/Image", fields)).channels["/cam"][0]
    assert np.allclose(pixels, [[[200, 100, 30], [255, 0, 0]]], atol=3)


def test_images_that_lose_something_say_so(tmp_path):
    frame = load(
        tmp_path,
        sent("/alpha", "sensor_msgs/Image", image(np.zeros((2, 2, 4), "u1"), "rgba8")),
        sent("/odd", "sensor_msgs/CompressedImage", {"format": "qoi", "data": b"qoif"}),
    )
    assert "/alpha is read without 1 field: alpha" in said(frame)
    assert "/odd has images in the format 'qoi' that cannot be decoded" in said(frame)


def test_a_video_frame_is_known_by_its_packet(tmp_path):
    data = list(packets(range(6), "libx264"))
    fields = [{"data": packet, "format": "h264"} for packet in data]
    video = load(tmp_path, sent("/video", "foxglove_msgs/CompressedVideo", *fields)).channels[
        "/video"
    ]
    assert [video[2:].samples.content(n) for n in range(4)] == data[2:]


def test_each_part_of_an_imu_may_be_absent(tmp_path):
    absent = [-1, *[0] * 8]
    fields = [
        {"orientation_covariance": absent, "linear_acceleration": {"z": 9.8}}
        | ({"angular_velocity_covariance": absent} if n % 2 == 0 else {})
        for n in range(4)
    ]
    imu = load(tmp_path, sent("/imu", "sensor_msgs/Imu", *fields)).channels["/imu"]
    assert list(imu.groups) == ["gyro", "accel"] and np.isnan(imu.to_numpy()[:, 6:]).all()
    assert np.isnan(imu.select("gyro").to_numpy()[:, 0]).tolist() == [True, False] * 2
    assert imu.select("accel")[0].tolist() == [0, 0, 9.8]


def test_positions_without_a_fix_and_ranges_out_of_range_are_nan(tmp_path):
    fixes = [{"latitude": 48, "status": {"status": status}} for status in (-2, -1, 0, 2)]
    ranges = [{"min_range": 1, "max_range": 4, "range": r} for r in (0, 2, 5, np.inf)]
    frame = load(
        tmp_path,
        sent("/fix", "sensor_msgs/NavSatFix", *fixes),
        sent("/sonar", "sensor_msgs/Range", *ranges),
    )
    latitudes = frame.channels["/fix"].select("latitude").to_numpy()
    assert np.array_equal(latitudes, [np.nan, np.nan, 48, 48], equal_nan=True)
    distances = frame.channels["/sonar"].select("range").to_numpy()
    assert np.array_equal(distances, [np.nan, 2, np.nan, np.inf], equal_nan=True)
    assert "where it has no fix" in said(frame)


def test_large_integers_are_exact_with_their_remainder(tmp_path):
    numbers = [START + 1, 2**64 - 1, 5]
    texts = [json.dumps({"data": number}).encode() for number in numbers]
    for frame in (
        load(tmp_path, sent("/id", "std_msgs/UInt64", *({"data": n} for n in numbers))),
        hf.load(write_raw_mcap(tmp_path / "b.mcap", "json", {"/id": ("Own", b"", texts)})),
    ):
        assert [int(value) + int(rest) for value, rest in frame.channels["/id"]] == numbers
        assert "Add data.remainder" in said(frame)


def test_fields_that_are_no_column_are_named_and_rare_ones_are_found(tmp_path):
    messages = [{"x": n, "mode": "auto", "spectrum": [0] * 300} for n in range(300)]
    messages[150]["rare"] = 1
    texts = [json.dumps(message).encode() for message in messages]
    frame = hf.load(write_raw_mcap(tmp_path / "a.mcap", "json", {"/t": ("Own", b"", texts)}))
    assert frame.channels["/t"].columns == ["x", "rare"]
    assert "/t is read without 2 fields: mode, spectrum." in said(frame)


def test_points_keep_their_precision_and_every_element(tmp_path):
    far = [691000.01, 5334000.05, 2.0]
    first = cloud(*xyz(far, "f8"), ("t", "u4", 99_999_999), ("normal", "f4", [1, 2, 3]))
    wide = cloud(*xyz(POINT), ("bins", "u1", list(range(15))), ("id", "u8", 1))
    frame = load(
        tmp_path,
        sent("/map", "sensor_msgs/PointCloud2", first, cloud(*xyz(far, "f8"))),
        sent("/wide", "sensor_msgs/PointCloud2", wide),
    )
    points = frame.channels["/map"]
    assert points.columns[3:] == ["t", "normal", "normal.1", "normal.2"]
    assert points[0].tolist() == [[*far, 99_999_999, 1, 2, 3]] and np.isnan(points[1][0, 3:]).all()
    assert frame.channels["/wide"].dtype == np.float32
    assert "/wide is read without 3 fields: bins.13, bins.14, id." in said(frame)


def camera(name, size=(640, 480), frame="f", turn=0.0, shift=0.0, **fields):
    """A raw and a rectified image, and their calibration."""
    rotation = cv2.Rodrigues(np.array([0, turn, 0]))[0]
    matrices = {"k": K.ravel(), "r": rotation.ravel(), "p": np.c_[K, [-500 * shift, 0, 0]].ravel()}
    info = {"width": 640, "height": 480} | matrices | fields
    blank = image(np.zeros(size[::-1], "u1"), "mono8")
    return [
        *sent(f"/{name}/camera_info", "sensor_msgs/CameraInfo", info, frame=frame),
        *sent(f"/{name}/image_raw", "sensor_msgs/Image", blank, frame=frame),
        *sent(f"/{name}/image_rect", "sensor_msgs/Image", blank, frame=frame),
    ]


def seen_at(tmp_path, topic, *topics, point=None):
    lidar = sent("/lidar", "sensor_msgs/PointCloud2", cloud(*(point or xyz(POINT))))
    frame = load(tmp_path, lidar, *topics)
    size = frame.channels[topic].shape[2:0:-1]
    return project(frame, topic, 0, "/lidar", 0, size).pixels[0] - 0.5


def pixel(point):
    return pytest.approx((K @ point / point[2])[:2], abs=0.01)


def turned(angle, point):
    return cv2.Rodrigues(np.array([0, angle, 0]))[0] @ point


def link(child, *translation):
    move = {"translation": dict(zip("xyz", translation, strict=True)), "rotation": {"w": 1}}
    fields = {
        "transforms": [{"header": header(0, "f"), "child_frame_id": child, "transform": move}]
    }
    return [Sent("/tf_static", "tf2_msgs/TFMessage", START, fields)]


def test_a_stereo_pair_is_turned_by_its_rectification_and_apart_by_its_baseline(tmp_path):
    pair = camera("left", turn=0.03), camera("right", turn=-0.02, shift=0.2)
    in_right = turned(0.03, POINT) - [0.2, 0, 0]
    assert seen_at(tmp_path, "/left/image_raw", *pair) == pixel(POINT)
    assert seen_at(tmp_path, "/left/image_rect", *pair) == pixel(turned(0.03, POINT))
    assert seen_at(tmp_path, "/right/image_rect", *pair) == pixel(in_right)
    assert seen_at(tmp_path, "/right/image_raw", *pair) == pixel(turned(0.02, in_right))


def test_a_baseline_that_the_frames_have_already_counts_once(tmp_path):
    topics = camera("left"), camera("right", frame="own", shift=0.2), link("own", 0.2, 0, 0)
    assert seen_at(tmp_path, "/right/image_rect", *topics) == pixel(POINT - [0.2, 0, 0])


def test_an_overlay_of_points_in_map_coordinates_is_not_rounded(tmp_path):
    origin = np.array([691000.3, 5334000.2, 0])
    topics = camera("cam", frame="own"), link("own", *origin)
    assert seen_at(tmp_path, "/cam/image_raw", *topics, point=xyz(origin + POINT, "f8")) == pixel(
        POINT
    )


@pytest.mark.parametrize("topic", ["/cam/image_raw", "/cam/image_rect"])
def test_a_region_is_cropped_before_it_is_binned(tmp_path, topic):
    roi = {"x_offset": 200, "y_offset": 100, "width": 320, "height": 240}
    assert seen_at(tmp_path, topic, camera("cam", (320, 240), roi=roi)) == pytest.approx([220, 190])
    binned = camera("cam", (160, 60), roi=roi, binning_x=2, binning_y=4)
    assert seen_at(tmp_path, topic, binned) == pytest.approx([109.75, 47.125])
    assert seen_at(tmp_path, topic, camera("cam", roi=roi)) == pixel(POINT)


def test_a_region_that_is_rectified_moves(tmp_path):
    roi = {"x_offset": 200, "y_offset": 100, "width": 320, "height": 240, "do_rectify": True}
    # The projection's principal point is 10 pixels further right, and so is the whole region.
    moved = np.c_[K + np.outer([10, 0, 0], [0, 0, 1]), np.zeros(3)].ravel()
    topics = camera("cam", (320, 240), roi=roi, d=[1e-9], p=moved)
    assert seen_at(tmp_path, "/cam/image_rect", topics) == pytest.approx([220, 190])


def test_a_calibration_that_cannot_be_used_as_it_is_gives_a_warning(tmp_path):
    zoomed = sent("/zoom/camera_info", "sensor_msgs/CameraInfo", {"k": 2 * K.ravel()})
    frame = load(
        tmp_path,
        camera("odd", distortion_model="mei"),
        camera("cut", (640, 360)),
        camera("zoom"),
        zoomed,
    )
    assert "/odd/image_raw has no intrinsics, because the distortion model 'mei'" in said(frame)
    assert "/cut/image_raw is 640×360 and its calibration is for 640×480" in said(frame)
    assert "/zoom/camera_info, which changes later" in said(frame)


@pytest.mark.parametrize(("name", "dtype"), [("t", "f4"), ("index", "f4"), ("label", "f8")])
def test_only_integers_that_may_grow_make_points_float64(tmp_path, name, dtype):
    fields = cloud(*xyz([1, 2, 3]), (name, "u4", 500))
    sent = Sent("/lidar", "sensor_msgs/PointCloud2", START, fields)
    scan = hf.load(write_mcap(tmp_path / "a.mcap", [sent])).channels["/lidar"][0]
    assert (scan.dtype, scan.tolist()) == (dtype, [[1, 2, 3, 500]])

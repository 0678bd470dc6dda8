"""Small generated recordings in the folder layouts of KITTI raw, EuRoC and TUM RGB-D."""

from pathlib import Path

import cv2
import numpy as np

WIDTH, HEIGHT = 320, 192
KITTI_START_NS = 1317046450_900000000
"""The first scan. Images come 10 ms after their scan and OXTS rows 25 ms, all at 10 Hz."""
KITTI_LAGS_NS = {"velodyne_points": 0, "image_02": 10_000_000, "oxts": 25_000_000}
EUROC_START_NS = 1403715273262142976
_FOCAL = 200.0


def object_box(frame):
    """Where the moving object is in an image: x, y, width, height."""
    return 30 + 6 * frame % 220, 80 + frame % 50, 56, 40


def _texture(seed, width, height, cell):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // cell, width // cell, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)


def image(frame):
    """RGB: a bright textured object on a dull, still background."""
    out = _texture(1, WIDTH, HEIGHT, 16) // 4 + 50
    x, y, w, h = object_box(frame)
    out[y : y + h, x : x + w] = _texture(2, w, h, 4)
    return out


def scan(frame):
    """x ahead, y left, z up and reflectance: the ground and a wall. Each is a point longer."""
    rng, count = np.random.default_rng(frame), 1000
    ground = rng.uniform((3, -8, -1.7, 0), (20, 8, -1.7, 0.4), (count + frame, 4))
    wall = rng.uniform((20, -8, -1.7, 0.5), (20, 8, 3, 1), (count, 4))
    return np.concatenate([ground, wall]).astype("<f4")


def _png(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", rgb[..., ::-1] if rgb.ndim == 3 else rgb)[1])


def write_kitti(folder, frames=12):
    """A drive with `image_02`, `velodyne_points`, `oxts` and calibration. Returns its folder."""
    day = Path(folder) / "2011_09_26"
    drive = day / "2011_09_26_drive_0001_sync"
    for name, lag in KITTI_LAGS_NS.items():
        (drive / name / "data").mkdir(parents=True)
        timestamps = (KITTI_START_NS + lag + np.arange(frames) * 10**8).astype("M8[ns]")
        lines = [f"{timestamp}\n".replace("T", " ") for timestamp in timestamps]
        (drive / name / "timestamps.txt").write_text("".join(lines))
    for n in range(frames):
        _png(drive / f"image_02/data/{n:010}.png", image(n))
        scan(n).tofile(drive / f"velodyne_points/data/{n:010}.bin")
        row = np.zeros(30)
        row[:6] = 49 + n * 1e-5, 8.4, 112, 0, 0, 0.01 * n
        row[[8, 11, 13, 19]] = 5 + 0.1 * n, 1, 9.81, 0.1
        (drive / f"oxts/data/{n:010}.txt").write_text(" ".join(map(str, row)) + "\n")
    identity = "1 0 0 0 1 0 0 0 1"
    (day / "calib_cam_to_cam.txt").write_text(
        f"calib_time: 09-Jan-2012 13:57:47\nR_rect_00: {identity}\nS_02: 400 240\n"
        f"S_rect_02: {WIDTH} {HEIGHT}\n"
        f"P_rect_02: {_FOCAL} 0 {WIDTH / 2} 0 0 {_FOCAL} {HEIGHT / 2} 0 0 0 1 0\n"
    )
    (day / "calib_velo_to_cam.txt").write_text("R: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0\n")
    (day / "calib_imu_to_velo.txt").write_text(f"R: {identity}\nT: -0.8 0.3 -0.8\n")
    return drive


def write_euroc(folder, frames=4):
    """`cam0` at 20 Hz from half a second in, and one second of `imu0` at 200 Hz."""
    root = Path(folder) / "mav0"
    timestamps = [EUROC_START_NS + 500_000_000 + n * 50_000_000 for n in range(frames)]
    for n, timestamp in enumerate(timestamps):
        _png(root / f"cam0/data/{timestamp}.png", image(n)[..., 0])
    rows = "".join(f"{timestamp},{timestamp}.png\r\n" for timestamp in timestamps)
    (root / "cam0/data.csv").write_text("#timestamp [ns],filename\r\n" + rows, newline="")
    (root / "cam0/sensor.yaml").write_text(
        f"%YAML:1.0\nT_BS:\n  data: {np.eye(4).ravel().tolist()}\n"
        f"resolution: [{WIDTH}, {HEIGHT}]\nintrinsics: [200, 201, 160, 96]\n"
        "distortion_model: radial-tangential\ndistortion_coefficients: [-0.28, 0.07, 0, 0]\n"
    )
    titles = [f"w_RS_S_{a} [rad s^-1]" for a in "xyz"] + [f"a_RS_S_{a} [m s^-2]" for a in "xyz"]
    lines = [f"{EUROC_START_NS + n * 5_000_000},{n},0,0,0,0,9.81" for n in range(200)]
    (root / "imu0").mkdir()
    (root / "imu0/data.csv").write_text("\n".join([",".join(["#timestamp [ns]", *titles]), *lines]))
    return Path(folder)


def write_tum(folder, frames=4):
    """`rgb` and 16-bit `depth` at 10 Hz, and `groundtruth` at 100 Hz, from 1305031102 s."""
    folder = Path(folder)
    for name, digits in (("rgb", "75304"), ("depth", "60407")):
        timestamps = [f"1305031102.{n + 1}{digits}" for n in range(frames)]
        for n, timestamp in enumerate(timestamps):
            depth = np.full((HEIGHT, WIDTH), 5000 + n, np.uint16)
            _png(folder / name / f"{timestamp}.png", image(n) if name == "rgb" else depth)
        rows = "".join(f"{timestamp} {name}/{timestamp}.png\n" for timestamp in timestamps)
        (folder / f"{name}.txt").write_text(f"# {name} images\n# timestamp filename\n{rows}")
    poses = "".join(f"1305031102.{n:02}00 {n} 0 1 0 0 0 1\n" for n in range(100))
    (folder / "groundtruth.txt").write_text("# timestamp tx ty tz qx qy qz qw\n" + poses)
    return folder

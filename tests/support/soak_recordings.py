"""Small recordings that between them have a use for every panel and tool."""

import h5py
import numpy as np

import hfcore as hf
from support.curved_drive import curved_drive, in_scan
from support.driver import small_rig
from support.drives import write_kitti
from support.gyros import gyros
from support.log_files import MS, START, Sent, by_time, header, imu, transform, write_mcap
from support.moving_squares import find_squares, saved_clip


def write_log(path):
    sent = imu(200)
    for n in range(20):
        at = START + n * 100 * MS
        pose = {"position": {"x": n / 2, "y": n * n / 40}, "orientation": {"w": 1.0}}
        image = {"height": 24, "width": 32, "step": 32, "encoding": "mono8"}
        image |= {"header": header(at, "camera"), "data": np.full(24 * 32, 10 * n, np.uint8)}
        scan = {"header": header(at, "imu"), "angle_increment": 0.1, "range_max": 20.0}
        scan["ranges"] = np.linspace(2, 5 + n, 30, dtype=np.float32)
        line = {"level": 10 * (n % 5 + 1), "name": "nav", "msg": f"<b>step {n}"}
        moved = {"transforms": [transform(at, "odom", "imu", n / 2)]}
        sent += [
            Sent("/odom", "nav_msgs/Odometry", at, {"header": header(at), "pose": {"pose": pose}}),
            Sent("/camera/image", "sensor_msgs/Image", at, image),
            Sent("/scan", "sensor_msgs/LaserScan", at, scan),
            Sent("/rosout", "rcl_interfaces/Log", at, line),
            Sent("/tf", "tf2_msgs/TFMessage", at, moved),
        ]
    return write_mcap(path, by_time(sent))


def write_recordings(folder):
    rig = small_rig()
    hf.save(rig, folder / "rig.hframe")
    with hf.edit(folder / "rig.hframe") as editor:
        editor.add_tier("phase")
        editor.add_label("+0.5s", "+3s", "reach", tier="phase")
        editor.derive("speed", "magnitude", "imu")
        editor.save()
    with h5py.File(folder / "demos.hdf5", "w") as file:
        for n in range(3):
            file[f"data/demo_{n}/actions"] = np.sin(np.arange(20.0 + n))[:, None] * [1, 2]
            file[f"data/demo_{n}/obs/camera"] = np.full((20 + n, 32, 32, 3), 40 * n, np.uint8)
    hf.save(curved_drive(), folder / "drive.hframe")
    with hf.edit(folder / "drive.hframe") as editor:
        editor.set_cuboid(editor.add_track("lidar", "car"), 0, in_scan(0))
        editor.save()
    with hf.edit(saved_clip(folder)) as editor:
        editor.detect("camera", find_squares)
        editor.set_attribute(1, "door", "open", sample=7)
        editor.save()
    times = np.arange(300) / 100
    table = np.column_stack([times, np.sin(9 * times), times**2])
    np.savetxt(folder / "lone.csv", table, delimiter=",", header="time,a,b", comments="")
    hf.save(gyros(wrist=0.12), folder / "gyros.zarr")
    own = ("rig.hframe", "demos.hdf5", "drive.hframe", "clip.hframe", "gyros.zarr", "lone.csv")
    return [*(folder / n for n in own), write_kitti(folder / "day"), write_log(folder / "a.mcap")]

"""The files that the examples in the docs open. Each is made from its name in an example."""

import shutil

import numpy as np

import hfcore as hf
from support import labelled_datasets as labelled
from support.drives import image, write_kitti
from support.log_files import MS, START, Sent, header, imu, write_bag, write_mcap
from support.recordings import core
from support.robot_demos import write_demos


def _run(path):
    times = np.arange(50) / 10
    frame = hf.Hyperframe({"camera": hf.Channel(np.stack(list(map(image, range(50)))), times)})
    hf.save(frame, path)
    with hf.edit(path) as editor:
        editor.set_box(editor.add_track("camera", "car"), 0, (30, 80, 56, 40))
        editor.save()


def _drive(path):
    """A car stands where the page on cuboids looks for one."""
    drive = write_kitti(path.parent / "day")
    car = np.array([17, -2.3, -1, 4, 1.7, 1.5, 0, 0, 0])
    for scan in drive.glob("velodyne_points/data/*.bin"):
        scan.write_bytes(scan.read_bytes() + labelled.scan(car).tobytes())
    drive.rename(path)
    for calibration in drive.parent.glob("calib_*"):
        shutil.copy(calibration, path.parent)


def _nuscenes(path):
    labelled.nuscenes(path, scenes=1)
    labelled.change_table(path, "scene", lambda scenes: scenes[0].update(name="scene-0061"))


def _odometry(path):
    times = [START + n * 20 * MS for n in range(20)]
    write_mcap(path, [Sent("/odom", "nav_msgs/Odometry", t, {"header": header(t)}) for t in times])


_CVAT = """<annotations><version>1.1</version><track id="0" label="car">
<box frame="0" outside="0" occluded="0" keyframe="1" xtl="10" ytl="10" xbr="40" ybr="30"/>
</track></annotations>"""

WRITERS = {
    "run.hframe": _run,
    "run.h5": lambda path: hf.save(core(), path),
    "demos.hdf5": write_demos,
    "drive.mcap": _odometry,
    "husky.bag": lambda path: write_bag(path, imu(200, "/imu/data")),
    "gt.xml": lambda path: path.write_text(_CVAT),
    "nuscenes": _nuscenes,
    "2011_09_26_drive_0005_sync": _drive,
    "2011_09_26_drive_0048_sync": _drive,
    "label_02/0000.txt": lambda path: labelled.write(
        path, labelled.tracking_lines(labelled.sequence())
    ),
}

"""Small KITTI, nuScenes and SUSTechPOINTS datasets of one known scene.

They are written by each format's own rules, without hfcore's code for that format.
"""

import json

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

FIELDS = ("x", "y", "z", "length", "width", "height", "yaw", "roll", "pitch")
SIZE = (96, 48)
POINTS_PER_OBJECT = 20
LENS = np.array([[60.0, 0, 48], [0, 60, 24], [0, 0, 1]])
_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])


def car(n):
    return np.array([12 + 0.5 * n, 2 - 0.2 * n, -0.9, 4.2, 1.8, 1.5, 0.3 + 0.1 * n, 0, 0])


def walker(n):
    return np.array([9, -3 + 0.1 * n, -0.8, 0.8, 0.6, 1.7, -3.1 - 0.02 * n, 0, 0])


def tilted(cuboid):
    return np.array([*cuboid[:7], 0.2, -0.1])


def matrix(rotation, translation):
    found = np.eye(4)
    found[:3, :3], found[:3, 3] = rotation, translation
    return found


def pose_of(cuboid):
    return matrix(Rotation.from_euler("ZYX", cuboid[[6, 8, 7]]).as_matrix(), cuboid[:3])


def camera_from_lidar(variant=0):
    lean = Rotation.from_rotvec([0.012, 0.1 * variant, -0.008]).as_matrix()
    return matrix(lean @ _AXES, [0.05, -0.08, -0.3 - 0.1 * variant])


def scan(*cuboids, width=4):
    """Points within each cuboid, and some on the ground."""
    random = np.random.default_rng(0)
    parts = [np.column_stack([random.uniform(-20, 20, (30, 2)), np.full(30, -3)])]
    for cuboid in cuboids:
        local, pose = random.uniform(-0.45, 0.45, (POINTS_PER_OBJECT, 3)), pose_of(cuboid)
        parts.append(local * cuboid[3:6] @ pose[:3, :3].T + pose[:3, 3])
    points = np.vstack(parts)
    return np.column_stack([points, np.full((len(points), width - 3), 0.5)]).astype("<f4")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list | dict):
        content = json.dumps(content, indent=1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def image(path, n, size=SIZE):
    write(path, cv2.imencode(path.suffix, np.full((*size[::-1], 3), 10 * n, np.uint8))[1].tobytes())


def shown(frame, lidar=None):
    """For each scan, each class's cuboid."""
    name = next(n for n, c in frame.channels.items() if c.kind == "cuboids")
    return [
        {str(r["label"]): np.array([r[field] for field in FIELDS]) for r in records}
        for records in frame.channels[f"{lidar}/cuboids" if lidar else name]
    ]


def assert_cuboids(found, wanted, within=2e-3):
    assert [sorted(row) for row in found] == [sorted(row) for row in wanted]
    for have, want in zip(found, wanted, strict=True):
        for label in want:
            error = have[label] - want[label]
            error[6:] = (error[6:] + np.pi) % (2 * np.pi) - np.pi
            assert np.abs(error).max() <= within, (label, error)


def errors(frame):
    return [found.message for found in frame.context.findings if found.severity == "error"]


def kitti_calibration(variant=0, keys=("R0_rect:", "Tr_velo_to_cam:", "Tr_imu_to_velo:")):
    rectification = Rotation.from_rotvec([0.004, -0.007, 0.01]).as_matrix()
    to_camera = rectification.T @ camera_from_lidar(variant)[:3]
    rows = {f"P{n}:": LENS @ matrix(np.eye(3), [0.06 * (n == 2), 0, 0])[:3] for n in range(4)}
    imu = matrix(np.eye(3), [-0.8, 0.3, -0.8])[:3]
    rows |= dict(zip(keys, (rectification, to_camera, imu), strict=True))
    return "".join(f"{key} {' '.join(map(str, m.ravel()))}\n" for key, m in rows.items())


def kitti_line(label, cuboid, variant=0, box="10 12 30 28", flags="0.00 0"):
    x, y, z, length, width, height, yaw = cuboid[:7]
    bottom = camera_from_lidar(variant) @ (x, y, z - height / 2, 1)
    heading = camera_from_lidar(variant) @ (np.cos(yaw), np.sin(yaw), 0, 0)
    values = (height, width, length, *bottom[:3], np.arctan2(-heading[2], heading[0]))
    return f"{label} {flags} 0.5 {box} {' '.join(f'{value:.5f}' for value in values)}\n"


DONT_CARE = "DontCare -1 -1 -10 70 5 80 15 -1 -1 -1 -1000 -1000 -1000 -10\n"
OBJECTS = [{"Car": car(0), "Pedestrian": walker(0)}, {}, {"Car": car(2)}, {"Car": car(3)}]


def kitti_object(root):
    """Four frames with two calibrations and two image sizes. The second frame is empty."""
    for n, objects in enumerate(OBJECTS):
        split, name, variant = root / "training", f"{n:06}", n // 2
        write(split / f"velodyne/{name}.bin", scan(*objects.values()).tobytes())
        image(split / f"image_2/{name}.png", n, (SIZE[0] - 4 * variant, SIZE[1]))
        write(split / f"calib/{name}.txt", kitti_calibration(variant))
        lines = [kitti_line("Car", car(n), variant, flags="0.25 2")] if objects else []
        if "Pedestrian" in objects:
            lines += [kitti_line("Pedestrian", walker(n), box="62 22 72 36"), DONT_CARE]
        write(split / f"label_2/{name}.txt", "".join(lines))
    return root


def sequence(frames=6):
    """The pedestrian is away on frames 2 and 3."""
    walkers = ({} if n in (2, 3) else {"Pedestrian": walker(n)} for n in range(frames))
    return [{"Car": car(n)} | other for n, other in enumerate(walkers)]


def tracking_lines(objects):
    return "".join(
        f"{n} {int(label != 'Car')} " + kitti_line(label, cuboid, flags=f"0 {int(n == 1)}")
        for n, row in enumerate(objects)
        for label, cuboid in row.items()
    )


def kitti_tracking(root, digits="02", keys=("R_rect", "Tr_velo_cam", "Tr_imu_velo")):
    """Sequence 0000 has six frames, and 0001 has two."""
    split = root / "training"
    for name, objects in (("0000", sequence()), ("0001", sequence(2))):
        for n, row in enumerate(objects):
            write(split / f"velodyne/{name}/{n:06}.bin", scan(*row.values()).tobytes())
            image(split / f"image_{digits}/{name}/{n:06}.png", n)
        write(split / f"calib/{name}.txt", kitti_calibration(keys=keys))
        write(split / f"label_{digits}/{name}.txt", f"0 -1 {DONT_CARE}{tracking_lines(objects)}")
        oxts = (f"{49 + n * 1e-5} 8.4 112 0 0 {0.05 * n}{' 0' * 24}\n" for n in range(len(objects)))
        write(split / f"oxts/{name}.txt", "".join(oxts))
    return root


def tracklets(cuboids, first=0, cvat=False, truncation=()):
    """One car's tracklet, as KITTI writes it or as CVAT does."""
    length, width, height = cuboids[0][3:6]
    size = (width, length, height) if cvat else (height, width, length)
    last = ("amt_border_l", "amt_occlusion_kf") if cvat else ("amt_occlusion_kf", "amt_border_l")
    poses = ""
    for n, cuboid in enumerate(cuboids):
        angles = Rotation.from_matrix(pose_of(cuboid)[:3, :3]).as_euler("XYZ")
        values = (*cuboid[:2], cuboid[2] - (0 if cvat else height / 2), *angles)
        tags = dict(zip(("tx", "ty", "tz", "rx", "ry", "rz"), values, strict=True))
        tags |= {"occlusion": int(n == 1), "truncation": 2 * (n in truncation)}
        tags |= dict.fromkeys(last, -1)
        poses += f"<item>{''.join(f'<{k}>{v}</{k}>' for k, v in tags.items())}</item>\n"
    sizes = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip("hwl", size, strict=True))
    return (
        '<?xml version="1.0" encoding="UTF-8" standalone="yes" ?>\n'
        "<!DOCTYPE boost_serialization>\n<boost_serialization><tracklets><count>1</count>\n"
        f"<item><objectType>Car</objectType>{sizes}<first_frame>{first}</first_frame>\n"
        f"<poses><count>{len(cuboids)}</count>\n{poses}</poses></item>\n"
        "</tracklets></boost_serialization>\n"
    )


START_US = 1_532_402_927_000_000
EGO_FROM_LIDAR = matrix(Rotation.from_rotvec([0.01, 0.02, -1.5]).as_matrix(), [0.9, 0, 1.8])


def world_from_ego(time_us):
    seconds = (time_us - START_US) / 1e6
    turn = Rotation.from_euler("ZY", [1 + 0.3 * seconds, 0.02]).as_matrix()
    return matrix(turn, [400 + 5 * seconds, 1100 + seconds**2, 0])


def _pose_fields(pose):
    x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat()
    return {"translation": pose[:3, 3].tolist(), "rotation": [w, x, y, z]}


def nuscenes_objects(n):
    """On every second of the seven scans. The pedestrian is away on scan 2."""
    return {"vehicle.car": tilted(car(n))} | ({} if n == 2 else {"human": walker(n)})


def nuscenes(root, version="v1.0-mini", scenes=2):
    mounts = {"LIDAR_TOP": np.eye(4), "CAM_FRONT": np.linalg.inv(camera_from_lidar())}
    tables = {name: [] for name in ("scene", "sample", "sample_data", "ego_pose", "instance")}
    tables |= {
        "sample_annotation": [],
        "sensor": [{"token": name, "channel": name} for name in mounts],
        "calibrated_sensor": [
            {"token": name, "sensor_token": name, "camera_intrinsic": LENS.tolist()}
            | _pose_fields(EGO_FROM_LIDAR @ mount)
            for name, mount in mounts.items()
        ],
        "category": [{"token": name, "name": name} for name in ("vehicle.car", "human")],
        "attribute": [{"token": "a", "name": "vehicle.moving"}],
        "visibility": [{"token": "1", "level": "v0-40"}, {"token": "4", "level": "v80-100"}],
    }
    for scene in (f"scene-{number + 1:04}" for number in range(scenes)):
        tables["scene"].append({"token": scene, "name": scene})
        for label in ("vehicle.car", "human"):
            tables["instance"].append({"token": scene + label, "category_token": label})
        for n in range(7):
            sample, time_us, key = f"{scene}-{n + n % 2}", START_US + n * 250_000, n % 2 == 0
            for name, lag, suffix in (("LIDAR_TOP", 0, "pcd.bin"), ("CAM_FRONT", -30_000, "jpg")):
                token = f"{scene}-{name}-{n}"
                file = f"{'samples' if key else 'sweeps'}/{name}/{token}.{suffix}"
                if lag:
                    image(root / file, n)
                else:
                    write(root / file, scan(*nuscenes_objects(n).values(), width=5).tobytes())
                pose = _pose_fields(world_from_ego(time_us + lag))
                tables["ego_pose"].append({"token": token} | pose)
                tables["sample_data"].append(
                    {"token": token, "sample_token": sample, "ego_pose_token": token}
                    | {"calibrated_sensor_token": name, "timestamp": time_us + lag}
                    | {"filename": file, "is_key_frame": key, "next": "gone"}
                )
            if key:
                tables["sample"].append({"token": sample, "scene_token": scene, "next": "gone"})
                for label, cuboid in nuscenes_objects(n).items():
                    is_car = label == "vehicle.car"
                    tables["sample_annotation"].append(
                        {"token": sample + label, "sample_token": sample}
                        | {"instance_token": scene + label, "size": cuboid[[4, 3, 5]].tolist()}
                        | {"attribute_tokens": ["a"] if is_car else []}
                        | {"visibility_token": "4" if is_car or n else "1"}
                        | _pose_fields(world_from_ego(time_us) @ EGO_FROM_LIDAR @ pose_of(cuboid))
                    )
    for name, records in tables.items():
        write(root / version / f"{name}.json", records)
    return root


def change_table(root, table, change):
    (file,) = root.glob(f"*/{table}.json")
    records = json.loads(file.read_text())
    change(records)
    write(file, records)


def sustech_scene(root):
    """Three frames, of which the second has no image. The car is tilted."""
    for n in range(3):
        name, cuboid = f"{965 + 5 * n:06}", tilted(car(n))
        points = scan(cuboid)
        header = f"FIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS {len(points)}\n"
        write(root / f"lidar/{name}.pcd", f"{header}DATA binary\n".encode() + points.tobytes())
        if n != 1:
            image(root / f"camera/front/{name}.jpg", n)
        # The tool multiplies Rx·Ry·Rz.
        turn = pose_of(cuboid)[:3, :3]
        x, z = np.arctan2(-turn[1, 2], turn[2, 2]), np.arctan2(-turn[0, 1], turn[0, 0])
        parts = cuboid[:3], cuboid[3:6], (x, np.arcsin(turn[0, 2]), z)
        psr = {
            key: dict(zip("xyz", values, strict=True))
            for key, values in zip(("position", "scale", "rotation"), parts, strict=True)
        }
        objects = [{"psr": psr, "obj_type": "Car", "obj_id": "7" if n else 7}]
        write(root / f"label/{name}.json", {"objs": objects} if n else objects)
    lens = {"extrinsic": camera_from_lidar().ravel().tolist(), "intrinsic": LENS.ravel().tolist()}
    write(root / "calib/camera/front.json", lens)
    return root

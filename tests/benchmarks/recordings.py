"""The benchmarks' recordings. Their content is noise: only their shape and size matter."""

import heapq
import struct
from contextlib import contextmanager

import numpy as np

START_NS = 1_700_000_000 * 10**9
CAMERAS, LIDAR = ("/camera/left", "/camera/right"), "/lidar"


def once(path, write):
    if not path.exists():
        partial = path.with_name("partial-" + path.name)
        write(partial)
        partial.rename(path)
    return path


def typestore():
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


def ros_time(timestamp):
    return struct.pack("<iI", *divmod(timestamp, 10**9))


@contextmanager
def log(path, types):
    """Gives a function that writes a serialised message under a new header timestamp."""
    from mcap.writer import Writer

    store = typestore()
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        schemas = {
            kind: writer.register_schema(
                kind, "ros2msg", store.generate_msgdef(kind, ros_version=2)[0].encode()
            )
            for kind in set(types.values())
        }
        ids = {
            topic: writer.register_channel(topic, "cdr", schemas[k]) for topic, k in types.items()
        }

        def add(topic, timestamp, data, has_header=True):
            if has_header:
                data = data[:4] + ros_time(timestamp) + data[12:]
            writer.add_message(ids[topic], timestamp + 4_000_000, data, timestamp)

        yield add
        writer.finish()


def serialised(store, kind, *fields):
    header = store.types["std_msgs/msg/Header"](
        store.types["builtin_interfaces/msg/Time"](0, 0), "rig"
    )
    return bytes(store.serialize_cdr(store.types[kind](header, *fields), kind))


def imu_messages(store, rng):
    vector, zeros = store.types["geometry_msgs/msg/Vector3"], np.zeros(9)
    level = store.types["geometry_msgs/msg/Quaternion"](0, 0, 0, 1)
    values = np.sin(np.arange(997)[:, None] / 997 * 2 * np.pi * np.arange(1, 7)) + rng.normal(
        0, 0.05, (997, 6)
    )
    return [
        serialised(
            store, "sensor_msgs/msg/Imu", level, zeros, vector(*v[:3]), zeros, vector(*v[3:]), zeros
        )
        for v in values
    ]


def drive(folder, seconds=60):
    """Two 1280×720 JPEG cameras at 30 Hz, an IMU at 200 Hz, 120,000 points at 10 Hz; zstd MCAP."""

    def write(path):
        import cv2

        store, rng = typestore(), np.random.default_rng(0)
        wall = cv2.resize(
            rng.integers(0, 256, (130, 320, 3), np.uint8),
            (1760, 720),
            interpolation=cv2.INTER_CUBIC,
        )
        jpegs = [
            cv2.imencode(".jpg", wall[:, x : x + 1280], [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
            for x in range(0, 480, 16)
        ]
        image, cloud = "sensor_msgs/msg/CompressedImage", "sensor_msgs/msg/PointCloud2"
        images = [serialised(store, image, "jpeg", jpeg.ravel()) for jpeg in jpegs]
        names = enumerate(("x", "y", "z", "intensity"))
        fields = [
            store.types["sensor_msgs/msg/PointField"](name, 4 * at, 7, 1) for at, name in names
        ]
        scans = []
        for count in range(120_000, 119_990, -1):
            points = (
                (rng.normal(size=(count, 4)) * [12, 12, 1, 1]).astype("<f4").view(np.uint8).ravel()
            )
            scans.append(
                serialised(store, cloud, 1, count, fields, False, 16, 16 * count, points, True)
            )
        topics = {name: (image, 30, images[n::2]) for n, name in enumerate(CAMERAS)}
        topics |= {
            "/imu": ("sensor_msgs/msg/Imu", 200, imu_messages(store, rng)),
            LIDAR: (cloud, 10, scans),
        }
        events = [
            [
                (START_NS + n * 10**9 // rate + int(rng.integers(300_000)), topic, n)
                for n in range(rate * seconds)
            ]
            for topic, (_, rate, _) in topics.items()
        ]
        with log(path, {topic: kind for topic, (kind, _, _) in topics.items()}) as add:
            for timestamp, topic, n in heapq.merge(*events):
                add(topic, timestamp, topics[topic][2][n % len(topics[topic][2])])

    return once(folder / f"drive-{seconds}.mcap", write)


def small_messages(folder, minutes=5):
    """An IMU at 1 kHz, and odometry at 100 Hz that `/tf` repeats; zstd MCAP."""

    def write(path):
        from support.log_files import Sent, header, transform

        samples = imu_messages(typestore(), np.random.default_rng(0))
        types = {"/imu": "sensor_msgs/msg/Imu", "/odom": "nav_msgs/msg/Odometry"}
        pose = {"pose": {"orientation": {"w": 1.0}}}
        fields = {"header": header(0, "odom"), "child_frame_id": "base", "pose": pose}
        odometry = Sent("", "nav_msgs/Odometry", 0, fields).data(2)
        with log(path, types | {"/tf": "tf2_msgs/msg/TFMessage"}) as add:
            for n in range(minutes * 60_000):
                timestamp = START_NS + n * 10**6
                add("/imu", timestamp, samples[n % len(samples)])
                if n % 10 == 0:
                    add("/odom", timestamp, odometry)
                    edges = {"transforms": [transform(timestamp, "odom", "base", n / 1000)]}
                    add("/tf", timestamp, Sent("", "tf2_msgs/TFMessage", 0, edges).data(2), False)

    return once(folder / f"small-messages-{minutes}.mcap", write)


@contextmanager
def vector_log(path, topics):
    """Gives a function that writes the nth message of every topic, at 50 Hz."""
    store, rng = typestore(), np.random.default_rng(0)
    kind, vector = "geometry_msgs/msg/Vector3Stamped", store.types["geometry_msgs/msg/Vector3"]
    messages = [serialised(store, kind, vector(*v)) for v in rng.normal(size=(499, 3))]
    names = [f"/unit_{n}/state" for n in range(topics)]
    with log(path, dict.fromkeys(names, kind)) as add:

        def add_step(step):
            for n, name in enumerate(names):
                timestamp = START_NS + step * 20_000_000 + n * 15_000_000 // topics
                add(name, timestamp, messages[(step + n) % 499])

        yield add_step


def busy_bag(folder, topics=150, minutes=20):
    """A ROS 2 bag split every five minutes, with each topic at 50 Hz."""

    def write(path):
        parts = []
        path.mkdir()
        for first in range(0, minutes * 3000, 15_000):
            parts.append(f"part_{len(parts)}.mcap")
            with vector_log(path / parts[-1], topics) as add_step:
                for step in range(first, first + 15_000):
                    add_step(step)
        listed = "".join(f"\n    - {part}" for part in parts)
        (path / "metadata.yaml").write_text(
            f"rosbag2_bagfile_information:\n  version: 5\n"
            f"  storage_identifier: mcap\n  relative_file_paths:{listed}\n"
        )

    return once(folder / "busy-bag", write)


def hframe_of(folder, megabytes):
    """Raw 1 MB images at 30 Hz with an IMU at 200 Hz."""

    def write(path):
        import hfcore as hf

        images = np.broadcast_to(np.zeros((500, 667, 3), np.uint8), (megabytes, 500, 667, 3))
        imu = np.zeros((megabytes * 20 // 3, 6))
        channels = {
            "camera": hf.Channel(images, np.arange(megabytes) / 30),
            "imu": hf.Channel(imu, np.arange(len(imu)) / 200),
        }
        hf.save(hf.Hyperframe(channels), path)

    return once(folder / f"raw-{megabytes}.hframe", write)


def robot_hour(folder, minutes=60):
    """An IMU at 1 kHz, and at 100 Hz seven joints and three transforms on `/tf`; zstd MCAP."""

    def write(path):
        from support.log_files import Sent, header, transform

        samples = imu_messages(typestore(), np.random.default_rng(0))
        names = [f"joint_{n}" for n in range(7)]
        joints = []
        for phase in np.linspace(0, 2 * np.pi, 499):
            angles = np.sin(phase + np.arange(7))
            fields = {"header": header(0), "name": names, "position": angles, "velocity": -angles}
            joints.append(Sent("", "sensor_msgs/JointState", 0, fields).data(2))
        frames = [("odom", "base"), ("base", "arm"), ("arm", "rig")]
        edges = {"transforms": [transform(START_NS, *pair, 0.125) for pair in frames]}
        tf = Sent("", "tf2_msgs/TFMessage", 0, edges).data(2)
        types = {"/imu": "sensor_msgs/msg/Imu", "/joint_states": "sensor_msgs/msg/JointState"}
        with log(path, types | {"/tf": "tf2_msgs/msg/TFMessage"}) as add:
            for n in range(minutes * 60_000):
                timestamp = START_NS + n * 10**6
                add("/imu", timestamp, samples[n % len(samples)])
                if n % 10 == 0:
                    add("/joint_states", timestamp, joints[n // 10 % len(joints)])
                    moved = tf.replace(ros_time(START_NS), ros_time(timestamp))
                    moved = moved.replace(struct.pack("<d", 0.125), struct.pack("<d", n / 10**6))
                    add("/tf", timestamp, moved, False)

    return once(folder / f"robot-{minutes}.mcap", write)


def many_topics(folder, topics=1000, seconds=60):
    """An MCAP file with each topic at 50 Hz."""

    def write(path):
        with vector_log(path, topics) as add_step:
            for step in range(seconds * 50):
                add_step(step)

    return once(folder / f"topics-{topics}.mcap", write)


def csv_table(folder, rows, columns):
    """A column of seconds at 1 kHz, and `columns` - 1 of values with six decimals."""

    def write(path):
        import polars as pl

        values = np.random.default_rng(0).normal(size=(rows, columns - 1))
        table = pl.DataFrame(values, [f"value_{n}" for n in range(columns - 1)])
        table.insert_column(0, pl.Series("time", START_NS / 1e9 + np.arange(rows) / 1000))
        table.write_csv(path, float_precision=6)

    return once(folder / f"table-{rows}x{columns}.csv", write)

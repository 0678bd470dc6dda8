"""Small MCAP files and ROS bags, written by their formats' own libraries."""

import dataclasses
import sqlite3
from functools import cache

import numpy as np
from mcap.reader import make_reader
from mcap.writer import Writer
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Nodetype
from rosbags.rosbag1 import Writer as BagWriter
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

START = 1_700_000_000 * 10**9
MS = 10**6
CUSTOM = {
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
    "acme/msg/Wheel": "uint8 LEFT=1\nuint8 side\nstring note\nfloat64[] speeds\nint16 load",
    "acme/msg/Late": "float32 value\nstd_msgs/Header header",
    "acme/msg/Axle": "std_msgs/Header header\nacme/Wheel[] wheels\nfloat32 angle",
    "acme/msg/Timed": "string note\nfloat32[3] gyro\nfloat64 timestamp",
    "px4_msgs/msg/SensorGyro": "uint64 timestamp\nfloat32 x\nfloat32 y\nfloat32 z",
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
}


@cache
def store(ros):
    types = get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE)
    for name, text in CUSTOM.items():
        if name not in types.types:
            types.register(get_types_from_msg(text, name))
    return types


def build(types, name, given):
    """A message from nested dicts; what they leave out is zero."""

    def value(node, detail, item):
        if node == Nodetype.NAME:
            return build(types, detail, item or {})
        if node == Nodetype.BASE:
            return ("" if detail[0] == "string" else 0) if item is None else item
        (inner, kind), size = detail
        if inner == Nodetype.BASE and kind[0] != "string":
            if isinstance(item, bytes):
                return np.frombuffer(item, np.uint8)
            empty = [0] * (size if node == Nodetype.ARRAY else 0)
            return np.array(empty if item is None else item, kind[0])
        return [value(inner, kind, one) for one in item or ()]

    given = {key.lower(): item for key, item in given.items()}
    fields = types.fielddefs[name][1]
    return types.types[name](**{n: value(*kind, given.get(n.lower())) for n, kind in fields})


def timestamp(ns):
    return {"sec": ns // 10**9, "nanosec": ns % 10**9}


def header(ns, frame=""):
    return {"stamp": timestamp(ns), "frame_id": frame}


@dataclasses.dataclass
class Sent:
    topic: str
    type: str
    receive: int
    fields: dict

    @property
    def full_type(self):
        return self.type.replace("/", "/msg/")

    def data(self, ros, little_endian=True):
        types = store(ros)
        message = build(types, self.full_type, self.fields)
        if ros == 1:
            return bytes(types.serialize_ros1(message, self.full_type))
        return bytes(types.serialize_cdr(message, self.full_type, little_endian=little_endian))


def imu(count, topic="/imu", capture=lambda n: START + 10 * MS * n, lag=lambda n: 4 * MS):
    return [
        Sent(
            topic,
            "sensor_msgs/Imu",
            START + 10 * MS * n + lag(n),
            {
                "header": header(capture(n), "imu"),
                "angular_velocity": {"x": n, "y": 2.0, "z": 3.0},
                "linear_acceleration": {"z": 9.8},
                "orientation": {"w": 1.0},
            },
        )
        for n in range(count)
    ]


def by_time(*runs):
    return sorted((sent for run in runs for sent in run), key=lambda sent: sent.receive)


def write_mcap(path, messages, ros=2, little_endian=True, change=bytes, **options):
    with path.open("wb") as file:
        writer, channels = Writer(file, **{"chunk_size": 4096} | options), {}
        writer.start()
        for sent in messages:
            if sent.topic not in channels:
                text = store(ros).generate_msgdef(sent.full_type, ros_version=ros)[0]
                name = sent.type if ros == 1 else sent.full_type
                schema = writer.register_schema(name, f"ros{ros}msg", text.encode())
                encoding = "ros1" if ros == 1 else "cdr"
                channels[sent.topic] = writer.register_channel(sent.topic, encoding, schema)
            data = change(sent.data(ros, little_endian))
            writer.add_message(channels[sent.topic], sent.receive, data, sent.receive)
        writer.finish()
    return path


def write_raw_mcap(path, encoding, topics, schema_encoding=None):
    """`topics` gives each name its type, schema and messages' bytes."""
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        for topic, (kind, schema, messages) in topics.items():
            channel = writer.register_channel(
                topic, encoding, writer.register_schema(kind, schema_encoding or encoding, schema)
            )
            for n, data in enumerate(messages):
                writer.add_message(channel, START + n * 100 * MS, data, 0)
        writer.finish()
    return path


def write_bag(path, messages, compression=None):
    writer, connections = BagWriter(path), {}
    writer.chunk_threshold = 4096
    if compression:
        writer.set_compression(BagWriter.CompressionFormat[compression])
    with writer:
        for sent in messages:
            if sent.topic not in connections:
                connections[sent.topic] = writer.add_connection(
                    sent.topic, sent.full_type, typestore=store(1)
                )
            writer.write(connections[sent.topic], sent.receive, sent.data(1))
    return path


def write_db3(path, messages, wal=False):
    """As Humble writes it, with no definitions. Returns the connection if `wal`, still open."""
    database, topics = sqlite3.connect(path), {}
    database.execute(f"PRAGMA journal_mode={'WAL' if wal else 'OFF'}")
    database.executescript(
        "PRAGMA synchronous=OFF;"
        "CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,"
        " serialization_format TEXT, offered_qos_profiles TEXT);"
        "CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER,"
        " data BLOB);"
    )
    for sent in messages:
        if sent.topic not in topics:
            topics[sent.topic] = len(topics) + 1
            row = (topics[sent.topic], sent.topic, sent.full_type)
            database.execute("INSERT INTO topics VALUES (?, ?, ?, 'cdr', '')", row)
        row = (topics[sent.topic], sent.receive, sent.data(2))
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
    database.commit()
    if wal:
        return database
    database.close()
    return path


def transform(ns, parent, child, x=0.0):
    moved = {"translation": {"x": x}, "rotation": {"w": 1.0}}
    return {"header": header(ns, parent), "child_frame_id": child, "transform": moved}


def mcap_messages(path):
    """(topic, log time, bytes) in the file's order, as the `mcap` library reads them."""
    with path.open("rb") as file:
        found = make_reader(file, validate_crcs=True).iter_messages(log_time_order=False)
        return [(channel.topic, message.log_time, message.data) for _, channel, message in found]


def bag_messages(path, decode=False):
    """The same in the order of time, as `rosbags` reads them."""
    with AnyReader([path], default_typestore=store(2)) as reader:
        return [
            (c.topic, ns, reader.deserialize(data, c.msgtype) if decode else bytes(data))
            for c, ns, data in reader.messages()
        ]


def stamp_ns(stamp):
    return stamp.sec * 10**9 + stamp.nanosec

"""Message definitions in `.msg` and IDL, and the bytes of ROS 1, XCDR1 and XCDR2."""

import struct

import numpy as np
import pytest
from mcap.writer import Writer
from support.log_files import MS, START
from support.reader_findings import said

import hfcore as hf
from hfcore.readers.logs import log

BAR = "=" * 80


def write(path, kind, *publishers, form="omgidl", encoding="cdr"):
    """Each publisher is a definition and its messages. They take turns on one topic."""
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start()
        sent = []
        for text, messages in publishers:
            schema = writer.register_schema(kind, form, text.encode())
            channel = writer.register_channel("/t", encoding, schema)
            sent += [(turn, channel, data) for turn, data in enumerate(messages)]
        for n, (_, channel, data) in enumerate(sorted(sent)):
            writer.add_message(channel, START + n * 100 * MS, data, 0)
        writer.finish()
    return path


def values(tmp_path, text, data, kind="M", **options):
    channel = hf.load(write(tmp_path / "a.mcap", kind, (text, [data] * 3), **options)).channels[
        "/t"
    ]
    return dict(zip(channel.columns, channel[2].tolist(), strict=True))


def cdr(kind, layout, *numbers):
    return bytes([0, kind, 0, 0]) + struct.pack(layout, *numbers)


PAIR = "struct M { unsigned long id; double speed; };"


@pytest.mark.parametrize(
    ("text", "data"),
    [
        (PAIR, cdr(0x01, "<I4xd", 7, 1.5)),
        (PAIR, cdr(0x07, "<Id", 7, 1.5)),
        (PAIR, cdr(0x06, ">Id", 7, 1.5)),
        (PAIR, cdr(0x11, "<Id", 7, 1.5)),
        (PAIR, cdr(0x09, "<IId", 12, 7, 1.5)),
        (PAIR, cdr(0x0B, "<IIdII", 20, 0x30000001, 1.5, 0x20000000, 7)),
        (PAIR, cdr(0x03, "<HHIHHdHH", 0, 4, 7, 1, 8, 1.5, 0x3F02, 0)),
        (
            "@mutable struct M { @id(5) uint32 id; double speed; };",
            cdr(0x0B, "<IIIIId", 24, 0x20000005, 7, 0x40000006, 8, 1.5),
        ),
        ("struct Base { uint32 id; }; struct M : Base { double speed; };", cdr(7, "<Id", 7, 1.5)),
    ],
)
def test_every_encapsulation_gives_the_same_values(tmp_path, text, data):
    assert values(tmp_path, text, data) == {"id": 7, "speed": 1.5}


def test_xcdr2_gives_the_size_of_lists_of_structs_and_of_appendable_members(tmp_path):
    text = "struct P { short a; }; @final struct M { octet b; sequence<P> ps; };"
    appendable = cdr(0x07, "<B3xIIIh", 200, 10, 1, 2, -3)
    assert values(tmp_path, text, appendable) == {"b": 200, "ps.0.a": -3}
    assert values(tmp_path, text, cdr(0x07, "<B3xIIh", 200, 6, 1, -3)) == {"b": 200, "ps.0.a": -3}


def test_the_parts_of_idl(tmp_path):
    text = """
    #pragma keylist M
    module top { const long N = (1 << 2) - 2; const string NOTE = "a; }"; enum Mode { OFF, ON };
      typedef short Grid[N][1]; /* struct M { */
      union Either switch (Mode) { case OFF: float low; default: long high; };
      struct Unused { wstring text; };
      module inner { struct M {
        @key Mode mode; ::top::Grid grid; Either either; sequence<sequence<int8, 2>> rows;
        @optional float gain; @optional float bias; // the end
      }; };
    };"""
    data = cdr(0x07, "<i2hiiIIIbBxxfB", 1, 4, 5, 1, 6, 9, 1, 1, -7, 1, 0.5, 0)
    found = values(tmp_path, text, data, "top::inner::M")
    assert np.isnan(found.pop("bias"))
    expected = {"mode": 1, "grid.0.0": 4, "grid.1.0": 5, "either.high": 6, "rows.0.0": -7}
    assert found == expected | {"gain": 0.5}
    with pytest.raises(hf.HyperframeError, match="has a wstring, which is not read"):
        values(tmp_path, text, data, "top::Unused")


def test_ros_2_idl_files_include_each_other_and_the_standard_types(tmp_path):
    text = f"""{BAR}\nIDL: demo/msg/M
    #include "demo/msg/V.idl"
    module demo {{ module msg {{
      module M_Constants {{ const float LIMIT = 1.5e3; }};
      @verbatim (language="comment", text="A (thing" "\\n")
      struct M {{ std_msgs::msg::Header header; demo::msg::V v; @default (value=2) uint8 n; }};
    }}; }};\n{BAR}\nIDL: demo/msg/V
    module demo {{ module msg {{ struct V {{ double x; }}; }}; }};"""
    data = cdr(0x01, "<iIIB3xdB", START // 10**9, 5, 1, 0, 1.5, 9)
    assert values(tmp_path, text, data, "demo/msg/M", form="ros2idl") == {"v.x": 1.5, "n": 9}
    assert hf.load(tmp_path / "a.mcap").channels["/t"].raw_timestamps_ns[0] == START + 5


def test_a_byte_is_signed_only_in_ros_1(tmp_path):
    text, body = "byte one\nbyte[1] many", bytes([200, 201])
    ros2 = values(tmp_path, text, b"\0\1\0\0" + body, "a/msg/M", form="ros2msg")
    ros1 = values(tmp_path, text, body, "a/M", form="ros1msg", encoding="ros1")
    assert (list(ros2.values()), list(ros1.values())) == ([200, 201], [-56, -55])


@pytest.mark.parametrize("cached_bytes", [0, 2**30])
def test_each_message_is_decoded_by_its_own_definition(tmp_path, monkeypatch, cached_bytes):
    monkeypatch.setattr(log, "CACHED_BYTES", cached_bytes)
    seconds, stamp = START // 10**9, "builtin_interfaces/Time stamp\n"
    old = [cdr(1, "<iId", seconds, 2 * n, 10 + n) for n in range(3)]
    new = [cdr(1, "<ddiI", 0.5, 20 + n, seconds, 2 * n + 1) for n in range(3)]
    publishers = (f"{stamp}float64 speed", old), (f"float64 angle\nfloat64 speed\n{stamp}", new)
    path = write(tmp_path / "a.mcap", "a/msg/M", *publishers, form="ros2msg")
    for _ in range(2):
        (channel,) = hf.load(path).channels.values()
        assert (channel.timestamps_ns - START).tolist() == list(range(6))
        assert channel.select("speed").to_numpy().tolist() == [10, 20, 11, 21, 12, 22]
        assert np.array_equal(channel.select("angle").to_numpy(), [np.nan, 0.5] * 3, equal_nan=True)


def test_messages_whose_own_definition_is_unreadable_are_counted(tmp_path):
    data = [cdr(1, "<d", 1)] * 2
    publishers = ("Absent speed", data), ("float64 speed", data)
    frame = hf.load(write(tmp_path / "a.mcap", "a/msg/M", *publishers, form="ros2msg"))
    assert np.array_equal(frame.channels["/t"].to_numpy()[:, 0], [np.nan, 1] * 2, equal_nan=True)
    assert "2 messages that stay empty, because the log has no definition of a/msg/Absent" in said(
        frame
    )


@pytest.mark.parametrize(
    "text",
    [
        "string[2000000000] names",
        "std_msgs/Empty[] items",
        "".join(f"L{n} a\nL{n} b\n{BAR}\nMSG: a/L{n}\n" for n in range(50)) + "std_msgs/Empty e",
    ],
    ids=["array", "sequence", "nesting"],
)
def test_lengths_that_a_message_cannot_hold_are_refused(tmp_path, text):
    text += f"\n{BAR}\nMSG: std_msgs/Empty\n"
    with pytest.raises(hf.HyperframeError, match="its messages are damaged"):
        values(tmp_path, text, b"\xff\xff\xff\x7f", "a/M", form="ros1msg", encoding="ros1")

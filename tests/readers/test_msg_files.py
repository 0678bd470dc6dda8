"""A bag without definitions, with the user's `.msg` files."""

import pytest
from support.log_files import CUSTOM, MS, START, Sent, bag_messages, header, imu, write_db3

import hfcore as hf


@pytest.fixture
def bag(tmp_path):
    fields = {"header": header(START), "wheels": [{"load": 7}], "angle": 0.5}
    return write_db3(tmp_path / "a.db3", [*imu(3), Sent("/axle", "acme/Axle", START + MS, fields)])


def write_msgs(folder, **texts):
    folder.mkdir(parents=True)
    usual = {name: CUSTOM[f"acme/msg/{name}"] for name in ("Axle", "Wheel")}
    for name, text in (usual | texts).items():
        (folder / f"{name}.msg").write_text(f"# Länge\r\n{text}", "utf-8")
    return folder


def about_the_folder(frame):
    return " ".join(f.message for f in frame.context.findings if "msg_folder" in f.options)


def test_the_finding_names_the_option(bag):
    assert "acme/msg/Axle. Pass --msg-folder" in about_the_folder(hf.load(bag))


def test_so_does_the_error_if_nothing_opens(tmp_path):
    with pytest.raises(hf.HyperframeError, match="--msg-folder") as raised:
        hf.load(write_db3(tmp_path / "a.db3", [Sent("/wheel", "acme/Wheel", START, {})]))
    assert raised.value.options == ("msg_folder",)


@pytest.mark.parametrize("inner", ["src/acme/msg", "acme-main/msg", "."])
def test_the_files_may_lie_anywhere_in_the_folder(bag, tmp_path, inner):
    write_msgs(tmp_path / "work" / inner, Imu="int8 not_the_standard_one")
    channels = hf.load(bag, msg_folder=tmp_path / "work").channels
    assert channels["/axle"].message(0)["wheels"][0]["load"] == 7
    assert channels["/axle"].timestamps_ns[0] == START and "gyro" in channels["/imu"].groups


def test_a_file_in_its_own_package_goes_first(bag, tmp_path):
    write_msgs(tmp_path / "work/other/msg", Wheel="int8 a")
    write_msgs(tmp_path / "work/third/msg")
    assert "2 different files" in about_the_folder(hf.load(bag, msg_folder=tmp_path / "work"))
    write_msgs(tmp_path / "work/acme/msg")
    assert "/axle" in hf.load(bag, msg_folder=tmp_path / "work").channels


@pytest.mark.parametrize(
    ("text", "words"),
    [("int8 a", "do not fit"), ("?!", "not a valid definition"), ("Hub hub", "acme/msg/Hub")],
)
def test_a_wrong_file_skips_only_its_topic(bag, tmp_path, text, words):
    frame = hf.load(bag, msg_folder=write_msgs(tmp_path / "msg", Wheel=text))
    assert list(frame.channels) == ["/imu"] and words in about_the_folder(frame)


def test_a_folder_that_is_gone_is_named(bag, tmp_path):
    assert "gone is not a folder" in about_the_folder(hf.load(bag, msg_folder=tmp_path / "gone"))


def test_an_export_carries_the_definitions(bag, tmp_path):
    hf.export(hf.load(bag, msg_folder=write_msgs(tmp_path / "msg")), tmp_path / "out.mcap")
    assert hf.load(tmp_path / "out.mcap").channels["/axle"].message(0)["angle"] == 0.5
    assert len(bag_messages(tmp_path / "out.mcap", decode=True)) == 4

"""Attributes that change along a track."""

from xml.etree import ElementTree

import pytest
from support.curved_drive import curved_drive, in_scan
from support.numbered_images import about_edits, image_folder, number_of, renumber, write_image
from support.small_recordings import saved

import hfcore as hf
from hfcore.editing.tracks import resolved_track
from hfcore.exporters.rows import track_attributes


@pytest.fixture
def editor(tmp_path):
    """Track 1 is on rows 2 to 9. Its door is shut, and open on rows 4 to 6."""
    with hf.edit(saved(tmp_path)) as opened:
        add_car(opened, "camera")
        yield opened


def add_car(editor, camera):
    car = editor.add_track(camera, "car")
    for row in (2, 9):
        editor.set_box(car, row, (row, 1, 5, 5))
    editor.set_attribute(car, "door", "shut")
    editor.set_attribute(car, "door", "shut", sample=7)
    editor.set_attribute(car, "door", "open", sample=4)


def values(frame, name="door", channel="camera/boxes"):
    found = track_attributes(frame.channels[channel])
    return {row: own.get(name) for row in sorted(found) for own in found[row]}


DOOR = {row: "open" if 4 <= row < 7 else "shut" for row in range(2, 10)}


def test_a_value_holds_up_to_the_next_change_and_adds_no_keyframe(editor):
    editor.set_attribute(1, "lights", True, sample=3)
    editor.set_attribute(1, "lights", None, sample=5)
    editor.fill_track(1)
    editor.set_box(1, 5, (1, 1, 5, 5))
    frame = hf.load(editor.save())
    assert values(frame) == DOOR
    assert [row for row, on in values(frame, "lights").items() if on] == [3, 4]
    assert resolved_track(editor.history, 1).anchors.tolist() == [2, 5, 9]
    editor.undo()
    assert values(editor.frame) == DOOR


def test_changing_it_back_removes_the_change_and_the_whole_track_overrides_all(editor):
    editor.set_attribute(1, "door", "shut", sample=4)
    assert list(editor.history.edits.tracks[1].changes) == [7]
    editor.set_attribute(1, "door", "gone")
    assert set(values(editor.frame).values()) == {"gone"}
    with pytest.raises(hf.HyperframeError, match="has samples 0 to"):
        editor.set_attribute(1, "door", "open", sample=99)


@pytest.mark.parametrize("cut", [3, 4, 5, 7, 9])
@pytest.mark.parametrize("late_first", [False, True])
def test_split_and_merge_keep_every_value(editor, cut, late_first):
    late = editor.split_track(1, cut)
    assert values(editor.frame) == DOOR
    editor.merge_tracks(*((late, 1) if late_first else (1, late)))
    assert values(editor.frame) == DOOR


def test_thinned_exports_keep_values_on_their_images(editor, tmp_path):
    hf.export(editor.frame, tmp_path / "thin.h5", target="camera", every=3, start="+0.25s")
    assert values(hf.load(tmp_path / "thin.h5")) == {0: "shut", 1: "open", 2: "shut"}


def test_a_crash_loses_no_change(editor):
    path = editor.save()
    editor.set_box(1, 5, (1, 1, 5, 5))
    editor.set_attribute(1, "door", "ajar", sample=8)
    editor.set_box(1, 6, (1, 1, 5, 5))
    editor.history.close(keep_journal=True)
    with hf.edit(path) as again:
        again.recover()
        assert values(again.frame) == DOOR | {8: "ajar", 9: "ajar"}


def test_changes_follow_their_images_and_come_back_with_them(tmp_path):
    cam = image_folder(tmp_path / "cam")
    with hf.edit(cam) as editor:
        add_car(editor, "cam")
        editor.save()

    def by_image():
        frame = hf.load(cam)
        found = values(frame, channel="cam/boxes")
        return {number_of(frame.channels["cam"][row]): value for row, value in found.items()}

    for row in (0, 4):
        (cam / f"frame_{row:04}.png").unlink()
    assert by_image() == {n: value for n, value in DOOR.items() if n != 4}
    assert "1 attribute change" in about_edits(hf.load(cam))["edits_set_aside"]
    with hf.edit(cam) as editor:
        editor.set_class("van")
        editor.save()
    write_image(cam / "frame_0004.png", 4)
    assert by_image() == DOOR and not about_edits(hf.load(cam))
    renumber(cam)
    assert by_image() == DOOR


def test_a_value_for_the_whole_track_replaces_changes_that_are_set_aside(tmp_path):
    cam = image_folder(tmp_path / "cam")
    with hf.edit(cam) as editor:
        add_car(editor, "cam")
        editor.save()
    (cam / "frame_0004.png").unlink()
    with hf.edit(cam) as editor:
        editor.set_attribute(1, "door", "gone")
        editor.save()
    write_image(cam / "frame_0004.png", 4)
    assert set(values(hf.load(cam), channel="cam/boxes").values()) == {"gone"}


def test_a_step_records_only_its_own_change(editor):
    before = editor.history.edits
    editor.set_attribute(1, "door", "ajar", sample=8)
    editor.set_attribute(1, "door", "shut", sample=4)
    (patch,) = before.change_to(editor.history.edits, [("tracks", 1)]).values()
    assert (patch.changed.changes, patch.removed_changes) == ({8: {"door": "ajar"}}, (4,))


def test_attributes_that_were_edited_in_cvat_come_back_onto_their_track(editor, tmp_path):
    editor.set_attribute(1, "seats", 5)
    out = hf.export(editor.frame, tmp_path / "out", "cvat").path / "camera/annotations.xml"
    assert "Updated" not in str(editor.import_labels(out))
    out.write_text(out.read_text().replace(">open<", ">ajar<"))
    assert "Updated the attributes of 1 track" in str(editor.import_labels(out))
    assert values(editor.frame) == {row: v.replace("open", "ajar") for row, v in DOOR.items()}
    (track,) = editor.history.edits.tracks.values()
    assert (track.attributes["seats"], len(track.keys)) == (5, 2)


def test_projected_boxes_take_the_cuboids_changes(tmp_path):
    hf.save(curved_drive(), tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as editor:
        car = editor.add_track("lidar", "car")
        for row in (0, 4):
            editor.set_cuboid(car, row, in_scan(row))
        editor.set_attribute(car, "door", "open", sample=2)
        editor.project_track(car, "camera")
        times = {name: editor.frame.channels[name].timestamps for name in ("camera", "lidar")}
        opens = min(row for row, value in values(editor.frame).items() if value)
    assert opens == abs(times["camera"] - times["lidar"][2]).argmin() > 0


def test_cvat_gets_mutable_attributes_and_gives_them_back(editor, tmp_path):
    editor.set_attribute(1, "colour", "red")
    editor.set_attribute(1, "lights", "on", sample=3)
    editor.set_attribute(1, "lights", None, sample=5)
    out = hf.export(editor.frame, tmp_path / "out", "cvat").path / "camera"
    root = ElementTree.parse(out / "annotations.xml")
    declared = {a.findtext("name"): a.findtext("mutable") for a in root.iterfind("meta//attribute")}
    assert declared == {"colour": "False", "door": "True", "lights": "True"}
    lights = [a.text or "" for a in root.iterfind("track/box/attribute[@name='lights']")]
    assert lights == ["", "on", "on", "", "", "", "", ""]
    with hf.edit(saved(tmp_path, name="again.hframe")) as again:
        assert again.import_labels(out).skipped == {}
        for name in declared:
            assert values(again.frame, name) == values(editor.frame, name)


def test_in_cvats_own_files_an_omitted_attribute_keeps_its_value(tmp_path):
    def box(frame, door):
        given = f'<attribute name="door">{door}</attribute>' if door else ""
        return f'<box frame="{frame}" keyframe="1" xtl="1" ytl="1" xbr="5" ybr="5">{given}</box>'

    boxes = box(2, "shut") + box(4, "open") + box(5, "") + box(7, "shut") + box(9, "")
    path = tmp_path / "task.xml"
    path.write_text(f'<annotations><track id="0" label="car">{boxes}</track></annotations>')
    with hf.edit(saved(tmp_path)) as editor:
        editor.import_labels(path)
        assert values(editor.frame) == DOOR

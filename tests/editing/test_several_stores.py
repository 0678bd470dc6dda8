"""Edits made on parts of a recording show together, and each stays in its own file."""

import shutil

import h5py
import pytest
from support.numbered_images import (
    about_edits,
    boxed,
    draw_and_save,
    draw_on,
    image_folder,
    write_image,
)
from support.small_recordings import STORES, boxes, content, demos, store

import hfcore as hf


@pytest.fixture
def cameras(tmp_path):
    """Two folders of one name."""
    left = image_folder(tmp_path / "left/images", range(10))
    return [left, image_folder(tmp_path / "right/images", range(100, 110))]


def test_the_order_of_the_sources_does_not_matter(cameras):
    with hf.edit(cameras) as editor:
        draw_on(editor, "images", 5), draw_on(editor, "images/images", 2)
        editor.set_clock("images/images", "7ms")
        editor.set_alignment(target="images/images", channels=["images/images"])
        editor.save()
    for _ in range(2):
        with hf.edit(cameras[::-1]) as editor:
            ours = editor.frame.metadata["hfviewer"]
            assert boxed(editor.frame) == [5, 102] and list(ours["clocks"]) == ["images"]
            assert (ours["alignment"]["target"], ours["alignment"]["channels"]) == (
                "images",
                ["images"],
            )
            editor.save()
    assert list(hf.load(cameras).metadata["hfviewer"]["clocks"]) == ["images/images"]


def test_a_source_that_is_not_open_keeps_its_edits(cameras):
    draw_and_save(cameras, "images/images", 2)
    draw_and_save(cameras[0], "images", 5)
    third = image_folder(cameras[0].parents[1] / "third/images", range(200, 210))
    assert boxed(hf.load(cameras[0])) == boxed(hf.load([cameras[0], third])) == [5]
    assert boxed(hf.load(cameras)) == [5, 102]


def test_edits_follow_two_sources_that_changed_places_on_disk(cameras):
    draw_and_save(cameras, "images", 5)
    spare = cameras[0].rename(cameras[0].with_name("spare"))
    cameras[1].rename(cameras[0]), spare.rename(cameras[1])
    assert boxed(hf.load(cameras)) == [5]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("second", ["folder", "hframe"])
def test_edits_made_on_each_source_show_together_and_are_saved_back(cameras, order, second):
    if second == "hframe":
        hf.save(hf.load(cameras[1]), cameras[1].with_suffix(".hframe"))
        cameras[1] = cameras[1].with_suffix(".hframe")
    draw_and_save(cameras[0], "images", 1, 2)
    draw_and_save(cameras[1], "images", 3, 4)
    right = ["images", "images/images"][::order][1]
    with hf.edit(cameras[::order]) as editor:
        assert boxed(editor.frame) == [1, 2, 103, 104] and about_edits(editor.frame) == {}
        editor.remove_track(int(editor.frame.channels[f"{right}/boxes"][3]["track"][0]))
        draw_on(editor, right, 9)
        editor.save()
        draw_on(editor, right, 8)
        editor.save()
    assert boxed(hf.load(cameras[0])) == [1, 2] and boxed(hf.load(cameras[1])) == [104, 108, 109]
    assert hf.load(cameras[1]).channels["images/boxes"][4]["track"].tolist() == [2]
    assert boxed(hf.load(cameras)) == boxed(hf.load(cameras[::-1])) == [1, 2, 104, 108, 109]


@pytest.fixture
def run(tmp_path):
    """A folder with a camera and a table, each of which was edited by itself."""
    cam = image_folder(tmp_path / "run/cam")
    table = tmp_path / "run/imu.csv"
    table.write_text("time,x\n" + "".join(f"{n / 100},{n}\n" for n in range(100)))
    draw_and_save(cam, "cam", 5)
    with hf.edit(table) as editor:
        editor.add_label(0.1, 0.2, "walk")
        editor.set_clock("imu", "3ms")
        editor.save()
    return tmp_path / "run"


def test_edits_of_parts_show_in_their_folder(run):
    with hf.edit(run) as editor:
        assert boxed(editor.frame) == [5] and about_edits(editor.frame) == {}
        assert editor.frame.channels["labels"][0].tolist()[:3] == (103_000_000, 203_000_000, "walk")
        untouched = content(run / "imu.csv.edits.hframe")
        draw_on(editor, "cam", 6)
        editor.save()
        assert content(run / "imu.csv.edits.hframe") == untouched
        editor.set_clock("imu", 0)
        editor.save()
    draw_and_save(run / "cam", "cam", 7)
    assert boxed(hf.load(run)) == boxed(hf.load(run / "cam")) == [5, 6, 7]
    assert hf.load(run / "imu.csv").metadata["hfviewer"]["clocks"] == {}


def test_a_save_of_a_part_by_another_editor_is_a_conflict(run):
    with hf.edit(run) as editor:
        draw_on(editor, "cam", 6)
        draw_and_save(run / "cam", "cam", 7)
        with pytest.raises(hf.HyperframeError, match=r"cam\.edits\.hframe: another editor"):
            editor.save()
        editor.save(conflict="merge")
        assert boxed(editor.frame) == boxed(hf.load(run)) == [5, 6, 7]
    assert boxed(hf.load(run / "cam")) == [5, 6, 7]


def test_save_as_gathers_all_edits_in_one_file(run, tmp_path):
    with hf.edit(run) as editor:
        editor.remove_track(1)
        draw_on(editor, "cam", 6)
        editor.save(tmp_path / "mine.edits.hframe")
    frame = hf.load(run)
    assert boxed(frame) == [6] and len(frame.channels["labels"]) == 1 and about_edits(frame) == {}
    draw_and_save(run / "cam", "cam", 7)
    assert "cam.edits.hframe are not shown" in str(about_edits(hf.load(run)))


def test_a_camera_that_is_gone_has_its_boxes_set_aside_until_it_is_back(tmp_path):
    run = image_folder(tmp_path / "run/a").parent
    image_folder(run / "b", range(100, 110))
    draw_and_save(run, "a", 5)
    (run / "a").rename(tmp_path / "a")
    with hf.edit(run) as editor:
        assert boxed(editor.frame) == [] and "a is gone" in str(about_edits(editor.frame))
        draw_on(editor, "b", 1)
        editor.save()
    (tmp_path / "a").rename(run / "front")
    assert boxed(hf.load(run)) == [5, 101] and about_edits(hf.load(run)) == {}


def test_undo_after_a_merge_takes_back_only_my_own_steps(cameras):
    cam = cameras[0]
    with hf.edit(cam) as mine:
        shared = draw_on(mine, "images", 0)
        mine.set_metadata("scene", "old")
        mine.save()
        with hf.edit(cam) as theirs:
            theirs.set_box(shared, 0, (2, 2, 2, 2))
            theirs.set_metadata("scene", "theirs")
            draw_on(theirs, "images", 1)
            theirs.save()
        mine.set_box(shared, 0, (3, 3, 3, 3))
        mine.set_metadata("scene", "mine")
        draw_on(mine, "images", 9)
        mine.save(conflict="merge")
        merged = boxes(mine.frame, "images", ["x"])
        assert merged == {0: [(2,), (3,)], 1: [(1,)], 9: [(1,)]} and mine.unsaved == 0
        assert mine.undo() and boxed(mine.frame) == [0, 0, 1]
        while mine.undo():
            assert {0, 1} <= set(boxed(mine.frame))
        assert boxes(mine.frame, "images", ["x"]) == {0: [(2,)], 1: [(1,)]}
        assert mine.frame.metadata["scene"] == "theirs"
        while mine.redo():
            pass
        assert boxes(mine.frame, "images", ["x"]) == merged and mine.unsaved == 0


def test_recovery_applies_a_journal_to_the_edits_that_it_began_from(cameras):
    cam = cameras[0]
    draw_and_save(cam, "images", 1, 8, 9)
    with pytest.raises(ZeroDivisionError), hf.edit(cam) as editor:
        editor.set_box(1, 1, (9, 9, 5, 5))
        editor.remove_track(2)
        editor.set_box(3, 9, (7, 7, 5, 5)), editor.undo()
        raise ZeroDivisionError
    with hf.edit(cam) as editor:
        editor.set_box(3, 9, (4, 4, 5, 5))
        editor.save()
    with hf.edit(cam) as editor:
        editor.recover()
        assert boxes(editor.frame, "images", ["x"]) == {1: [(9,)], 9: [(4,)]}


@pytest.mark.parametrize("kind", STORES)
def test_damaged_edits_stop_the_open_unless_skipped_and_are_kept(tmp_path, kind):
    path = store(tmp_path, kind)
    with hf.edit(path) as editor:
        editor.set_box(editor.add_track("camera", "car"), 2, (1, 2, 3, 4))
        where = editor.save()
    if kind == "zarr":
        shutil.rmtree(where / "edits/1/document/c")
    elif kind == "h5":
        with h5py.File(where, "r+") as file:
            file["edits/document"][60] ^= 1
    else:
        where.write_bytes(where.read_bytes().replace(b'"car"', b'"cat"'))
    damaged = set(content(where).values())
    for opener in (hf.load, hf.edit):
        with pytest.raises(hf.HyperframeError, match="damaged") as refused:
            opener(path)
        assert refused.value.options == ("skip_damaged_edits",)
    with hf.edit(path, skip_damaged_edits=True) as editor:
        assert boxes(editor.frame) == {} and list(about_edits(editor.frame)) == ["damaged_edits"]
        editor.set_box(editor.add_track("camera", "bus"), 5, (1, 2, 3, 4))
        editor.save(), editor.save()
    assert list(boxes(hf.load(path))) == [5] and damaged <= set(content(tmp_path).values())


@pytest.mark.parametrize("drives", [1, 2])
def test_edits_of_a_drive_or_its_camera_show_in_the_download_folder(tmp_path, drives):
    top = tmp_path / "kitti"
    for number in range(drives):
        drive = top / f"2011_09_26/2011_09_26_drive_000{number}_sync"
        camera = image_folder(drive / "image_02/data", range(number * 100, number * 100 + 10))
        for row, file in enumerate(sorted(camera.iterdir())):
            file.rename(camera / f"{row:010}.png")
        times = "".join(f"2011-09-26 13:02:25.{row}00000000\n" for row in range(10))
        (drive / "image_02/timestamps.txt").write_text(times)
        draw_and_save(drive, "image_02", 1)
        draw_and_save(camera, "image_02", 2)
    for number in range(drives):
        with hf.edit(top, episode=number) as editor:
            draw_on(editor, "image_02", 3)
            editor.save()
        frame = hf.load(top, episode=number)
        assert (
            boxed(frame) == [number * 100 + row for row in (1, 2, 3)] and about_edits(frame) == {}
        )
    assert boxed(hf.load(camera)) == [number * 100 + 2, number * 100 + 3]


@pytest.mark.parametrize("opened", ["in the other order", "one source first"])
def test_recovery_knows_a_track_that_is_shown_under_another_number(cameras, opened):
    for camera in cameras:
        draw_and_save(camera, "images", 2)
    with pytest.raises(ZeroDivisionError), hf.edit(cameras) as editor:
        editor.set_box(2, 2, (9, 9, 5, 5)), draw_on(editor, "images", 7)
        raise ZeroDivisionError
    if opened == "one source first":
        with hf.edit(cameras[0]) as editor:
            assert editor.recoverable == 0
    with hf.edit(cameras[::-1]) as editor:
        editor.recover()
        assert boxed(editor.frame) == [2, 7, 102] and boxes(editor.frame, "images", ["x"]) == {
            2: [(9,)]
        }


def test_edits_saved_into_our_own_file_show_beside_its_sidecar(cameras, tmp_path):
    hf.save(hf.load(cameras[0]), own := tmp_path / "own.hframe")
    with hf.edit(own) as alone:
        draw_and_save([own, cameras[1]], "images", 1)
        draw_on(alone, "images", 2)
        assert alone.save() == own
    assert boxed(hf.load(own)) == [1, 2]


def test_a_new_box_goes_to_its_own_cameras_sidecar_in_a_dataset_folder(tmp_path):
    for number in range(2):
        folder = tmp_path / f"mav0/cam{number}"
        for row in range(10):
            write_image(folder / f"data/{10**18 + row * 10**8}.png", number * 100 + row)
        lines = [f"{10**18 + row * 10**8},{10**18 + row * 10**8}.png\n" for row in range(10)]
        (folder / "data.csv").write_text("#timestamp [ns],filename\n" + "".join(lines))
        draw_and_save(folder / "data", f"cam{number}", 2)
    draw_and_save(tmp_path / "mav0", "cam0", 7)
    assert boxed(hf.load(tmp_path / "mav0/cam0/data")) == [2, 7]


def test_save_as_keeps_an_episode_that_another_editor_saved(tmp_path):
    path = demos(tmp_path)
    with hf.edit(path, episode=0) as mine, hf.edit(path, episode=1) as theirs:
        theirs.set_metadata("by", "them"), theirs.save()
        mine.set_metadata("by", "me"), mine.save(tmp_path / "mine.edits.hframe")
    assert [hf.load(path, episode=n).metadata["by"] for n in (0, 1)] == ["me", "them"]


def test_a_sidecar_whose_sub_folder_is_gone_is_reported(run):
    (run / "cam").rename(run / "front")
    (run / "front/frame_0000.png").unlink()
    assert "cam is gone" in about_edits(hf.load(run))["edits_not_shown"]


def test_two_sidecars_open_their_sources_together(cameras):
    sidecars = [draw_and_save(camera, "images", 3) for camera in cameras]
    assert boxed(hf.load(sidecars)) == [3, 103]

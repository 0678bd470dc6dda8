"""Edits stay on their samples when the source changes, or are set aside."""

import shutil

import av
import cv2
import h5py
import numpy as np
import pytest
from support.numbered_images import (
    about_edits,
    boxed,
    draw_and_save,
    draw_on,
    image_folder,
    number_of,
    renumber,
    shown_boxes,
    write_image,
)
from support.small_recordings import boxes, demos, drive, encoded, labels, saved

import hfcore as hf
from hfcore.cli import main


@pytest.fixture
def cam(tmp_path):
    """Ten images, with boxes on images 1, 5 and 8."""
    folder = image_folder(tmp_path / "cam")
    draw_and_save(folder, "cam", 1, 5, 8)
    return folder


def delete(folder, *rows):
    for row in rows:
        (folder / f"frame_{row:04}.png").unlink()


def swap(a, b):
    spare = a.rename(a.with_name("spare"))
    b.rename(a), spare.rename(b)


HARMLESS = {
    "deleted": lambda cam: delete(cam, 0, 2, 9),
    "added": lambda cam: write_image(cam / "a_first.png", 50),
    "renumbered": lambda cam: (delete(cam, 2), renumber(cam)),
    "swapped": lambda cam: swap(cam / "frame_0005.png", cam / "frame_0006.png"),
    "all renamed": lambda cam: [f.rename(cam / f"x{f.name}") for f in list(cam.iterdir())],
    "touched": lambda cam: (cam / "frame_0005.png").touch(),
}


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("when", ["closed", "open"])
def test_boxes_follow_their_images(cam, change, when):
    with hf.edit(cam) as editor:
        draw_on(editor, "cam", 7)
        if when == "open":
            HARMLESS[change](cam)
        editor.save()
    if when == "closed":
        HARMLESS[change](cam)
    for _ in range(2):
        with hf.edit(cam) as editor:
            assert boxed(editor.frame) == [1, 5, 7, 8] and about_edits(editor.frame) == {}
            editor.save()


LOSSES = {
    "deleted": lambda cam: delete(cam, 5),
    "deleted and renumbered": lambda cam: (delete(cam, 5), renumber(cam)),
    "overwritten": lambda cam: write_image(cam / "frame_0005.png", 77),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_box_whose_image_is_gone_is_set_aside_and_comes_back_with_it(cam, loss, tmp_path):
    backup = shutil.copytree(cam, tmp_path / "elsewhere/backup")
    LOSSES[loss](cam)
    for _ in range(2):
        with hf.edit(cam) as editor:
            assert boxed(editor.frame) == [1, 8]
            assert (
                "1 keyframe (5 #2 on frame_0005.png)"
                in about_edits(editor.frame)["edits_set_aside"]
            )
            editor.set_metadata("seen", True)
            editor.save()
    shutil.rmtree(cam), shutil.copytree(backup, cam)
    assert boxed(hf.load(cam)) == [1, 5, 8] and about_edits(hf.load(cam)) == {}


def test_a_track_that_is_set_aside_follows_the_renaming_of_its_class(cam):
    write_image(cam / "frame_0005.png", 77)
    with hf.edit(cam) as editor:
        editor.rename_class("5", "five")
        editor.save()
    write_image(cam / "frame_0005.png", 5)
    assert hf.load(cam).context.edits.tracks[2].label == "five"


def test_a_twin_of_a_deleted_image_does_not_take_its_box(tmp_path):
    cam = image_folder(tmp_path / "cam", [0, 1, 2, 2, 4])
    draw_and_save(cam, "cam", 2)
    delete(cam, 2)
    assert boxed(hf.load(cam)) == []


def test_edits_that_are_set_aside_can_be_placed_or_discarded(cam):
    write_image(cam / "frame_0005.png", 77)
    with hf.edit(cam) as editor:
        editor.place_aside_edits()
        assert [n for n, _ in shown_boxes(editor.frame)] == [1, 77, 8]
        assert about_edits(editor.frame) == {} and editor.undo()
        editor.discard_aside_edits()
        editor.save()
    write_image(cam / "frame_0005.png", 5)
    assert boxed(hf.load(cam)) == [1, 8] and about_edits(hf.load(cam)) == {}


def test_another_recording_of_the_same_name_shows_none_of_the_edits(cam):
    image_folder(cam, range(100, 110))
    assert boxed(hf.load(cam)) == []
    assert "3 keyframes" in about_edits(hf.load(cam))["edits_set_aside"]


def test_images_that_were_compressed_again_keep_their_boxes_until_accepted(tmp_path):
    cam = image_folder(tmp_path / "cam", range(10), ".jpg")
    draw_and_save(cam, "cam", 1, 5)
    image_folder(cam, range(10), ".jpg", cv2.IMWRITE_JPEG_QUALITY, 80)
    with hf.edit(cam) as editor:
        editor.save()
    with hf.edit(cam) as editor:
        assert boxed(editor.frame) == [1, 5] and list(about_edits(editor.frame)) == [
            "edits_doubted"
        ]
        editor.accept_changed_source()
        editor.save()
    assert boxed(hf.load(cam)) == [1, 5] and about_edits(hf.load(cam)) == {}


def moving_track(cam, *keyframes, outside=()):
    """A track whose x is the number of its image."""
    with hf.edit(cam) as editor:
        track = editor.add_track("cam", "car")
        for row in keyframes:
            editor.set_box(track, row, (row, 1, 5, 5))
        for row in outside:
            editor.set_outside(track, row)
        editor.save()


@pytest.mark.parametrize("renumbered", [False, True])
@pytest.mark.parametrize(
    ("gone", "left"),
    [((0, 1, 2), [3, 4, 5, 9, 10, 11]), ((6,), [0, 1, 2, 3, 4, 5, 9, 10, 11]), ((9, 11), None)],
    ids=["first keyframe", "outside mark", "last keyframes"],
)
def test_a_track_shows_the_same_boxes_without_a_keyframes_image(tmp_path, gone, left, renumbered):
    cam = image_folder(tmp_path / "cam", range(14))
    moving_track(cam, 0, 9, 11, outside=[6])
    delete(cam, *gone)
    if renumbered:
        renumber(cam)
    found = shown_boxes(hf.load(cam))
    assert [box["x"] for _, box in found] == pytest.approx([number for number, _ in found])
    if left:
        assert [number for number, _ in found] == left
    else:
        assert {number for number, _ in found} - {10} == set(range(6))


def test_an_image_put_between_two_keyframes_gets_no_box_and_is_not_reviewed(tmp_path):
    cam = image_folder(tmp_path / "cam")
    moving_track(cam, 3, 4)
    with hf.edit(cam) as editor:
        times = editor.frame.channels["cam"].timestamps_ns
        editor.mark_reviewed("cam", f"{times[2]}ns", f"{times[6]}ns")
        editor.save()
    write_image(cam / "frame_0003b.png", 50)
    frame = hf.load(cam)
    assert [number for number, _ in shown_boxes(frame)] == [3, 4]
    assert frame.metadata["hfviewer"]["reviewed"] == [] and "1 range" in str(about_edits(frame))


def write_table(path, rows, time=lambda n: n / 10, value=lambda n: np.sin(n * n)):
    header = "time,n,v\n" if time else "n,v\n"
    lines = [(f"{time(n):.3f}," if time else "") + f"{n * 7 % 1000},{value(n):.4f}\n" for n in rows]
    path.write_text(header + "".join(lines))
    return path


def labelled_rows(frame):
    """The original rows under each label."""
    channel = frame.channels["imu"]
    rows = np.rint(channel.select("n").to_numpy()).astype(int) * 143 % 1000
    times = channel.timestamps_ns
    return {text: rows[(times >= a) & (times < b)].tolist() for a, b, text in labels(frame)}


@pytest.mark.parametrize("clock", ["kept", "from zero again", "none"])
def test_labels_stay_on_their_rows_when_a_table_is_trimmed(tmp_path, clock):
    options = {"rate": 10, "time_column": "none"} if clock == "none" else {}
    first, then = {
        "kept": (lambda n: n / 10, lambda n: n / 10),
        "from zero again": (lambda n: n / 10, lambda n: (n - 30) / 10),
        "none": (None, None),
    }[clock]
    path = write_table(tmp_path / "imu.csv", range(100), first)
    with hf.edit(path, **options) as editor:
        for start, stop, text in [
            (1, 2, "gone"),
            (2.5, 3.5, "cut"),
            (5, 5.3, "whole"),
            (8.8, 9.5, "end"),
        ]:
            editor.add_label(start, stop, text)
        editor.add_label(0.5, None, "instant")
        editor.save()
    write_table(path, range(30, 90), then)
    frame = hf.load(path)
    assert labelled_rows(frame) == {
        "cut": [30, 31, 32, 33, 34],
        "whole": [50, 51, 52],
        "end": [88, 89],
    }
    assert "2 ranges (gone at sample 10, instant at" in about_edits(frame)["edits_set_aside"]


def test_a_signal_with_few_values_does_not_mislead(tmp_path):
    path = tmp_path / "imu.csv"
    path.write_text("v\n" + "".join(f"{n % 3}\n" for n in range(90)))
    with hf.edit(path, rate=10) as editor:
        editor.add_label(4, 5, "walk")
        editor.save()
    path.write_text("v\n" + "".join(f"{n % 3}\n" for n in range(30, 90)))
    assert labels(hf.load(path)) == [] and "edits_set_aside" in about_edits(hf.load(path))


def test_recalibrated_values_keep_their_labels_by_timestamp(tmp_path):
    path = write_table(tmp_path / "imu.csv", range(100))
    with hf.edit(path) as editor:
        editor.add_label(5, 5.3, "whole")
        editor.save()
    write_table(path, range(20, 100), value=lambda n: 2 * np.sin(n * n) + 1)
    frame = hf.load(path)
    assert labelled_rows(frame) == {"whole": [50, 51, 52]}
    assert "matched by their timestamps" in about_edits(frame)["edits_doubted"]


@pytest.mark.parametrize("options", [{"timestamp_unit": "ms"}, {"time_column": "none", "rate": 7}])
@pytest.mark.parametrize("trimmed", [0, 30])
def test_identity_does_not_depend_on_load_options(tmp_path, options, trimmed):
    path = write_table(tmp_path / "imu.csv", range(100))
    with hf.edit(path) as editor:
        editor.add_label(5, 5.3, "whole")
        editor.save()
    write_table(path, range(trimmed, 100))
    frame = hf.load(path, **options)
    assert labelled_rows(frame) == {"whole": [50, 51, 52]} and about_edits(frame) == {}


def test_a_drift_gives_the_same_times_after_a_trim(tmp_path):
    path = write_table(tmp_path / "imu.csv", range(100))
    with hf.edit(path) as editor:
        editor.set_clock("imu", "5ms", drift_ppm=1000)
        editor.save()
        before = editor.frame.channels["imu"].timestamps_ns
    write_table(path, range(30, 100))
    assert np.array_equal(hf.load(path).channels["imu"].timestamps_ns, before[30:])


def test_a_range_on_a_drifting_clock_keeps_its_rows_when_earlier_ones_go(tmp_path):
    path = write_table(tmp_path / "imu.csv", range(100))
    with hf.edit(path) as editor:
        editor.set_clock("imu", "5ms", drift_ppm=1000)
        times = editor.frame.channels["imu"].timestamps_ns.astype("M8[ns]")
        editor.add_label(times[49], times[52] + 5, "reach")
        editor.save()
        assert labelled_rows(editor.frame) == {"reach": [49, 50, 51, 52]}
    write_table(path, [*range(50), *range(51, 100)])
    assert labelled_rows(hf.load(path)) == {"reach": [49, 51, 52]}


def test_an_episode_that_took_anothers_name_does_not_take_its_labels(tmp_path):
    path = demos(tmp_path, lengths=(8, 8, 8))
    with h5py.File(path, "r+") as file:
        for number in range(3):
            del file[f"data/demo_{number}/obs/image"], file[f"data/demo_{number}/obs/count"]
            del file[f"data/demo_{number}/extra"]
    with hf.edit(path, episode=1) as editor:
        editor.add_label(0.1, 0.4, "reach")
        editor.save()
    with h5py.File(path, "r+") as file:
        del file["data/demo_1"]
        file.move("data/demo_2", "data/demo_1")
    frame = hf.load(path, episode=1)
    assert labels(frame) == [] and "edits_set_aside" in about_edits(frame)


def write_clip(path, numbers):
    with av.open(str(path), "w") as out:
        stream = out.add_stream(
            "libx264", 10, options={"x264-params": "keyint=5:scenecut=0:bframes=0"}
        )
        stream.width = stream.height = 32
        for number in numbers:
            image = np.full((32, 32, 3), (number % 20 * 12, number // 20 * 12, 0), np.uint8)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        out.mux(stream.encode())
    return path


def cut_without_encoding(path, first):
    with av.open(str(path)) as source, av.open(str(path.with_name("cut.mp4")), "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size][first:]
        start = packets[0].pts
        for packet in packets:
            packet.pts = packet.dts = packet.pts - start
            packet.stream = stream
            out.mux(packet)
    path.with_name("cut.mp4").replace(path)


@pytest.mark.parametrize("encoded_again", [False, True])
def test_boxes_on_a_video_that_was_cut(tmp_path, encoded_again):
    path = write_clip(tmp_path / "clip.mp4", range(40))
    rows = range(2, 40, 3)
    draw_and_save(path, "clip", *rows)
    if encoded_again:
        write_clip(path, range(7, 40))
    else:
        cut_without_encoding(path, 10)
    frame = hf.load(path)
    assert boxed(frame) == ([] if encoded_again else [row for row in rows if row >= 10])
    assert "edits_set_aside" in about_edits(frame)


def test_a_box_drawn_after_its_file_was_renamed_is_not_guessed(cam):
    with hf.edit(cam) as editor:
        delete(cam, 2), renumber(cam)
        editor.set_box(editor.add_track("cam", "6 or 7"), 6, (1, 1, 5, 5))
        editor.save()
    frame = hf.load(cam)
    assert boxed(frame) == [1, 5, 8] and "6 or 7" in about_edits(frame)["edits_set_aside"]


def test_a_journal_is_recovered_onto_a_source_that_changed_since(cam):
    with pytest.raises(ZeroDivisionError), hf.edit(cam) as editor:
        draw_on(editor, "cam", 7), draw_on(editor, "cam", 3)
        editor.remove_track(1)
        raise ZeroDivisionError
    delete(cam, 0, 3), renumber(cam)
    with hf.edit(cam) as editor:
        editor.recover()
        assert boxed(editor.frame) == [5, 7, 8] and "3 #5" in str(about_edits(editor.frame))


def test_a_merge_takes_in_edits_made_on_a_newer_source(cam):
    with hf.edit(cam) as editor:
        draw_on(editor, "cam", 7)
        delete(cam, 0), write_image(cam / "frame_0010.png", 10)
        draw_and_save(cam, "cam", 2, 9)
        editor.save(conflict="merge")
    assert boxed(hf.load(cam)) == [1, 3, 5, 7, 8, 10] and about_edits(hf.load(cam)) == {}


@pytest.mark.parametrize("kind", ["hframe", "h5", "zarr"])
@pytest.mark.parametrize("fate", ["moved", "replaced"])
def test_our_own_file_that_left_while_open_is_refused_and_save_as_works(tmp_path, kind, fate):
    path = saved(tmp_path, name=f"run.{kind}")
    rescue, other = (
        tmp_path / "rescue.edits.hframe",
        drive(images=[encoded(n + 3) for n in range(20)]),
    )
    with hf.edit(path) as editor:
        editor.set_box(editor.add_track("camera", "car"), 2, (1, 2, 3, 4))
        editor.save()
        editor.set_box(1, 3, (5, 6, 7, 8))
        moved = path.rename(tmp_path / f"moved.{kind}")
        if fate == "replaced":
            hf.save(other, path)
        with pytest.raises(hf.HyperframeError) as refused:
            editor.save()
        assert refused.value.code == f"source_{fate}" and editor.save(rescue) == rescue
        editor.set_metadata("later", 1)
        assert editor.save() == rescue
    for opened in (moved, [moved, rescue]):
        frame = hf.load(opened)
        if fate == "moved" or opened != moved:
            assert boxes(frame) == {2: [(1, 2, 3, 4)], 3: [(5, 6, 7, 8)]}
            assert about_edits(frame) == {}
    if fate == "replaced":
        assert boxes(hf.load(path)) == {} and about_edits(hf.load(path)) == {}


def test_a_moved_folder_is_not_made_again_by_a_save(tmp_path):
    cam = image_folder(tmp_path / "day1/cam")
    with hf.edit(cam) as editor:
        draw_on(editor, "cam", 5)
        cam = (tmp_path / "day1").rename(tmp_path / "monday") / "cam"
        with pytest.raises(hf.HyperframeError, match="moved or deleted"):
            editor.save()
        editor.save(tmp_path / "monday/cam.edits.hframe")
    assert not (tmp_path / "day1").exists() and boxed(hf.load(cam)) == [5]


def test_a_folder_of_equally_large_files_does_not_adopt_anothers_sidecar(tmp_path):
    first = image_folder(tmp_path / "run1", range(10), ".bmp")
    second = image_folder(tmp_path / "run2", range(100, 110), ".bmp")
    draw_and_save(first, "run1", 5)
    renamed = first.rename(tmp_path / "monday")
    assert boxed(hf.load(second)) == [] and about_edits(hf.load(second)) == {}
    assert draw_and_save(second, "run2", 1).name == "run2.edits.hframe"
    assert boxed(hf.load(renamed)) == [5]


def test_a_copy_of_the_whole_recording_keeps_what_is_set_aside(cam, tmp_path):
    delete(cam, 5)
    hf.save(hf.load(cam), tmp_path / "copy.hframe")
    copy = hf.load(tmp_path / "copy.hframe")
    assert boxed(copy) == [1, 8] and about_edits(copy) == about_edits(hf.load(cam)) != {}
    assert number_of(copy.channels["cam"][5]) == 6


@pytest.mark.parametrize("command", ["place", "discard"])
def test_the_command_line_deals_with_edits_that_are_set_aside(tmp_path, command):
    cam = image_folder(tmp_path / "cam")
    draw_and_save(cam, "cam", 5)
    image_folder(cam, range(100, 110))
    assert main(["edits", command, str(cam)]) == 0
    frame = hf.load(cam)
    assert [image for image, _ in shown_boxes(frame)] == ([105] if command == "place" else [])
    assert about_edits(frame) == {}


@pytest.mark.parametrize("how", ["list", "link"])
def test_images_outside_the_source_are_checked_too(tmp_path, how):
    cam = image_folder(tmp_path / "cam")
    if how == "list":
        source = tmp_path / "rgb.txt"
        source.write_text("".join(f"{100 + n / 10} cam/frame_{n:04}.png\n" for n in range(10)))
    else:
        (source := tmp_path / "run").mkdir()
        (source / "rgb").symlink_to(cam)
    draw_and_save(source, "rgb", 4)
    swap(cam / "frame_0004.png", cam / "frame_0007.png")
    assert boxed(hf.load(source)) == [4]


def test_images_reordered_inside_our_own_hdf5_file_keep_their_boxes(tmp_path):
    images = hf.load(image_folder(tmp_path / "cam")).channels["cam"].to_numpy()
    hf.save(hf.Hyperframe({"cam": hf.Channel(images, sample_rate=1)}), path := tmp_path / "a.h5")
    draw_and_save(path, "cam", 4)
    with h5py.File(copy := shutil.copy(path, tmp_path / "b.h5"), "r+") as file:
        file["channels/cam/values"][:] = images[::-1]
    assert boxed(hf.load(copy)) == [4]


def test_a_recording_that_made_way_for_another_gets_its_edits_back(cam):
    old = cam.rename(cam.with_name("old"))
    where = draw_and_save(image_folder(cam, range(100, 110)), "cam", 2)
    assert boxed(hf.load(cam)) == [102] and boxed(hf.load([old, where])) == [1, 5, 8]


def test_a_source_that_was_changed_and_renamed_is_told_where_its_edits_are(cam):
    delete(cam, 0)
    front, other = (
        cam.rename(cam.with_name("front")),
        image_folder(cam.with_name("other"), range(50, 60)),
    )
    assert "rename that file to front.edits" in about_edits(hf.load(front))["edits_not_shown"]
    assert about_edits(hf.load(other)) == {}
    cam.with_name("cam.edits.hframe").rename(cam.with_name("front.edits.hframe"))
    assert boxed(hf.load(front)) == [1, 5, 8] and about_edits(hf.load(front)) == {}


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(("numbers", "found"), [(range(4, 30), [13]), (range(100, 130), [])])
def test_a_source_that_was_rewritten_before_the_first_edit(tmp_path, timed, numbers, found):
    images = hf.load(image_folder(tmp_path / "cam", range(130))).channels["cam"].to_numpy()

    def write(path, numbers):
        times = {"time": np.array(numbers) % 100 / 10} if timed else {}
        np.savez(path, cam=images[numbers].repeat(2, 1).repeat(2, 2), **times)

    write(path := tmp_path / "run.npz", range(30))
    with hf.edit(path) as editor:
        write(path, numbers)
        editor.set_box(editor.add_track("cam", "13"), 13, (1, 1, 5, 5))
        editor.save()
    assert boxed(hf.load(path)) == found

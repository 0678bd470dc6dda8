"""Sidecars of version 1 have no identities. They hold their positions until a save adds them."""

import shutil
from pathlib import Path

import numpy as np
from support.numbered_images import about_edits, boxed, draw_and_save, image_folder, shown_boxes

import hfcore as hf
from hfcore.cli import main
from hfcore.storage import sidecar


def as_version_1(path):
    """Take out what version 2 added."""
    file = sidecar.read(path)
    file.sources = [{key: s[key] for key in ("path", "fingerprint")} for s in file.sources]
    for episode in file.episodes.values():
        del episode["channels"]
    sidecar.write(path, file, overwrite=True)
    assert sidecar.read(path).version == 1
    return path


def test_a_sidecar_of_the_release_gains_identities_at_its_next_save(tmp_path):
    for file in (Path(__file__).parent / "v1").glob("theirs.*"):
        shutil.copy(file, tmp_path)
    path = tmp_path / "theirs.npz"
    with hf.edit(path) as editor:
        assert about_edits(editor.frame) == {}
        before = editor.frame.channels["camera/boxes"]
        shown = [before[row].tolist() for row in range(1, len(before))]
        editor.save()
    with np.load(path) as arrays:
        trimmed = {name: array[1:] if array.ndim else array for name, array in arrays.items()}
    np.savez(path, **trimmed)
    assert any(shown) and [b.tolist() for b in hf.load(path).channels["camera/boxes"]] == shown


def test_a_source_that_changed_first_is_reported_until_accepted(tmp_path, capsys):
    cam = image_folder(tmp_path / "cam")
    as_version_1(draw_and_save(cam, "cam", 5))
    (cam / "frame_0002.png").unlink()
    for number in range(2):
        with hf.edit(cam) as editor:
            assert [image for image, _ in shown_boxes(editor.frame)] == [6]
            message = about_edits(editor.frame)["edits_doubted"]
            editor.set_metadata("saves", number)
            editor.save()
        for format, name in (("coco", "out"), ("hframe", "out.hframe")):
            done = hf.export(cam, tmp_path / name, format, overwrite=True)
            assert message in done.notes and message in done.manifest["notes"]
    assert main(["edits", "accept", str(cam)]) == 0 and "Saved in" in capsys.readouterr().out
    assert about_edits(hf.load(cam)) == {}
    assert not any("edits" in note for note in hf.export(cam, tmp_path / "again", "coco").notes)


def test_two_sources_keep_their_edits_in_either_order(tmp_path):
    left = image_folder(tmp_path / "left/images")
    right = image_folder(tmp_path / "right/images", range(100, 110))
    draw_and_save([left, right], "images", 5)
    where = as_version_1(draw_and_save([left, right], "images/images", 2))
    assert boxed(hf.load([right, left])) == [5, 102] and boxed(hf.load([right, where])) == [102]
    draw_and_save(left, "images", 6)
    assert boxed(hf.load([right, left])) == [5, 6, 102]


def test_a_sub_folders_edits_show_in_its_parent(tmp_path):
    cam = image_folder(tmp_path / "run/cam")
    image_folder(tmp_path / "run/other", range(100, 110))
    as_version_1(draw_and_save(cam, "cam", 5))
    frame = hf.load(cam.parent)
    assert boxed(frame) == [5] and about_edits(frame) == {}


def test_a_match_by_equal_sizes_is_in_doubt_and_never_overwrites(tmp_path):
    first = image_folder(tmp_path / "run1", range(10), ".bmp")
    where = as_version_1(draw_and_save(first, "run1", 5))
    stored, renamed = where.read_bytes(), first.rename(tmp_path / "monday")
    with hf.edit(renamed) as editor:
        assert boxed(editor.frame) == [5] and "made on run1" in str(about_edits(editor.frame))
        assert editor.save().name == "monday.edits.hframe"
    assert where.read_bytes() == stored

"""Replacing an output deletes only what was exported, and what killed exports left."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import zarr
from support.small_recordings import content, drive, saved

import hfcore as hf
from hfcore.storage.files import staged

FOLDERS = ["folder", "coco", "yolo", "mot", "cvat", "lerobot"]


def export(out, format, **given):
    return hf.export(drive(4), out, format, unreviewed=True, overwrite=True, **given)


def assert_refused(out, added, write):
    before = content(out)
    with pytest.raises(hf.HyperframeError, match=added.name) as raised:
        write()
    assert raised.value.code == "added_files" and content(out) == before


@pytest.mark.parametrize("listed", [True, False], ids=["today", "0.1.0"])
@pytest.mark.parametrize("format", FOLDERS)
def test_files_added_to_an_export_stop_its_replacement(tmp_path, format, listed):
    given = {"validation": 0.5, "table": "csv"} if format in ("coco", "mot") else {}
    manifest = export(out := tmp_path / "out", format, **given).manifest
    if not listed:
        del manifest["files"]
        (out / "manifest.json").write_text(json.dumps(manifest))
    deepest = max(content(out), key=lambda file: len(file.parts))
    for added in (out / "notes.txt", deepest.with_stem(deepest.stem[:-1] + "9")):
        added.write_text("mine")
        assert_refused(out, added, lambda: export(out, "folder"))
        added.unlink()
    (out / ".DS_Store").touch()
    assert export(out, "folder", every=2).frames == 2 and list(tmp_path.iterdir()) == [out]


def test_files_and_arrays_added_to_a_zarr_store_stop_its_replacement(tmp_path):
    out = saved(tmp_path, name="out.zarr")
    with hf.edit(out) as editor:
        editor.set_box(editor.add_track("camera", "car"), 0, (1, 2, 3, 4))
        editor.save()
    hf.save(hf.load(out), out, overwrite=True)
    group = zarr.open_group(out)
    for key in ("mine", "channels/mine", "channels/imu/mine"):
        group.create_array(key, shape=(1,), dtype="u1")
        assert_refused(out, out / key, lambda: hf.save(drive(), out, overwrite=True))
        del group[key]
    (added := out / "channels/imu/values/notes.txt").touch()
    assert_refused(out, added, lambda: export(out, "zarr"))


def test_a_file_added_during_the_export_is_kept(tmp_path):
    added = export(out := tmp_path / "out", "folder").path / "notes.txt"
    with pytest.raises(hf.HyperframeError, match="notes"):
        export(out, "folder", progress=lambda done, total: done == total and added.touch())
    assert added.exists() and list(tmp_path.iterdir()) == [out]


def test_partial_files_go_once_their_writer_is_dead(tmp_path):
    code = (
        "import os, pathlib, sys\nfrom hfcore.storage.files import staged\n"
        "with staged(pathlib.Path(sys.argv[1]), True) as partial:\n"
        "    partial.mkdir(); (partial / 'a').touch(); os._exit(0)"
    )
    root = Path(hf.__file__).parents[1]
    subprocess.run([sys.executable, "-c", code, tmp_path / "other"], check=True, cwd=root)
    (killed,) = tmp_path.glob(".*.partial")
    with staged(tmp_path / "out", True) as running:
        running.mkdir()
        export(tmp_path / "out", "folder")
        assert running.exists() and not killed.exists()
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_what_has_no_lock_goes_only_when_old_and_never_with_added_files(tmp_path):
    fresh, stale = (tmp_path / f".out.0000000{n}.partial" for n in (1, 2))
    fresh.touch(), stale.touch(), os.utime(stale, (0, 0))
    plain, added_to = (tmp_path / f".out.0000000{n}.old" for n in (3, 4))
    for old in (plain, added_to):
        export(tmp_path / "a", "folder").path.rename(old)
    (added_to / "notes.txt").touch()
    export(tmp_path / "out", "folder")
    assert set(tmp_path.glob(".*")) == {fresh, added_to}

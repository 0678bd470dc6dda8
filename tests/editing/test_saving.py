import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest
from support.small_recordings import STORES, at, boxes, content, demos, labels, store
from support.video_files import write_video

import hfcore as hf
from hfcore.editing.workspace import Workspace
from hfcore.errors import ConflictError, ExistsError, ReadOnlyError
from hfcore.storage import edit_store

every_store = pytest.mark.parametrize("kind", STORES)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def draw(editor, label="car", row=2, x=1):
    track = editor.add_track("camera", label)
    editor.set_box(track, row, (x, 2, 3, 4))
    return track


def drawn_and_saved(path):
    with hf.edit(path) as editor:
        draw(editor)
        return editor.save()


def messages(frame):
    return " ".join(finding.message for finding in hf.check(frame))


ONE_BOX = {2: [(1, 2, 3, 4)]}


@every_store
def test_only_save_saves_and_undo_reaches_across_it(tmp_path, kind):
    path = store(tmp_path, kind)
    before = content(path)
    with hf.edit(path) as editor:
        draw(editor)
    assert content(path) == before and boxes(hf.load(path)) == {}
    with hf.edit(path) as editor:
        assert editor.recoverable == 0
        draw(editor)
        where = editor.save()
        assert boxes(hf.load(path)) == ONE_BOX
        assert editor.undo() and editor.unsaved == 1
        editor.save()
    assert boxes(hf.load(path)) == {}
    assert where.name == ("theirs.h5.edits.hframe" if kind == "sidecar" else path.name)
    assert (content(path) == before) == (kind == "sidecar")


SAVES_FOR_EVER = """
import sys, hfcore as hf
editor = hf.edit(sys.argv[1])
count = editor.frame.metadata.get("count", 0)
while True:
    count += 1
    editor.set_box(editor.add_track("camera", "car"), 0, (count, 1, 1, 1))
    editor.set_metadata("count", count)
    editor.save()
    print(count, flush=True)
"""


@posix
@every_store
def test_a_killed_save_leaves_the_old_state_or_the_new(tmp_path, kind):
    path, chance = store(tmp_path, kind), random.Random(kind)
    for _ in range(int(os.environ.get("HFVIEWER_TEST_KILLS", 3))):
        command = [sys.executable, "-c", SAVES_FOR_EVER, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            first = child.stdout.readline()
            time.sleep(chance.uniform(0, 0.1))
            child.kill()
            confirmed = int([first, *child.stdout.read().split()][-1])
        frame = hf.load(path)
        count = frame.metadata["count"]
        assert count in (confirmed, confirmed + 1)
        assert [box[0] for box in boxes(frame)[0]] == list(range(1, count + 1))
        assert frame.channels["camera"][19][0, 0, 0] == 95
    drawn_and_saved(path)
    assert not list(tmp_path.glob(".*.partial"))


@posix
def test_unsaved_edits_are_offered_back_after_a_kill(tmp_path):
    path = store(tmp_path, "sidecar")
    script = (
        "import sys, hfcore as hf; editor = hf.edit(sys.argv[1]);"
        "editor.set_box(editor.add_track('camera', 'car'), 2, (1, 2, 3, 4));"
        "print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], **pipes) as child:
        child.stdout.readline()
        with hf.edit(path) as editor:
            assert editor.recoverable == 0, "a living editor's journal is its own"
        child.kill()
    assert boxes(hf.load(path)) == {}
    with hf.edit(path) as editor:
        assert editor.recoverable == 2
    with hf.edit(path) as editor:
        draw(editor, "bus", x=9)
        editor.recover()
        assert boxes(editor.frame) == {2: [(9, 2, 3, 4), (1, 2, 3, 4)]}
        assert editor.undo() and boxes(editor.frame) == {2: [(9, 2, 3, 4)]}
    assert hf.edit(path).recoverable == 0


def crash_after(path, work):
    with pytest.raises(ZeroDivisionError), hf.edit(path) as editor:
        work(editor)
        raise ZeroDivisionError
    return editor.history.journal._path


def test_a_cut_journal_gives_back_its_whole_lines(tmp_path):
    path = store(tmp_path, "hframe")
    journal = crash_after(path, lambda editor: (draw(editor), editor.set_metadata("lost", 1)))
    journal.write_bytes(journal.read_bytes()[:-9])
    with hf.edit(path) as editor:
        editor.recover()
        assert boxes(editor.frame) == ONE_BOX and "lost" not in editor.frame.metadata


def test_a_journal_that_changes_nothing_is_not_offered(tmp_path):
    path = store(tmp_path, "hframe")
    crash_after(path, lambda editor: editor.remove_range(editor.add_label(at(1), at(2), "x")))
    assert hf.edit(path).recoverable == 0


def test_recovery_keeps_what_was_saved_since_the_crash(tmp_path):
    path = store(tmp_path, "hframe")
    crash_after(path, lambda editor: draw(editor, "bus", x=9))
    drawn_and_saved(path)
    with hf.edit(path) as editor:
        editor.recover()
        assert boxes(editor.frame, fields=("x", "label")) == {2: [(1, "car"), (9, "bus")]}


@every_store
@pytest.mark.parametrize(
    ("answer", "kept"), [("merge", ["car", "bus"]), ("overwrite", ["bus"])], ids=str
)
def test_a_second_editor_must_choose(tmp_path, kind, answer, kept):
    path = store(tmp_path, kind)
    with hf.edit(path) as second:
        drawn_and_saved(path)
        draw(second, "bus")
        with pytest.raises(ConflictError, match="another editor"):
            second.save()
        assert boxes(hf.load(path), fields=["label"]) == {2: [("car",)]} and second.unsaved == 2
        second.save(conflict=answer)
        assert second.unsaved == 0
        for frame in (second.frame, hf.load(path)):
            assert [label for (label,) in boxes(frame, fields=["label"])[2]] == kept
            keys = [item["key"] for item in frame.metadata["hfviewer"]["classes"]]
            assert len(set(keys)) == len(kept)
        draw(second, row=5)
        second.save()


def test_saving_no_change_troubles_no_other_editor(tmp_path):
    path = store(tmp_path, "hframe")
    drawn_and_saved(path)
    with hf.edit(path) as first, hf.edit(path) as second:
        first.save()
        draw(second, row=5)
        second.save()
    assert list(boxes(hf.load(path))) == [2, 5]


def test_a_changed_source_is_reported_and_keeps_its_edits(tmp_path):
    path = store(tmp_path, "sidecar")
    with hf.edit(path) as editor:
        draw(editor), draw(editor, row=15)
        editor.save()
    assert "has changed" not in messages(hf.load(path))
    store(tmp_path, "sidecar", frames=10)
    with hf.edit(path) as editor:
        assert boxes(editor.frame) == ONE_BOX
        assert "has changed" in messages(editor.frame) and "1 keyframe" in messages(editor.frame)
        editor.set_metadata("seen", True)
        editor.save()
    store(tmp_path, "sidecar")
    assert list(boxes(hf.load(path))) == [2, 15]


def test_edits_follow_a_move_and_a_rename(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    sidecar = drawn_and_saved(store(tmp_path / "a", "sidecar"))
    folder = (tmp_path / "a").rename(tmp_path / "b")
    assert boxes(hf.load(folder / "theirs.h5")) == ONE_BOX
    path = (folder / "theirs.h5").rename(folder / "renamed.h5")
    assert boxes(hf.load(folder / sidecar.name)) == ONE_BOX
    with hf.edit(path) as editor:
        assert boxes(editor.frame) == ONE_BOX and "has changed" not in messages(editor.frame)
        draw(editor, row=5)
        editor.save()
    monkeypatch.setenv("HFVIEWER_HOME", str(tmp_path / "another computer"))
    assert list(boxes(hf.load(path))) == [2, 5]
    path.unlink()
    with pytest.raises(hf.HyperframeError, match=r"renamed\.h5 is not there"):
        hf.load(folder / sidecar.name)


@every_store
def test_a_read_only_place_is_refused_and_another_is_remembered(tmp_path, kind):
    (folder := tmp_path / "locked").mkdir()
    path = store(folder, kind)
    before, other = content(folder), tmp_path / "mine.edits.hframe"
    path.chmod(0o555), folder.chmod(0o555)
    with hf.edit(path) as editor:
        draw(editor)
        with pytest.raises(ReadOnlyError, match="read-only"):
            editor.save()
        assert editor.unsaved == 2 and editor.save(other) == other
        draw(editor, row=5)
        assert editor.save() == other
    assert content(folder) == before
    for opened in (path, other, [path, other]):
        assert list(boxes(hf.load(opened))) == [2, 5]
    path.chmod(0o755), folder.chmod(0o755)


def test_saving_elsewhere_replaces_nothing_unasked(tmp_path):
    path, other = store(tmp_path, "hframe"), tmp_path / "mine.edits.hframe"
    other.write_text("precious")
    with hf.edit(path) as editor:
        with pytest.raises(ExistsError):
            editor.save(other)
        with pytest.raises(hf.HyperframeError, match=r"ends in \.edits\.hframe"):
            editor.save(tmp_path / "copy.hframe")
    assert other.read_text() == "precious"


@posix
@every_store
def test_a_full_disk_loses_nothing(tmp_path, kind):
    import resource

    path = store(tmp_path, kind)
    where, noise = drawn_and_saved(path), np.random.default_rng(0).bytes(100_000).hex()
    limits, size = resource.getrlimit(resource.RLIMIT_FSIZE), where.stat().st_size
    with hf.edit(path) as editor:
        editor.set_metadata("noise", noise)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 2000, limits[1]))
        try:
            with pytest.raises(hf.HyperframeError, match="the disk is full"):
                editor.save()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        old = hf.load(path)
        assert boxes(old) == ONE_BOX and "noise" not in old.metadata and editor.unsaved == 1
        assert not list(tmp_path.glob(".*.partial"))
        editor.save()
    assert hf.load(path).metadata["noise"] == noise


def test_a_large_hdf5_file_takes_a_sidecar_that_starts_from_its_edits(tmp_path, monkeypatch):
    path = store(tmp_path, "h5")
    drawn_and_saved(path)
    before = content(path)
    monkeypatch.setattr(edit_store, "LARGEST_HDF5", 1000)
    with hf.edit(path) as editor:
        assert "saved beside it" in messages(editor.frame)
        draw(editor, row=5)
        assert editor.save().name == "run.h5.edits.hframe"
    assert content(path) == before and list(boxes(hf.load(path))) == [2, 5]


@pytest.mark.parametrize("share", [0, 0.02, 0.95])
def test_a_cut_sidecar_is_not_taken_for_no_edits(tmp_path, share):
    path = store(tmp_path, "sidecar")
    where = drawn_and_saved(path)
    os.truncate(where, int(where.stat().st_size * share))
    with pytest.raises(hf.HyperframeError, match=where.name):
        hf.load(path)


def test_each_episode_has_its_own_edits_and_editors_do_not_clash(tmp_path):
    path = demos(tmp_path)
    with hf.edit(path, episode=0) as first, hf.edit(path, episode="demo_2") as last:
        first.add_label(0, 0.2, "reach")
        last.add_label(None, None, "fumbled")
        first.save(), last.save()
    found = [labels(hf.load(path, episode=number)) for number in range(3)]
    assert found == [[(0, 200_000_000, "reach")], [], [(0, 900_000_001, "fumbled")]]


@pytest.mark.parametrize("kind", ["hframe", "sidecar"])
def test_an_episode_file_has_its_edits_alone_and_in_its_folder(tmp_path, kind):
    (folder := tmp_path / "episodes").mkdir()
    paths = []
    for number in range(2):
        made = store(folder, kind)
        paths.append(made.rename(folder / f"episode_{number}{made.suffix}"))
    drawn_and_saved(paths[0])
    with hf.edit(folder, episode=1) as editor:
        draw(editor, row=5)
        editor.save()
    for path, rows in zip(paths, ([2], [5]), strict=True):
        for frame in (hf.load(path), hf.load(folder, episode=path.name)):
            assert list(boxes(frame)) == rows and "not shown" not in messages(frame)
    assert hf.export(folder, tmp_path / "out", "coco").frames == 2
    drawn_and_saved(paths[1])
    assert list(boxes(hf.load(paths[1]))) == [2, 5]
    assert "not shown" in messages(hf.load(folder, episode=1))


def test_a_workspace_saves_all_its_episodes_at_once(tmp_path):
    path = demos(tmp_path)
    workspace, editor = Workspace.of(hf.load(path, episode=1))
    editor.set_kept(False)
    workspace.editor("demo_2").set_metadata("grade", 3)
    assert workspace.unsaved == 2 and workspace.editor(1) is editor
    asked = workspace.snapshots(editor)
    for owner, written in workspace.write(asked, None, "raise").items():
        owner.note_saved(asked[owner], written)
    assert workspace.unsaved == 0 and workspace.frame("demo_0").metadata.get("grade") is None
    workspace.close()
    assert hf.load(path, episode=1).metadata["hfviewer"]["rejected"] is True
    assert hf.load(path, episode=2).metadata["grade"] == 3


def test_edits_follow_sources_whose_channels_are_named_after_the_file(tmp_path):
    paths = [write_video(tmp_path / "clip.mp4", range(9)), tmp_path / "imu.csv"]
    paths[1].write_text("v\n" + "".join(f"{n % 3}\n" for n in range(30)))
    with hf.edit(paths, rate=100) as editor:
        editor.set_box(editor.add_track("clip", "car"), 2, (1, 2, 3, 4))
        editor.set_clock("imu", "2ms")
        editor.exclude(0.1, 0.2, channel="imu")
        editor.set_alignment(target="clip", tolerance={"imu": "9ms"})
        editor.save()
    paths = [paths[0].rename(tmp_path / "z.mp4"), paths[1].rename(tmp_path / "gyro.csv")]
    for _ in range(2):
        with hf.edit(paths) as editor:
            gyro, ours = editor.frame.channels["gyro"], editor.frame.metadata["hfviewer"]
            assert boxes(editor.frame, "z") == {2: [(1, 2, 3, 4)]}
            assert (gyro.timestamps[1], gyro.valid.sum()) == (0.012, 20)
            assert (ours["alignment"]["target"], *ours["alignment"]["tolerances_ns"]) == (
                "z",
                "gyro",
            )
            editor.save()

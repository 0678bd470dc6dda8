"""What an edit costs follows the edit. Sizes and counts of work are measured here, never time."""

import numpy as np
import pytest
from support.small_recordings import at, blank_camera, boxes, labels, saved

import hfcore as hf
from hfcore.model.annotations.ranges import Range
from hfcore.storage import hframe_edits


def test_a_keyframe_takes_the_same_room_in_the_journal_and_undo_on_a_long_track(tmp_path):
    with hf.edit(blank_camera(tmp_path, 400, (8, 8))) as editor:
        track, history, sizes = editor.add_track("camera", "car"), editor.history, []
        for row in range(300):
            editor.set_box(track, row, (1, 1, 3, 3))
            sizes.append(history.journal._path.stat().st_size)
        assert sizes[-1] - sizes[-101] < 1.2 * (sizes[100] - sizes[0])
        (patch,) = history._steps.done[-1].change.values()
        assert (len(patch.changed.keys), patch.removed.tolist()) == (0, [299])
        for _ in range(298):
            editor.undo()
        assert list(boxes(editor.frame)) == [0, 1]


@pytest.mark.parametrize("kind", ["add_label", "exclude"])
def test_a_range_edit_resolves_only_that_range(tmp_path, monkeypatch, kind):
    with hf.edit(saved(tmp_path)) as editor:
        for number in range(200):
            getattr(editor, kind)(at(number / 20), at(number / 20 + 0.01), "x")
        assert len(editor.frame.context.spans) == 200
        resolved, resolve = [], Range.resolve

        def counting(item, *arguments, **named):
            resolved.append(item.id)
            return resolve(item, *arguments, **named)

        monkeypatch.setattr(Range, "resolve", counting)
        number = getattr(editor, kind)(at(15), at(16), "y")
        assert len(editor.frame.context.spans) == 201 and resolved == [number]


def test_ranges_edited_one_by_one_equal_those_opened_at_once(tmp_path):
    rng, path = np.random.default_rng(0), saved(tmp_path)
    with hf.edit(path) as editor:
        for step in range(120):
            start, numbers = rng.uniform(0, 15), list(editor.history.edits.ranges)
            times = at(start), at(start + rng.uniform(0.1, 4))
            if step % 3 == 2:
                editor.remove_range(numbers[rng.integers(len(numbers))])
            elif step % 7 == 6:
                editor.set_range(numbers[rng.integers(len(numbers))], *times)
            elif step % 11 == 10:
                editor.set_clock("imu", f"{step}ms")
            else:
                add = editor.exclude if step % 2 else editor.add_label
                add(*times, str(step), [None, "imu", "camera"][rng.integers(3)])
            shown = editor.frame
            if step % 10 == 9:
                loaded = hf.load(editor.save())
                assert labels(shown) == labels(loaded) and shown.metadata == loaded.metadata
                for name in ("camera", "imu"):
                    assert np.array_equal(shown.channels[name].valid, loaded.channels[name].valid)


@pytest.mark.parametrize("reopened", [False, True])
def test_a_save_into_a_hframe_appends_only_what_changed(tmp_path, reopened):
    path = blank_camera(tmp_path, 400, (8, 8))
    editor = hf.edit(path)
    track = editor.add_track("camera", "car")
    for row in range(380):
        editor.set_box(track, row, (row, 1, 3, 3))
    sizes = [path.stat().st_size, editor.save().stat().st_size]
    for row in range(380, 390):
        if reopened:
            editor.close()
            editor = hf.edit(path)
        editor.set_box(track, row, (row, 1, 3, 3))
        sizes.append(editor.save().stat().st_size)
    editor.close()
    whole, *updates = np.diff(sizes)
    assert max(updates) < whole / 15
    assert boxes(hf.load(path), fields=["x"]) == {row: [(row,)] for row in range(390)}
    stored = hframe_edits.read(path).records(None, [path])["camera"].samples.by_position
    assert stored.keys() >= set(range(390))


def test_many_saves_stay_in_proportion(tmp_path):
    path = saved(tmp_path)
    bare, reader = path.stat().st_size, hf.load(path)
    with hf.edit(path) as editor:
        for number in range(100):
            editor.add_label(at(number / 10), at(number / 10 + 1), "x")
            editor.save()
        hf.save(editor.frame, tmp_path / "copy.hframe")
    edits = (tmp_path / "copy.hframe").stat().st_size - bare
    assert path.stat().st_size - bare < 15 * edits, "a hundred whole copies would be 50 times"
    assert len(labels(hf.load(path))) == 100 and reader.channels["camera"][19][0, 0, 0] == 95
    assert not [f for f in hf.check(hf.load(path), deep=True) if f.kind == "unreadable"]

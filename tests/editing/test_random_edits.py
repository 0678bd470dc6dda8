"""Random edits, undos, saves, crashes and changes of the sources, against plain models."""

import copy
import itertools
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.numbered_images import boxed, draw_on, image_folder, number_of, renumber, write_image
from support.small_recordings import START_NS, STEP_NS, STORES, labels, store

import hfcore as hf

FRAMES = 8
rows = st.integers(0, FRAMES - 1)
names = st.sampled_from(["car", "=1+1", "行人"])
rectangles = st.tuples(*[st.integers(1, 40)] * 4)
picks = st.integers(0, 100)


def state_on(keys, row):
    """(box, hidden) on a row, from {row: (box, outside)}."""
    before = max((r for r in keys if r <= row), default=min(keys))
    after = min((r for r in keys if r >= row), default=max(keys))
    share = (row - before) / (after - before) if after > before else 0
    box = tuple(a + (b - a) * share for a, b in zip(keys[before][0], keys[after][0], strict=True))
    return box, keys[before][1] or not min(keys) <= row <= max(keys)


def shown_rows(keys):
    return [row for row in range(FRAMES) if keys and not state_on(keys, row)[1]]


class Edits(RuleBasedStateMachine):
    def __init__(self, original):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=original.parent))
        self.path = self.folder / original.name
        (shutil.copytree if original.is_dir() else shutil.copy)(original, self.path)
        self.editor = hf.edit(self.path)
        self.now = {"tracks": {}, "ranges": {}, "shift": 0, "metadata": {}}
        self.saved, self.done, self.undone = self.now, [], []

    def teardown(self):
        self.editor.close()
        shutil.rmtree(self.folder)

    def step(self):
        self.done, self.undone = [*self.done, self.now], []
        self.now = copy.deepcopy(self.now)
        return self.now

    def pick(self, section, number):
        return sorted(self.now[section])[number % len(self.now[section])]

    def time_ns(self, row):
        return START_NS + row * STEP_NS + self.now["shift"]

    @rule(label=names, row=rows, box=rectangles)
    def new_track(self, label, row, box):
        track = self.editor.add_track("camera", label)
        self.step()["tracks"][track] = {"label": label, "keys": {}}
        self.editor.set_box(track, row, box)
        self.step()["tracks"][track]["keys"][row] = (box, False)

    @precondition(lambda self: self.now["tracks"])
    @rule(pick=picks, row=rows, box=rectangles, what=st.sampled_from("bbbokstr"), label=names)
    def change_track(self, pick, row, box, what, label):
        track = self.pick("tracks", pick)
        keys = self.now["tracks"][track]["keys"]
        seen = shown_rows(keys)
        if what == "b":
            self.editor.set_box(track, row, box)
            self.step()["tracks"][track]["keys"][row] = (box, False)
        elif what == "o" and keys:
            self.editor.set_outside(track, row)
            self.step()["tracks"][track]["keys"][row] = (state_on(keys, row)[0], True)
        elif what == "k" and keys:
            row = sorted(keys)[row % len(keys)]
            self.editor.remove_keyframe(track, row)
            rest = self.step()["tracks"][track]["keys"]
            del rest[row]
            if all(outside for _, outside in rest.values()):
                del self.now["tracks"][track]
        elif what == "s" and seen and seen[0] < row <= seen[-1]:
            new = self.editor.split_track(track, row)
            both = keys | {r: state_on(keys, r) for r in (row - 1, row)}
            tracks = self.step()["tracks"]
            tracks[new] = tracks[track] | {"keys": {r: k for r, k in both.items() if r >= row}}
            tracks[track]["keys"] = {r: k for r, k in both.items() if r < row}
        elif what == "t" and label != self.now["tracks"][track]["label"]:
            self.editor.set_track_label(track, label)
            self.step()["tracks"][track]["label"] = label
        elif what == "r":
            self.editor.remove_track(track)
            del self.step()["tracks"][track]

    @rule(a=rows, b=rows, label=names, excluded=st.booleans())
    def new_range(self, a, b, label, excluded):
        if a < b:
            add = self.editor.exclude if excluded else self.editor.add_label
            number = add(f"{self.time_ns(a)}ns", f"{self.time_ns(b)}ns", label)
            self.step()["ranges"][number] = (a, b, label, excluded)

    @precondition(lambda self: self.now["ranges"])
    @rule(pick=picks)
    def remove_range(self, pick):
        number = self.pick("ranges", pick)
        self.editor.remove_range(number)
        del self.step()["ranges"][number]

    @rule(shift=st.sampled_from([0, -40_000_000, 7]), value=st.sampled_from([1, "x", {"a": [2]}]))
    def clock_and_metadata(self, shift, value):
        self.editor.set_clock("camera", f"{shift}ns")
        if shift != self.now["shift"]:
            self.step()["shift"] = shift
        self.editor.set_metadata("scene", value)
        if value != self.now["metadata"].get("scene"):
            self.step()["metadata"]["scene"] = value

    @rule(count=st.integers(1, 3), back=st.booleans())
    def undo_or_redo(self, count, back):
        source, to = (self.done, self.undone) if back else (self.undone, self.done)
        for _ in range(count):
            assert (self.editor.undo() if back else self.editor.redo()) == bool(source)
            if source:
                to.append(self.now)
                self.now = source.pop()

    @rule()
    def save(self):
        self.editor.save()
        self.saved = self.now
        assert self.editor.unsaved == 0
        self.compare(hf.load(self.path))

    @rule(crash=st.booleans())
    def reopen(self, crash):
        self.editor.__exit__(RuntimeError if crash else None)
        self.editor, lost = hf.edit(self.path), self.now
        self.now, self.done, self.undone = self.saved, [], []
        self.compare(self.editor.frame)
        assert crash or not self.editor.recoverable
        if crash and self.editor.recoverable:
            self.editor.recover()
            self.now, self.done = lost, [self.saved]
        elif crash:
            assert lost == self.saved

    @invariant()
    def agrees(self):
        self.compare(self.editor.frame)

    def compare(self, frame):
        channel = frame.channels.get("camera/boxes")
        for row in range(FRAMES):
            wanted = [
                (number, track["label"], *np.round(state_on(track["keys"], row)[0], 6))
                for number, track in sorted(self.now["tracks"].items())
                if row in shown_rows(track["keys"])
            ]
            found = [] if channel is None else channel[row].tolist()
            assert [(b[4], b[5], *np.round(b[:4], 6)) for b in found] == wanted
        ranges = self.now["ranges"].values()
        wanted = [(self.time_ns(a), self.time_ns(b), text) for a, b, text, out in ranges if not out]
        assert sorted(labels(frame)) == sorted(wanted)
        valid = [not any(a <= row < b and out for a, b, _, out in ranges) for row in range(FRAMES)]
        assert frame.channels["camera"].valid.tolist() == valid
        assert frame.channels["camera"].timestamps_ns[0] == self.time_ns(0)
        assert frame.metadata.get("scene") == self.now["metadata"].get("scene")


@pytest.mark.parametrize("kind", STORES)
def test_random_edits_agree_with_a_plain_model(tmp_path, kind):
    original = store(tmp_path, kind, FRAMES)
    budget = settings(max_examples={"hframe": 25, "zarr": 2}.get(kind, 8), stateful_step_count=30)
    run_state_machine_as_test(lambda: Edits(original), settings=budget)


class ChangingSources(RuleBasedStateMachine):
    """Two cameras of one name, whose files and folders change while they are open or closed."""

    def __init__(self, parent):
        super().__init__()
        self.top = Path(tempfile.mkdtemp(dir=parent))
        self.root, self.sides = self.top / "day", ["left", "right"]
        self.fresh = itertools.count(20)
        self.images = {}
        for side, numbers in (("left", range(10)), ("right", range(10, 20))):
            image_folder(self.root / side / "images", numbers)
            self.images[side] = list(numbers)
        self.deleted = []
        self.saved = []
        self.open()

    def open(self):
        self.editor = hf.edit([self.root / side / "images" for side in self.sides])
        self.drawn, self.stale = list(self.saved), False

    def teardown(self):
        self.editor.close()
        shutil.rmtree(self.top)

    def check(self, frame, drawn):
        """`boxed` fails if a box is on another image. None may be lost, either."""
        present = [n for numbers in self.images.values() for n in numbers]
        assert boxed(frame) == sorted(number for number in drawn if number in present)
        aside = sum(f.count for f in hf.check(frame) if f.code == "edits_set_aside")
        assert aside == sum(number not in present for number in drawn)

    @rule(pick=picks, second=st.booleans())
    def draw(self, pick, second):
        if self.stale:
            self.reopen("save", False)
        camera = "images/images" if second else "images"
        row = pick % len(self.editor.frame.channels[camera])
        draw_on(self.editor, camera, row)
        self.drawn.append(number_of(self.editor.frame.channels[camera][row]))

    @rule(
        side=st.sampled_from(["left", "right"]),
        what=st.sampled_from(["delete", "insert", "restore", "overwrite", "swap"]),
        a=picks,
        b=picks,
        renumbered=st.booleans(),
    )
    def change_files(self, side, what, a, b, renumbered):
        folder, numbers = self.root / side / "images", self.images[side]
        files = sorted(folder.iterdir())
        a, b = a % len(files), b % len(files)
        back = [
            (n, name) for s, n, name in self.deleted if s == side and not (folder / name).exists()
        ]
        if what == "delete" and len(files) > 4:
            files[a].unlink()
            self.deleted.append((side, numbers[a], files[a].name))
        elif what == "restore" and back:
            self.deleted.remove((side, *back[0]))
            write_image(folder / back[0][1], back[0][0])
        elif what == "insert":
            number = next(self.fresh)
            write_image(files[a].with_stem(f"{files[a].stem}_{number}"), number)
        elif what == "overwrite":
            write_image(files[a], next(self.fresh))
        elif what == "swap":
            write_image(files[a], numbers[b]), write_image(files[b], numbers[a])
        if renumbered:
            renumber(folder)
        self.images[side] = [number_of(image) for image in hf.load(folder).channels["images"]]
        self.deleted = [entry for entry in self.deleted if not renumbered or entry[0] != side]
        self.stale = True

    @rule(ending=st.sampled_from(["save", "crash", "discard"]), other_order=st.booleans())
    def reopen(self, ending, other_order):
        drawn = self.drawn
        if ending == "save":
            self.editor.save()
            self.saved = drawn
        self.editor.__exit__(RuntimeError if ending == "crash" else None)
        self.sides = self.sides[::-1] if other_order else self.sides
        self.open()
        self.check(self.editor.frame, self.saved)
        if ending == "crash":
            self.editor.recover()
            self.drawn = drawn
            self.check(self.editor.frame, drawn)

    @rule()
    def move(self):
        self.editor.save()
        self.editor.close()
        self.saved = self.drawn
        self.root = self.root.rename(self.top / f"day{next(self.fresh)}")
        self.open()
        self.check(self.editor.frame, self.saved)


def test_boxes_stay_on_their_images_while_the_sources_change(tmp_path):
    budget = settings(
        max_examples=int(os.environ.get("HFVIEWER_TEST_EXAMPLES", 20)), stateful_step_count=20
    )
    run_state_machine_as_test(lambda: ChangingSources(tmp_path), settings=budget)

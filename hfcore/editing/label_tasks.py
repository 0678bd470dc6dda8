"""Of a label file that covers several videos or tables, which labels are for which channel."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PureWindowsPath

from hfcore.editing.image_names import file_stems, original_stem, rows_by_stem
from hfcore.errors import HyperframeError
from hfcore.labelformats.base import Labels
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors

_LISTED_TASKS = 5


def _spelled(name: str) -> str:
    """Uploading replaces a name's spaces, and Windows ignores its case."""
    return name.casefold().replace(" ", "_")


class ChannelNames:
    """Finds the channels that a label file means by the name of a file or of a task."""

    def __init__(self, frame: Hyperframe, names: list[str]) -> None:
        self._channels: dict[str, list[str]] = {}
        for name in names:
            for known in file_stems(frame, name):
                self._channels.setdefault(_spelled(known), []).append(name)

    def of(self, text: str) -> list[str]:
        spellings = (text, PureWindowsPath(text).name, PureWindowsPath(text).stem)
        for spelling in (*spellings, original_stem(text)):
            if found := self._channels.get(_spelled(spelling)):
                return found
        return []


def _unmatched(tasks: list[Labels], found: list[Labels], name: str) -> HyperframeError:
    names = (PureWindowsPath(task.made_for[0]).name for task in found or tasks if task.made_for)
    listed = ", ".join(list(dict.fromkeys(names))[:_LISTED_TASKS])
    return HyperframeError(
        f"It holds {len(tasks)} tasks, and {len(found) or 'none'} of them have the name of "
        f"{name} ({listed}). Export that one's task alone.",
        code="ambiguous",
    )


def _note_other_name(task: Labels, labels: Labels) -> None:
    if task.made_for and task.made_for[0] != task.title:
        name = PureWindowsPath(task.made_for[0]).name
        labels.notes.append(f"They were made for {name}, and no channel here has that name.")


def box_tasks(frame: Hyperframe, labels: Labels, camera: str, alone: bool) -> dict[str, Labels]:
    """The labels of `camera` and, unless `alone`, of each other camera that a task names."""
    if not labels.tasks:
        return {camera: labels}
    cameras = [name for name, channel in frame.channels.items() if channel.kind == "image"]
    names = ChannelNames(frame, cameras)
    chosen: dict[str, list[Labels]] = {}
    free = []
    for task in labels.tasks:
        meant = next(filter(None, map(names.of, task.made_for)), [])
        if camera in meant or len(meant) != 1:
            free.append(task)
        if camera in meant or len(meant) == 1:
            chosen.setdefault(camera if camera in meant else meant[0], []).append(task)
    if alone:
        chosen = {name: tasks for name, tasks in chosen.items() if name == camera}
    shared_out = _tasks_with_images_of(frame, camera, free)
    for name, tasks in chosen.items():
        if len(tasks) > 1 and not (shared_out and name == camera):
            raise _unmatched(labels.tasks, tasks, name)
    if shared_out:
        chosen[camera] = shared_out
    if not chosen and len(labels.tasks) > 1:
        raise _unmatched(labels.tasks, [], camera)
    if not chosen:
        chosen[camera] = labels.tasks
        _note_other_name(labels.tasks[0], labels)
    taken = {id(task) for tasks in chosen.values() for task in tasks}
    labels.skipped["boxes of the project's other tasks"] = sum(
        not shape.outside for task in labels.tasks if id(task) not in taken for shape in task.shapes
    )
    return {name: _merged(tasks, labels) for name, tasks in chosen.items()}


def _tasks_with_images_of(frame: Hyperframe, camera: str, tasks: list[Labels]) -> list[Labels]:
    """A folder's images may be shared out among tasks, as long as no two tasks claim one."""
    stems = rows_by_stem(frame.channels[camera]).keys()
    held = [{PureWindowsPath(str(image)).stem for image in task.images} & stems for task in tasks]
    if sum(map(len, held)) > len(set().union(*held)):
        return []
    return [task for task, own in zip(tasks, held, strict=True) if own]


def _merged(tasks: list[Labels], whole: Labels) -> Labels:
    """The tasks as one, which reports into the whole file's notes and counts."""
    for task in tasks:
        take_report(whole, task)
    return replace(
        tasks[0],
        notes=whole.notes,
        skipped=whole.skipped,
        converted=whole.converted,
        shapes=[shape for task in tasks for shape in task.shapes],
        images=[image for task in tasks for image in task.images],
        sizes={image: size for task in tasks for image, size in task.sizes.items()},
        unboxed={image for task in tasks for image in task.unboxed},
    )


def take_report(whole: Labels, task: Labels) -> None:
    """Move a task's notes and counts to the file's."""
    if task is not whole:
        whole.notes += task.notes
        whole.skipped.update(task.skipped)
        task.notes.clear()
        task.skipped.clear()


def range_tasks(
    frame: Hyperframe, labels: Labels, channel: str | None
) -> list[tuple[Labels, str | None, str]]:
    """The tasks for this recording, each with the channel that it names and its name for it."""
    tasks = labels.tasks or [labels]
    filled = {name: found for name, found in sensors(frame.channels).items() if len(found)}
    # A video's sound goes by the same file name as its images, which the times count from.
    names = ChannelNames(frame, sorted(filled, key=lambda name: filled[name].kind != "image"))
    chosen: list[tuple[Labels, str | None, str]] = []
    for task in tasks:
        meant = [(name, text) for text in task.made_for for name in names.of(text)]
        if meant:
            name, text = next((pair for pair in meant if pair[0] == channel), meant[0])
            chosen.append((task, name, text))
    chosen = [entry for entry in chosen if entry[1] == channel] or chosen
    if not chosen and len(tasks) > 1:
        raise _unmatched(tasks, [], channel or "this recording or its channels")
    if not chosen:
        _note_other_name(tasks[0], labels)
        chosen = [(tasks[0], channel if tasks[0].made_for and channel in filled else None, "")]
    taken = {id(task) for task, _, _ in chosen}
    labels.skipped["ranges of other videos or tasks"] = sum(
        len(task.ranges) + len(task.numbered_ranges) for task in tasks if id(task) not in taken
    )
    return chosen

"""The episode table, the preview of idle trimming, the task text and playing on."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from support.driver import CTRL, PLAIN, SHIFT
from support.robot_demos import TASKS, write_demos

import hfcore as hf
from hfviewer.inspector.episode_model import COLUMNS

TITLES = [column.title for column in COLUMNS]


@pytest.fixture
def ui(show, tmp_path):
    driver = show(write_demos(tmp_path / "demos.hdf5"))
    driver.wait_until(lambda: not driver.session.episodes.unread)
    return driver


def cells(ui, title):
    model = ui.window.episodes.model
    return [model.index(row, TITLES.index(title)).data() for row in range(model.rowCount())]


def click_row(ui, row, modifiers=PLAIN):
    table = ui.window.episodes.table
    ui.click(table.viewport(), table.visualRect(table.model().index(row, 0)).center(), modifiers)


def test_a_verdict_goes_to_the_selection_and_is_undone_at_once(ui, tmp_path):
    click_row(ui, 1)
    click_row(ui, 3, SHIFT)
    click_row(ui, 2, CTRL)
    assert ui.session.episodes.current == "demo_1"
    ui.window.episodes.table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    ui.key("U")
    assert cells(ui, "Kept") == ["no", "yes", "no", "yes"]
    assert cells(ui, "Reviewed") == ["yes", "no", "yes", "no"]
    ui.key("Ctrl+Z")
    assert cells(ui, "Kept") == ["yes"] * 4
    ui.key("Ctrl+Shift+Z", "Ctrl+S")
    done = hf.export(tmp_path / "demos.hdf5", tmp_path / "kept.hframe")
    assert done.manifest["rejected_episodes"] == ["demo_1", "demo_3"]


def test_a_verdict_is_undone_from_the_episode_that_it_opened(ui):
    said = []
    ui.session.said.connect(said.append)
    ui.key("U", "U")
    assert ui.session.episodes.current == "demo_2"
    ui.key("Ctrl+Z")
    assert cells(ui, "Kept") == ["no", "yes", "yes", "yes"]
    assert said[-1] == "Undid “Reject” in demo_1."
    ui.key("Ctrl+Z", "Ctrl+Shift+Z")
    assert cells(ui, "Reviewed") == ["yes", "no", "no", "no"]


def test_the_filter_limits_the_list_the_selection_and_stepping(ui):
    card = ui.window.episodes
    assert cells(ui, "Success") == ["yes", "no", "yes", "no"]
    ui.key("Ctrl+Shift+A")
    ui.type(card.filter, "DOOR the")
    assert cells(ui, "Task") == ["open the door", "close the door"]
    ui.key("U")
    card.filter.clear()
    assert cells(ui, "Kept") == ["yes", "no", "yes", "no"]
    ui.pick(card.only, "Not reviewed")
    ui.key("Y")
    assert cells(ui, "Episode") == ["demo_2"]
    assert ui.session.episodes.current == "demo_2"


def test_trimming_is_previewed_and_removed_for_all(ui):
    ui.act("trim_all")
    assert ui.dialog.message.text().startswith("3 idle starts and 4 idle ends in 4 episodes")
    assert np.ravel(ui.dialog.chart.plot.shaded) == pytest.approx([0, 1.5, 4, 5], abs=0.15)
    ui.dialog.threshold.setFocus()
    ui.key("Ctrl+A", "1", "0")
    ui.press("Trim")  # What was typed has not been previewed yet.
    assert (ui.dialog.plan.threshold, ui.document.workspace.unsaved) == (0.1, 0)
    ui.press("Trim")
    assert cells(ui, "Trimmed") == ["1.0 s", "1.5 s", "2.0 s", "2.5 s"]
    ui.act("untrim")
    assert cells(ui, "Trimmed") == ["–"] * 4
    click_row(ui, 2, CTRL)
    ui.act("trim_all")
    ui.press("Trim")
    assert cells(ui, "Trimmed") == ["1.0 s", "–", "2.0 s", "–"]


def test_playback_runs_on_through_the_listed_episodes(ui):
    assert (ui.window.task.text.text(), ui.window.task.isVisible()) == (TASKS[0], True)
    ui.pick(ui.window.episodes.only, "Succeeded")
    ui.act("play_on")
    ui.playhead.set_mode(speed=100)
    ui.playhead.play(True)
    ui.wait_until(lambda: ui.session.episodes.current == "demo_2" and ui.playhead.time_ns == 5e9)
    assert not ui.playhead.playing
    assert set(ui.document.workspace.editors) == {"demo_0", "demo_2"}
    assert ui.window.task.text.text() == TASKS[2]


def test_the_task_text_follows_the_playhead(show):
    tasks = hf.Channel(["reach", "reach", "lift", "lift"], sample_rate=1)
    ui = show(hf.Hyperframe({"state": hf.Channel(np.arange(4.0), sample_rate=1), "task": tasks}))
    assert ui.window.task.text.text() == "reach"
    ui.playhead.seek(2 * 10**9)
    assert ui.window.task.text.text() == "lift"
    ui.document.adopt(None)
    assert not ui.window.task.isVisible()

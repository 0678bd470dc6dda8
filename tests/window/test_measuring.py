"""When the clocks are measured in the background, and when they are not."""

import threading

import h5py
import numpy as np
import pytest
from support.gyros import gyros

import hfcore as hf
from hfcore.sync.offset import survey
from hfviewer.app import main
from hfviewer.state import measuring


class Surveys:
    """Records each survey, and keeps it reporting progress until it is released."""

    def __init__(self, monkeypatch):
        self.episodes = []
        self.steps = 0
        self.released = threading.Event()
        self._real = survey.survey_clocks
        monkeypatch.setattr(survey, "survey_clocks", self._run)

    def _run(self, frame, reference, search, progress):
        self.episodes.append(frame.context.episode)
        while not self.released.wait(0.001):
            progress(0, 1)
            self.steps += 1
        return self._real(frame, reference, search, progress)


@pytest.fixture
def surveys(monkeypatch):
    return Surveys(monkeypatch)


def test_it_gives_way_and_neither_waiting_nor_closing_is_held_up(show, surveys, monkeypatch, qtbot):
    monkeypatch.setattr(measuring, "_GIVE_WAY_SECONDS", 0)
    ui = show(gyros(wrist=0.1), measuring=True)
    ui.wait_until(lambda: surveys.steps)
    assert ui.window.sync.headline.text() == "Measuring the clocks…"
    monkeypatch.setattr(measuring, "_GIVE_WAY_SECONDS", 3600)
    ui.viewer.seek("+1s")
    steps = surveys.steps
    qtbot.wait(100)
    assert surveys.steps <= steps + 1
    assert ui.measuring.paused
    ui.viewer.close()


def test_a_measurement_that_was_asked_for_runs_during_playback(show, surveys):
    ui = show(gyros(wrist=0.1), measuring=True)
    ui.wait_until(lambda: surveys.steps)
    ui.playhead.set_mode(loop=True)
    ui.playhead.play(True)
    ui.window.actions_by_name["measure_all"].trigger()
    surveys.released.set()
    ui.wait_until(lambda: ui.measuring.off and not ui.playhead.play(False))
    assert not ui.measuring.measured_on_opening


def test_edits_do_not_measure_again(show, surveys):
    surveys.released.set()
    ui = show(gyros(wrist=0.1), measuring=True)
    ui.wait_for_clocks()
    ui.act("fix_all")
    ui.key("]", "Ctrl+Z", "Ctrl+Z")
    assert list(ui.measuring.off) == ["wrist"]
    assert len(surveys.episodes) == 1


def test_going_back_to_the_first_reference_drops_the_measurement_against_another(show, surveys):
    surveys.released.set()
    ui = show(gyros(wrist=0.1), measuring=True)
    ui.wait_for_clocks()
    surveys.released.clear()
    ui.measuring.set_reference("wrist")
    ui.measuring.set_reference(None)
    surveys.released.set()
    ui.wait()
    assert ui.measuring.clocks.reference == "body"
    assert list(ui.measuring.off) == ["wrist"]


def test_an_episode_is_measured_once_and_not_when_flicked_past(
    show, surveys, tmp_path, monkeypatch
):
    surveys.released.set()
    with h5py.File(tmp_path / "demos.hdf5", "w") as file:
        for n in range(3):
            file[f"data/demo_{n}/obs/joint_pos"] = np.zeros((20, 2))
    ui = show(tmp_path / "demos.hdf5", measuring=True, rate=20)
    ui.wait_for_clocks()
    monkeypatch.setattr(measuring, "_EPISODE_DWELL_MS", 3_600_000)
    ui.key("PgDown")
    monkeypatch.setattr(measuring, "_EPISODE_DWELL_MS", 0)
    ui.key("PgDown")
    ui.wait_for_clocks()
    ui.session.episode_wanted.emit("demo_0")
    ui.wait()
    assert ui.measuring.clocks is not None
    assert not ui.measuring.pending
    assert surveys.episodes == ["demo_0", "demo_2"]


def test_turning_it_off_stops_it_and_is_remembered(show, surveys):
    ui = show(gyros(wrist=0.1), measuring=True)
    ui.wait_until(lambda: surveys.steps)
    ui.act("measure_on_opening")
    assert not ui.measuring.pending
    ui.viewer.close()
    ui = show(gyros(wrist=0.1), measuring=True)
    assert not ui.measuring.pending
    surveys.released.set()
    ui.press(ui.window.sync.measure)
    assert ui.window.sync.headline.text() == "1 of 2 clocks is off"


@pytest.mark.parametrize("error", [hf.HyperframeError("It broke."), ValueError("It broke.")])
def test_an_error_is_told_in_the_tab(show, monkeypatch, error):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(survey, "survey_clocks", fail)
    ui = show(gyros(wrist=0.1), measuring=True)
    ui.wait_for_clocks()
    assert ui.dialog is None
    assert ui.window.sync.problem.text().endswith("It broke.")
    assert ui.window.sync.measure.isVisible()


def test_a_screenshot_measures_nothing(qtbot, surveys, rig_path, tmp_path):
    assert main([str(rig_path), "--screenshot", str(tmp_path / "shot.png")]) == 0
    assert surveys.episodes == []

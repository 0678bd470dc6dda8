"""Idle trims are made, replaced and removed without touching the user's own edits."""

import json

import numpy as np
import pytest
from support.robot_demos import write_demos

import hfcore as hf
from hfcore.batch.episodes import episode_facts, read_recorded
from hfcore.batch.trimming import open_editors, open_trimmed, plan_trims, set_all_kept, untrim
from hfcore.cli import main
from hfcore.editing.idle import remove_idle_trims
from hfcore.editing.workspace import Workspace
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording


@pytest.fixture
def path(tmp_path):
    return write_demos(tmp_path / "demos.hdf5")


@pytest.fixture
def workspace(path):
    opened = Workspace(Recording(path, Options()))
    yield opened
    opened.close()


def excluded(frame):
    """To the half second, because an idle trim leaves a little room around the movement."""
    spans = frame.context.spans
    return sorted((round(s.start_ns / 5e8) / 2, round(s.stop_ns / 5e8) / 2, s.label) for s in spans)


def counts(workspace):
    return [len(excluded(workspace.frame(name))) for name in workspace.episodes]


def test_trim_idle_is_one_step_and_a_second_call_changes_nothing(path):
    with hf.edit(path, episode=2) as editor:
        ends = editor.trim_idle()
        assert (ends.start_seconds, ends.end_seconds) == pytest.approx((1, 1), abs=0.15)
        assert excluded(editor.frame) == [(0, 1, "idle"), (4, 5, "idle")]
        editor.trim_idle()
        assert editor.unsaved == 1
        editor.undo()
        assert excluded(editor.frame) == []


def test_the_users_trims_are_neither_loosened_nor_removed(path):
    own = [(0, 0.5, "idle"), (2, 2.5, "idle"), (3.5, 5, "trim")]
    with hf.edit(path, episode=3) as editor:
        editor.trim(start=0.5, reason="idle")
        editor.exclude(2, 2.5, "idle")
        editor.trim(stop=3.5)
        editor.trim_idle()
        assert excluded(editor.frame) == sorted([*own, (0.5, 1.5, "idle")])
        editor.save()
    with hf.edit(path, episode=3) as editor:
        remove_idle_trims(editor.history)
        assert excluded(editor.frame) == own


def test_an_idle_trim_that_the_user_changed_is_the_users(path):
    with hf.edit(path, episode=2) as editor:
        editor.trim_idle()
        first, last = editor.frame.context.spans
        editor.set_range(first.id, stop=1.5)
        editor.set_range(last.id, label="parked")
        editor.trim_idle()
        remove_idle_trims(editor.history)
        assert excluded(editor.frame) == [(0, 1.5, "idle"), (4, 5, "parked")]


def test_a_new_threshold_replaces_the_earlier_trims(tmp_path):
    times = np.arange(100) / 20
    state = np.interp(times, [0, 1, 3, 4, 5], [0, 0, 1, 1, 1.01])
    hf.save(hf.Hyperframe({"state": hf.Channel(state, times)}), tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as editor:
        assert editor.trim_idle(0.2).end
        editor.trim_idle()
        assert excluded(editor.frame) == [(0, 1, "idle")]


def test_a_joint_step_is_undone_in_its_turn_from_any_episode(workspace):
    steps = workspace.joint_steps
    editor = workspace.editor("demo_0")
    editor.exclude(2, 3)
    plan = plan_trims(workspace, workspace.episodes[1:], None)
    assert counts(workspace) == [1, 0, 0, 0]
    plan.apply(workspace)
    editor.exclude(3, 3.5)
    states = [[2, 2, 2, 2], [1, 2, 2, 2], [1, 0, 0, 0], [0, 0, 0, 0]]
    for state in states[1:]:
        steps.undo(editor.history)
        assert counts(workspace) == state
    assert steps.undo_name(editor.history) is None
    for state in states[-2::-1]:
        steps.redo(editor.history)
        assert counts(workspace) == state


def test_undoing_a_joint_step_never_takes_a_later_edit(workspace):
    plan_trims(workspace, workspace.episodes, None).apply(workspace)
    workspace.editor("demo_1").exclude(2, 3)
    said = workspace.joint_steps.undo(workspace.editor("demo_0").history)
    assert said == "Undid “Trim idle ends” in 3 episodes. It stays in 1 episode with later edits."
    assert untrim(workspace, open_trimmed(workspace, workspace.episodes)[0]) == 1
    assert excluded(workspace.frame("demo_1")) == [(2, 3, "")]


def test_rejected_episodes_are_not_trimmed(workspace):
    set_all_kept(workspace, open_editors(workspace, ["demo_1", "demo_2"])[0], False)
    plan = plan_trims(workspace, workspace.episodes, None)
    assert plan.to_change == ["demo_0", "demo_3"]
    assert plan.sentence.endswith("Left out 2 rejected episodes.")


def test_facts_follow_the_edits(path):
    with hf.edit(path, episode=1) as editor:

        def facts():
            return episode_facts(editor.frame, read_recorded(editor.frame))

        assert (facts().task, facts().success, facts().reviewed) == ("open the door", False, 0)
        editor.set_metadata("success", True)
        editor.trim(1, 4.5)
        editor.exclude(2, 3)
        assert (facts().success, facts().trimmed_seconds) == (True, pytest.approx(1.5))
        editor.set_kept(True)
        assert (facts().kept, facts().reviewed) == (True, 1)


def test_success_can_be_a_channel():
    flags = hf.Channel(np.arange(5) == 3, sample_rate=1)
    assert read_recorded(hf.Hyperframe({"next.success": flags})).success is True
    assert read_recorded(hf.Hyperframe({"next.success": flags[:3]})).success is False
    assert read_recorded(hf.Hyperframe({"next.done": flags})).success is None


def test_the_command_previews_applies_and_undoes(path, capsys):
    def run(*flags):
        assert main(["trim-idle", str(path), *flags]) == 0
        return capsys.readouterr().out

    with hf.edit(path, episode=2) as editor:
        editor.exclude(2, 3, "idle")
        editor.save()
    assert "demo_2: the first 0.90 s and the last 1.00 s of 5.00 s" in run()
    assert len(excluded(hf.load(path, episode=2))) == 1
    assert json.loads(run("--apply", "--episode", "1", "--json"))["changed"] == 1
    assert "Changed the trims in 3 episodes" in run("--apply")
    assert hf.export(path, path.with_name("out.hframe")).dropped["excluded (idle)"] > 150
    assert "Removed the idle trims in 4 episodes" in run("--undo")
    assert [excluded(hf.load(path, episode=n)) for n in (1, 2)] == [[], [(2, 3, "idle")]]
    assert main(["trim-idle", str(path), "--threshold", "5"]) == 2

"""The `trim-idle` command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hfcore.cli.app import app, progress_bar, say, say_json, with_groups
from hfcore.cli.flags import EditsOutput, Json, LoadFlags, Sources
from hfcore.cli.saving import save_all_edits
from hfcore.errors import HyperframeError
from hfcore.readers.loading import Recording, choose_episode
from hfcore.timing.units import counted

if TYPE_CHECKING:
    from hfcore.batch.trimming import Episode, EpisodeTrim, TrimPlan
    from hfcore.editing.workspace import Workspace

_THRESHOLD_HELP = (
    "How far a signal at rest may wobble, as a share of its range (0.02). Going steadily one way "
    "is movement from a tenth of that."
)


@app.command("trim-idle")
@with_groups
def trim_idle(
    paths: Sources,
    load: LoadFlags,
    threshold: Annotated[float | None, Option(metavar="SHARE", help=_THRESHOLD_HELP)] = None,
    apply: Annotated[bool, Option("--apply", help="Save the trims that are listed.")] = False,
    undo: Annotated[
        bool, Option("--undo", help="Remove the saved idle trims, and no other exclusion.")
    ] = False,
    output: EditsOutput = None,
    json: Json = False,
) -> int:
    """List each episode's idle start and end, and with --apply exclude them."""
    from hfcore.batch.trimming import open_trimmed, plan_trims, untrim
    from hfcore.editing.workspace import Workspace

    if undo and (apply or threshold is not None):
        raise HyperframeError("--undo only removes trims. Leave out --apply and --threshold.")
    if output and not (apply or undo):
        raise HyperframeError("-o says where to save trims. Pass --apply too.")
    plan = None
    with progress_bar("Episodes") as progress:
        workspace = Workspace(Recording(paths, load.options()))
        episodes = _episodes(workspace, load.episode)
        if undo:
            editors, unreadable = open_trimmed(workspace, episodes, progress)
            changed = untrim(workspace, editors)
        else:
            plan = plan_trims(workspace, episodes, threshold, progress)
            unreadable = plan.unreadable
            changed = plan.apply(workspace) if apply else 0
    edited = next((editor for editor in workspace.editors.values() if editor.unsaved), None)
    saved = save_all_edits(workspace, edited, output) if edited else None
    for episode, reason in unreadable.items():
        say(f"{episode}: {reason}", error=True)
    if json:
        say_json({**(_facts(plan) if plan else {}), "changed": changed, "saved": saved})
        return int(bool(unreadable))
    if plan:
        say("\n".join([*(_line(trim) for trim in plan.trims if trim.ends), plan.sentence]))
    if saved:
        where = f" in {counted(changed, 'episode')}" if workspace.episodes else ""
        say(
            f"{'Removed the idle trims' if undo else 'Changed the trims'}{where}. Saved in {saved}."
        )
    elif plan and plan.to_change and not apply:
        say("Nothing was changed. Pass --apply to save these trims.")
    else:
        say("Nothing was changed.")
    return int(bool(unreadable))


def _episodes(workspace: Workspace, asked: str | None) -> list[Episode]:
    if not workspace.episodes:
        workspace.editor(asked)  # This refuses an episode that the recording does not have.
        return [None]
    return [*workspace.episodes] if asked is None else [choose_episode(workspace.episodes, asked)]


def _line(trim: EpisodeTrim) -> str:
    ends = {"first": trim.ends.start_seconds, "last": trim.ends.end_seconds}
    cuts = " and ".join(f"the {side} {seconds:.2f} s" for side, seconds in ends.items() if seconds)
    return f"{trim.episode or 'Idle'}: {cuts} of {trim.seconds:.2f} s"


def _facts(plan: TrimPlan) -> dict[str, Any]:
    episodes = [
        {
            "episode": trim.episode,
            "seconds": trim.seconds,
            "start_seconds": trim.ends.start_seconds,
            "end_seconds": trim.ends.end_seconds,
            "never_moves": trim.ends.never_moves,
            "first_to_move": trim.ends.first_to_move,
            "last_to_move": trim.ends.last_to_move,
        }
        for trim in plan.trims
    ]
    return {"threshold": plan.threshold, "episodes": episodes}

"""The `sync` command."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hfcore.cli.app import app, progress_bar, say, say_json, with_groups
from hfcore.cli.flags import (
    EditsOutput,
    Json,
    LoadFlags,
    Sources,
    Text,
    Texts,
)
from hfcore.cli.saving import save_all_edits
from hfcore.errors import HyperframeError
from hfcore.readers.loading import Recording

if TYPE_CHECKING:
    from hfcore.sync.offset.clocks import Clocks, SensorSync


@app.command()
@with_groups
def sync(
    paths: Sources,
    load: LoadFlags,
    channel: Annotated[Text, Option(help="Measure only this channel.")] = None,
    reference: Annotated[Text, Option(help="The channel whose clock is right.")] = None,
    search: Annotated[str, Option(help='How far to look, or "all" for unrelated clocks.')] = "1s",
    column: Annotated[Texts, Option(help="Compare this column of --channel.")] = None,
    reference_column: Annotated[
        Texts, Option(help="Compare with this column of the reference.")
    ] = None,
    apply: Annotated[bool, Option("--apply", help="Save the reliable corrections.")] = False,
    alone: Annotated[
        bool, Option("--alone", help="Do not correct the same device's other channels.")
    ] = False,
    all_episodes: Annotated[
        bool, Option("--all-episodes", help="Save this episode's corrections in every episode.")
    ] = False,
    output: EditsOutput = None,
    json: Json = False,
) -> None:
    """Measure each sensor's clock against a reference."""
    from hfcore.editing.clocks import correct_all_episodes, correct_clocks, corrections_of
    from hfcore.editing.workspace import Workspace
    from hfcore.sync.offset.estimating import pair_clocks
    from hfcore.sync.offset.survey import survey_clocks

    if column and not channel:
        raise HyperframeError("--column needs the channel that has it. Pass --channel.")
    if reference_column and not channel:
        say("warning: --reference-column is ignored without --channel.", error=True)
    if all_episodes and not apply:
        raise HyperframeError("--all-episodes says where to save corrections. Pass --apply too.")
    with progress_bar("Measuring") as progress:
        workspace = Workspace(Recording(paths, load.options(progress)))
        editor = workspace.editor(load.episode)
        frame = editor.frame
        if channel:
            columns = column or None, reference_column or None
            clocks = pair_clocks(frame, channel, reference, search, *columns, progress)
        else:
            clocks = survey_clocks(frame, reference, search, progress).solve(frame)
        moved = correct_clocks(editor, clocks.measured, alone) if apply else []
        corrections = corrections_of(editor, clocks.measured, alone) if all_episodes else {}
        spread = correct_all_episodes(workspace, corrections, progress) if corrections else None
    saved = save_all_edits(workspace, editor, output)
    if json:
        say_json({
            "sensors": [_facts(sensor, sensor.channel in moved) for sensor in clocks.sensors],
            "lags": [asdict(lag) | {"part": lag.part.value} for lag in clocks.lags],
            "latencies": list(map(asdict, clocks.latencies)), "saved": saved,
        })  # fmt: skip
        return
    say("\n".join([*([] if channel else [f"{clocks.headline}."]), *_lines(clocks)]))
    if apply and not saved:
        say("Nothing was changed.")
    elif spread:
        say(f"{spread.sentence} Saved in {saved}.")
    elif apply:
        say(f"Corrected {', '.join(sorted(moved))} in {saved}.")


def _facts(sensor: SensorSync, applied: bool) -> dict[str, Any]:
    names = "reference offset uncertainty drift_ppm reliable readout candidates notes"
    return {
        "channel": sensor.channel,
        "status": sensor.status,
        "reason": sensor.reason,
        **{name: getattr(sensor.estimate, name, None) for name in names.split()},
        "applied": applied,
    }


def _lines(clocks: Clocks) -> Iterator[str]:
    lags = [f"{lag.sentence}." for lag in clocks.lags]
    for sensor in clocks.sensors:
        estimate = sensor.estimate
        detail = estimate.sentence if estimate and estimate.reliable else sensor.reason
        yield f"{sensor.channel}: {sensor.status}" + (f". {detail}" if detail else "")
        if estimate:
            yield from (f"  {note}" for note in estimate.notes if note not in lags)
        if estimate and estimate.candidates:
            offsets = ", ".join(f"{offset:+.4f} s" for offset in estimate.candidates)
            yield f"  The offsets that fit best: {offsets}."
    yield from lags
    for latency in clocks.latencies:
        yield f"{latency.sentence}."
        yield from (f"  {joint.name}: {latency.text_of(joint)}" for joint in latency.joints)

"""The `detect` command."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

from typer import Option

from hfcore.cli.app import app, progress_bar, say, say_json, with_groups
from hfcore.cli.flags import EditsOutput, Json, LoadFlags, Sources, Text
from hfcore.cli.saving import save_edits
from hfcore.errors import HyperframeError
from hfcore.model.frame_data import main_channel
from hfcore.readers.loading import Recording

_MODEL_HELP = (
    "A Hugging Face model's name, which is downloaded if need be; its folder; or your own "
    "module:function."
)


@app.command()
@with_groups
def detect(
    paths: Sources,
    load: LoadFlags,
    channel: Annotated[Text, Option(help="The camera; by default the main one.")] = None,
    model: Annotated[Text, Option(help=_MODEL_HELP)] = None,
    every: Annotated[int, Option(metavar="N", help="Detect on every Nth image.")] = 5,
    classes: Annotated[Text, Option(help='Only these, such as "car,truck=van".')] = None,
    min_score: Annotated[float, Option(help="Ignore detections with a lower score.")] = 0.5,
    min_height: Annotated[float, Option(metavar="PX", help="Ignore lower boxes.")] = 0,
    start: Annotated[Text, Option(help='From this time, such as "+2s".')] = None,
    stop: Annotated[Text, Option(help="Up to this time.")] = None,
    output: EditsOutput = None,
    json: Json = False,
) -> None:
    """Pre-label a camera with an object detector, and save the tracks for review."""
    from hfcore.editing.workspace import Workspace

    with Workspace(Recording(paths, load.options())).editor(load.episode) as editor:
        cameras = {name: ch for name, ch in editor.frame.channels.items() if ch.kind == "image"}
        camera = channel or main_channel(cameras)
        if camera is None:
            raise HyperframeError("it has no camera. A detector needs images.", path=paths[0])
        with progress_bar("Detecting") as progress:
            found = editor.detect(
                camera,
                model,
                every,
                classes,
                min_score,
                min_height=min_height,
                start=start,
                stop=stop,
                progress=progress,
            )
        saved = save_edits(editor, output)
    if json:
        say_json({"channel": camera, **asdict(found), "saved": saved})
    else:
        say(f"{found} Saved in {saved}. Review them in hfviewer." if saved else found)

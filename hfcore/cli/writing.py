"""Commands that write: `convert`, `export`, `demo` and `labels import`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hfcore.cli.app import app, new_app, progress_bar, say, with_groups
from hfcore.cli.flags import (
    AlignFlags,
    EditsOutput,
    ExportFlags,
    LoadFlags,
    Output,
    Overwrite,
    Sources,
    Text,
)
from hfcore.cli.saving import save_edits
from hfcore.errors import HyperframeError, writing
from hfcore.labelformats.registry import FORMATS as LABEL_FORMATS
from hfcore.readers.base import Options
from hfcore.readers.loading import Recording, as_paths, load_all
from hfcore.storage.files import allow_many_open_files, as_path, check_output, refuse_sources
from hfcore.storage.joining import join_shards
from hfcore.storage.layouts import layout_to_write, save_reporting
from hfcore.storage.sidecar import refuse_as_output
from hfcore.storage.virtual import VirtualWriter
from hfcore.storage.write_settings import DEFAULTS, WriteSettings

labels = new_app("Bring in other tools' labels.")
app.add_typer(labels, name="labels")


def _check_layout_output(output: str, overwrite: bool) -> None:
    """Check the output path before the slow work starts."""
    layout_to_write(output)
    refuse_as_output(as_path(output))
    with writing(output):
        check_output(as_path(output), overwrite)


def _save(
    what: Any,
    output: str,
    overwrite: bool,
    settings: WriteSettings = DEFAULTS,
    virtual: VirtualWriter | None = None,
) -> None:
    with progress_bar("Writing") as progress:
        lost = save_reporting(what, as_path(output), overwrite, settings, progress, virtual)
    for finding in lost:
        say(f"warning: {finding.message}", error=True)
    say(f"Wrote {output}.")


def _virtual_writer(out: Path, concat: bool, settings: WriteSettings) -> VirtualWriter:
    if not concat:
        raise HyperframeError("--virtual joins shards. Add --concat.", options=["concat"])
    if layout_to_write(out) != "hdf5":
        raise HyperframeError(
            "only HDF5 has virtual datasets. Write .h5, or leave out --virtual.",
            path=out,
            options=["virtual"],
        )
    settings.refuse_any("a virtual file holds no samples of its own", "leave out --virtual", out)
    return VirtualWriter(out)


def _joined(
    paths: list[Path], options: Options, episode: str | None, virtual: VirtualWriter | None
) -> Any:
    allow_many_open_files()
    shards = {}
    for path in paths:
        load = partial(load_all, path, options, episode)
        shards[path] = virtual.add_shard(path, load) if virtual else load()
    return join_shards(shards)


@app.command()
@with_groups
def convert(
    paths: Sources,
    output: Output,
    load: LoadFlags,
    concat: Annotated[bool, Option("--concat", help="Join the paths in time, as shards.")] = False,
    virtual: Annotated[
        bool, Option("--virtual", help="With --concat, leave the samples in the .h5 shards.")
    ] = False,
    compression: Annotated[Text, Option(help="gzip, for HDF5.")] = None,
    compression_level: Annotated[
        int | None, Option(metavar="N", help="0-9 for HDF5's gzip, 1-22 for Zarr's Zstandard.")
    ] = None,
    chunk_rows: Annotated[
        int | None, Option(metavar="N", help="Samples in a chunk, for HDF5 and Zarr.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Copy a recording, with its edits and all its episodes, into .hframe, .h5 or .zarr."""
    out, sources = as_path(output), as_paths(paths)
    refuse_sources(out, sources)
    _check_layout_output(output, overwrite)
    settings = WriteSettings(compression, compression_level, chunk_rows)
    settings.check(layout_to_write(out), out)
    writer = _virtual_writer(out, concat, settings) if virtual else None
    with progress_bar("Reading") as progress:
        options = load.options(progress)
        if concat:
            recording = _joined(sources, options, load.episode, writer)
        else:
            frames = load_all(paths, options, load.episode)
            recording = frames.get("", frames)
    _save(recording, output, overwrite, settings, writer)
    if writer and writer.leaves_folder:
        say(
            f"warning: {output} opens only with --follow-links, because a shard lies outside its "
            "folder. To avoid that, write it beside or above the shards.",
            error=True,
        )


@app.command()
@with_groups
def export(
    paths: Sources,
    output: Output,
    settings: ExportFlags,
    align: AlignFlags,
    load: LoadFlags,
    save_recipe: Annotated[Text, Option(metavar="FILE", help="Also save these settings.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write clean frames, or a corrected log. The format follows OUT's suffix unless given."""
    from hfcore.exporters.run import run_export

    recipe = settings.recipe(align)
    if save_recipe:
        refuse_sources(as_path(save_recipe), as_paths(paths))
        check_output(as_path(save_recipe), overwrite)
    with progress_bar("Exporting") as progress:
        frames = load_all(paths, load.options(progress), load.episode)
        done = run_export(frames, as_path(output), recipe, overwrite, progress)
    if save_recipe:
        recipe.save(save_recipe)
    say(done)


@app.command()
def demo(output: Annotated[str, Argument(metavar="OUT")], overwrite: Overwrite = False) -> None:
    """Generate the demo recording as .hframe, .h5 or .zarr."""
    from hfcore.demo import demo_frame

    _check_layout_output(output, overwrite)
    with progress_bar("Rendering") as progress:
        frame = demo_frame(progress)
    _save(frame, output, overwrite)


@labels.command("import")
@with_groups
def import_labels(
    paths: Annotated[
        list[str], Argument(metavar="PATH... LABELS", help="The recording, then the labels.")
    ],
    load: LoadFlags,
    channel: Annotated[Text, Option(help="The camera or lidar; by default the main one.")] = None,
    format: Annotated[Text, Option(help=f"One of {', '.join(LABEL_FORMATS)}.")] = None,
    output: EditsOutput = None,
) -> None:
    """Add the boxes, cuboids or ranges of a label file or folder, and save.

    --encoding is that of the label file.
    """
    from hfcore.editing.workspace import Workspace

    if len(paths) < 2:
        raise HyperframeError("Name the recording, and then the label file.")
    options = replace(load.options(), encoding=None)
    with Workspace(Recording(paths[:-1], options)).editor(load.episode) as editor:
        imported = editor.import_labels(paths[-1], channel, format, encoding=load.encoding)
        saved = save_edits(editor, output)
    say(f"{imported} Saved in {saved}." if saved else imported)

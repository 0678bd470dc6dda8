"""Commands that deal with edits whose source has changed: `edits accept`, `place` and `discard`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from hfcore.cli.app import app, new_app, say, with_groups
from hfcore.cli.flags import EditsOutput, LoadFlags, Sources
from hfcore.cli.saving import save_edits
from hfcore.identity.findings import edit_findings
from hfcore.readers.loading import Recording

if TYPE_CHECKING:
    from hfcore.editing.editor import Editor

edits = new_app("Deal with edits whose source has changed. hfcore check lists them.")
app.add_typer(edits, name="edits")


def _change_and_save(
    paths: list[str], load: LoadFlags, output: str | None, change: Callable[[Editor], None]
) -> None:
    from hfcore.editing.workspace import Workspace

    with Workspace(Recording(paths, load.options())).editor(load.episode) as editor:
        change(editor)
        left = edit_findings(editor.history.edits)
        saved = save_edits(editor, output)
    say(f"Saved in {saved}." if saved else "Nothing was changed.")
    for finding in left:
        say(finding.message)


@edits.command()
@with_groups
def accept(paths: Sources, load: LoadFlags, output: EditsOutput = None) -> None:
    """Say that the edits that are shown fit the changed source."""
    _change_and_save(paths, load, output, lambda editor: editor.accept_changed_source())


@edits.command()
@with_groups
def place(paths: Sources, load: LoadFlags, output: EditsOutput = None) -> None:
    """Put the edits that were set aside on the samples that now have their names or times."""
    _change_and_save(paths, load, output, lambda editor: editor.place_aside_edits())


@edits.command()
@with_groups
def discard(paths: Sources, load: LoadFlags, output: EditsOutput = None) -> None:
    """Delete the edits that were set aside."""
    _change_and_save(paths, load, output, lambda editor: editor.discard_aside_edits())

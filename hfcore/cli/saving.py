"""Saving the edits that a command made."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hfcore.errors import ReadOnlyError

if TYPE_CHECKING:
    from hfcore.editing.editor import Editor


def save_edits(editor: Editor, output: str | None) -> Path | None:
    """Save and close the editor. Returns the file written, or `None` if nothing changed.

    The editor is closed after a failure too, so that no journal is left to be offered for recovery.
    """
    try:
        return editor.save(output) if editor.unsaved else None
    except ReadOnlyError as error:
        raise ReadOnlyError(f"{error} Pass -o NAME.edits.hframe.", options=["output"]) from error
    finally:
        editor.close()

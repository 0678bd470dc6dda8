"""Saving the edits that a command made."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hfcore.errors import ReadOnlyError

if TYPE_CHECKING:
    from hfcore.editing.editor import Editor


def save_edits(editor: Editor, output: str | None) -> Path | None:
    """Where they went; `None` if nothing changed. A failure leaves no journal to offer back."""
    try:
        return editor.save(output) if editor.unsaved else None
    except ReadOnlyError as error:
        raise ReadOnlyError(f"{error} Pass -o NAME.edits.hframe.", options=["output"]) from error
    finally:
        editor.close()

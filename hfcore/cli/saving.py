"""Saving the edits that a command made."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hfcore.errors import ReadOnlyError

if TYPE_CHECKING:
    from hfcore.editing.editor import Editor
    from hfcore.editing.workspace import Workspace


def save_edits(editor: Editor, output: str | None) -> Path | None:
    """Save and close the editor. Returns the file written, or `None` if nothing changed."""
    with _closing(editor.close):
        return editor.save(output) if editor.unsaved else None


def save_all_edits(workspace: Workspace, editor: Editor, output: str | None) -> Path | None:
    """The same for every episode that is open."""
    with _closing(workspace.close):
        return workspace.save(editor, output) if workspace.unsaved_steps else None


@contextmanager
def _closing(close: Callable[[], None]) -> Iterator[None]:
    """Close after a failure too, so that no journal is left to be offered for recovery."""
    try:
        yield
    except ReadOnlyError as error:
        raise ReadOnlyError(f"{error} Pass -o NAME.edits.hframe.", options=["output"]) from error
    finally:
        close()

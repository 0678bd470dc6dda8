"""Dialogs that show some text: a reader's question with its preview, and an error report."""

from __future__ import annotations

import platform
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PySide6 import __version__ as qt_version
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QPlainTextEdit, QWidget

import hfcore
from hfcore.errors import UndecidedError
from hfcore.readers.base import DATE_ORDERS
from hfviewer.widgets.basic import button, form, row
from hfviewer.widgets.fields import Choice
from hfviewer.widgets.flags import READER_FIELDS, without_flags
from hfviewer.widgets.prompts import Prompt

_USUAL = {
    "timestamp_unit": ("s", "ms", "us", "ns"),
    "encoding": ("utf-8", "cp1252", "cp1250", "cp1251", "gb18030", "shift_jis", "cp949"),
    "date_order": DATE_ORDERS,
    "decimal_mark": (".", ","),
    "bin_width": ("3", "4", "5", "6"),
}


def _text_view(text: str) -> QPlainTextEdit:
    view = QPlainTextEdit(text, readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    view.setMinimumSize(560, 170)
    return view


def ask_options(
    parent: QWidget,
    source: str,
    known: dict[str, Any],
    question: UndecidedError | None,
    then: Callable[[dict[str, Any]], object],
    asked: bool = True,
) -> None:
    """Ask the user for reader options.

    If the reader `asked` a question, show the fields that answer it. Otherwise show every option
    that can override the reader's guesses.
    """
    pending = question if asked else None
    fields = {
        name: Choice(editable=True)
        for name in READER_FIELDS
        if not pending or name in (pending.option, "rate")
    }
    for name, field in fields.items():
        listed = list(question.choices) if question and question.option == name else []
        usual = ["", *_USUAL.get(name, ())]
        offered = listed if listed and asked else usual + listed
        field.offer(offered, str(known.get(name) or "") or None)

    def answer() -> None:
        given: dict[str, Any] = {
            name: field.currentText().strip() or None for name, field in fields.items()
        }
        if (given.get("bin_width") or "").isdecimal():
            given["bin_width"] = int(given["bin_width"])
        if given["rate"]:
            with suppress(ValueError):  # The loader says what is wrong with it.
                given["rate"] = float(given["rate"].lower().removesuffix("hz").replace(",", "."))
            # Unless a column is named too, a rate is meant to replace whatever times there are.
            given["time_column"] = given.get("time_column") or "none"
        elif given.get("time_column") == "none":
            given["time_column"] = None
        then(given)

    text = (
        without_flags(pending)
        if pending
        else "Leave a field empty to let the reader decide. The answers are saved with the edits."
    )
    titles = READER_FIELDS | {"rate": f"{READER_FIELDS['rate']} in Hz"}
    parts = [_text_view(question.preview)] if question and question.preview else []
    Prompt(
        parent,
        f"How is {source} timed?" if pending else f"How is {source} to be read?",
        text,
        {"Open": answer, "Cancel": None},
        *parts,
        form(*((titles[name], field) for name, field in fields.items())),
    )
    fields.get(pending.option if pending else "rate", fields["rate"]).setFocus()


def report_error(parent: QWidget, error: BaseException) -> Prompt:
    versions = f"hfviewer {hfcore.__version__}, Python {platform.python_version()}, "
    versions += f"Qt {qt_version}, {platform.platform()}"
    report = f"{versions}\n\n{''.join(traceback.format_exception(error))}"
    copy = button("Copy the report", lambda: QGuiApplication.clipboard().setText(report))
    text = "Your edits are kept, and can be saved as usual. This report says what went wrong."
    return Prompt(
        parent,
        "Something unexpected went wrong",
        text,
        {"Carry on": None},
        _text_view(report),
        row(copy, None),
    )

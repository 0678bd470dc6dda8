"""The dialog that chooses a detector, and the images to run it on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QSpinBox, QWidget

from hfcore.detection.detector import names_function
from hfcore.detection.hugging_face import DEFAULT_MODEL, HOW_TO_INSTALL, KNOWN_MODELS
from hfcore.editing.detecting import DetectRequest, image_count, wanted_rows
from hfcore.errors import HyperframeError
from hfcore.timing.units import counted, exact
from hfviewer.state.session import Session
from hfviewer.widgets.basic import button, column, form, label, row, set_role, tip
from hfviewer.widgets.fields import Choice, Number, finish_typing
from hfviewer.widgets.prompts import ask_path

_EXPLANATION = (
    "The detector runs on some of the images. Its boxes are linked into tracks and tracked through "
    "the images between. You then accept or reject each track. Your own tracks stay as they are."
)
_MODEL_HINT = "A Hugging Face model's name or folder, or a function of yours as module:function."
_CLASSES_HINT = "The model's classes, with commas between. truck=van gives trucks the class van."


class DetectDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        start: Callable[[DetectRequest], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Detect objects")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session = session
        self._start = start
        chosen = session.selection.now
        self.camera = Choice(self._check)
        self.camera.offer(session.document.cameras, chosen.camera)
        self.part = Choice(self._check)
        parts = [("The selected range", chosen.range_ns)] if chosen.range_ns else []
        self.part.offer([*parts, ("All images", ())])
        self.model = Choice(editable=True)
        self.model.offer(KNOWN_MODELS, self._remembered("model", DEFAULT_MODEL))
        self.model.setToolTip(tip(_MODEL_HINT))
        self.classes = QLineEdit(self._remembered("classes", ""))
        self.classes.setPlaceholderText("All, or such as: car, person, truck=van")
        self.classes.setToolTip(tip(_CLASSES_HINT))
        self.every = QSpinBox(minimum=1, maximum=10**4)
        self.every.setValue(self._remembered("every", DetectRequest.every))
        self.min_score = Number("", 2, 1)
        self.min_score.setMinimum(0)
        self.min_score.setSingleStep(0.05)
        self.min_score.setValue(self._remembered("min_score", DetectRequest.min_score))
        self.min_height = QSpinBox(maximum=10**4, suffix=" px", singleStep=5)
        self.min_height.setValue(self._remembered("min_height", 0))
        self.min_height.setToolTip(
            tip("Leaves out distant objects. KITTI, for one, ignores boxes under 25 px.")
        )
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        self.buttons = {
            "Cancel": button("Cancel", self.reject),
            "Detect": button("Detect", self._detect, "primary"),
        }
        self.buttons["Detect"].setDefault(True)
        self._lay_out()
        for signal in (
            self.model.editTextChanged,
            self.classes.textChanged,
            self.every.valueChanged,
        ):
            signal.connect(self._check)
        self._check()
        self.classes.setFocus()
        self.open()

    def _remembered(self, name: str, default: Any) -> Any:
        value = self._session.preferences.get("detect").get(name)
        return value if isinstance(value, type(default)) else default

    def _lay_out(self) -> None:
        model = row(self.model, button("Folder…", self._browse))
        model.setStretchFactor(self.model, 1)
        fields = form(
            ("Camera", self.camera),
            ("Range", self.part),
            ("Model", model),
            ("Classes", self.classes),
            ("Every Nth image", self.every),
            ("Lowest score", self.min_score),
            ("Lowest box height", self.min_height),
        )
        self.setLayout(
            column(
                label("Detect objects", "figure"),
                label(_EXPLANATION, "muted", wrap=True),
                fields,
                self.message,
                row(None, *self.buttons.values()),
                margins=[18] * 4,
                spacing=10,
            )
        )
        self.resize(520, self.heightForWidth(520))

    def _browse(self) -> None:
        def chosen(paths: list[Path]) -> None:
            self.model.setEditText(str(paths[0]))

        ask_path(self, "The model's folder", "folder", chosen)

    def _settings(self) -> dict[str, Any]:
        return {
            "model": self.model.currentText().strip(),
            "classes": self.classes.text().strip(),
            "every": self.every.value(),
            "min_score": self.min_score.value(),
            "min_height": self.min_height.value(),
        }

    def _request(self) -> DetectRequest:
        settings = self._settings()
        if not settings["model"]:
            raise HyperframeError(f"Name a model. {_MODEL_HINT}")
        if not self._session.has_assist and not names_function(settings["model"]):
            raise HyperframeError(f"{HOW_TO_INSTALL} Your own module:function needs no extra.")
        start, stop = map(exact, self.part.value()) if self.part.value() else (None, None)
        settings["classes"] = settings["classes"] or None
        return DetectRequest(self.camera.value(), start=start, stop=stop, **settings)

    def _check(self, *_: object) -> None:
        count = 0
        try:
            request = self._request()
            stretches, skipped = wanted_rows(self._session.document.frame, request)
            count = image_count(stretches, request.every)
            total = counted(sum(map(len, stretches)), "image")
            text = f"The detector will run on {count:,} of {total}."
            if skipped:
                text += f" It skips {counted(skipped, 'reviewed or excluded image')}."
        except HyperframeError as error:
            text = str(error)
        self.message.setText(text)
        set_role(self.message, "muted" if count else "warning")
        self.buttons["Detect"].setEnabled(count > 0)

    def _detect(self) -> None:
        finish_typing(self)
        request = self._request()
        self._session.preferences.set("detect", self._settings())
        self.accept()
        self._start(request)

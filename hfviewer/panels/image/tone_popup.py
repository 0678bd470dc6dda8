"""The sliders for a camera's brightness, contrast and gamma."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QFrame, QWidget

from hfviewer.render.tone import LIMIT, Tone
from hfviewer.widgets.basic import RIGHT, button, column, form, label, row
from hfviewer.widgets.fields import Slider


class TonePopup(QFrame):
    def __init__(self, panel: QWidget, tone: Tone, changed: Callable[[Tone], None]) -> None:
        super().__init__(panel, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._changed = changed
        self.sliders: dict[str, Slider] = {}
        self._figures = [label(role="muted") for _ in tone]
        lines = []
        for name, value, figure in zip(Tone._fields, tone, self._figures, strict=True):
            slider = self.sliders[name] = Slider(Qt.Orientation.Horizontal)
            slider.setRange(-LIMIT, LIMIT)
            slider.setValue(value)
            slider.setMinimumWidth(150)
            slider.valueChanged.connect(self._moved)
            figure.setAlignment(RIGHT)
            figure.setFixedWidth(40)
            lines.append((name.capitalize(), row(slider, figure)))
        self.reset = button("Reset", self._reset)
        note = label("For display only", "muted")
        self.setLayout(column(form(*lines), row(note, None, self.reset), margins=[10] * 4))
        self._show(tone)
        self.adjustSize()
        # It goes under the image where the window has room, so that the effect can be seen.
        corner = panel.mapToGlobal(QPoint(0, panel.height()))
        lowest = panel.window().geometry().bottom() - self.height()
        self.move(corner.x(), min(corner.y(), lowest))
        self.show()

    def _show(self, tone: Tone) -> None:
        texts = f"{tone.brightness:+d}", f"×{tone.contrast_factor:.2f}", f"{tone.gamma_value:.2f}"
        for figure, text in zip(self._figures, texts, strict=True):
            figure.setText(text)

    def _moved(self) -> None:
        tone = Tone(*(slider.value() for slider in self.sliders.values()))
        self._show(tone)
        self._changed(tone)

    def _reset(self) -> None:
        for slider in self.sliders.values():
            slider.setValue(0)

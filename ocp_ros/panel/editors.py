"""A widget for each kind of setting, made from its declaration.

An editor shows what the node holds. An edit is a request: if refused, the next `display` undoes it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from pyqtgraph.Qt import QtCore, QtGui, QtWidgets

from ocp_ros.flights.estimates import value_text
from ocp_ros.panel.style import INK
from ocp_ros.settings import InputError, Setting

Submit = Callable[[Any], None]
_BY_TAB_ONLY = QtCore.Qt.FocusPolicy.TabFocus  # After a click, a stray key must not work the control again.


class Switch(QtWidgets.QCheckBox):
    """True or false."""

    def __init__(self, submit: Submit, text: str = "") -> None:
        super().__init__(text, focusPolicy=_BY_TAB_ONLY)
        self.clicked.connect(lambda: submit(self.isChecked()))

    def display(self, value: bool) -> None:
        self.setChecked(value)


class Choice(QtWidgets.QComboBox):
    """One of a list. A value from outside it, such as a file, joins the list."""

    def __init__(self, submit: Submit, choices: tuple[str, ...]) -> None:
        super().__init__(focusPolicy=_BY_TAB_ONLY)
        self.addItems(choices)
        self.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(7)
        self.textActivated.connect(submit)

    def display(self, value: str) -> None:
        if self.findText(value) < 0:
            self.addItem(value)
        if not self.view().isVisible():
            self.setCurrentText(value)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # Scrolling past a control must not change a flying vehicle.


class Field(QtWidgets.QLineEdit):
    """Numbers or text. Enter sends them; leaving the field, or Esc, abandons them."""

    digits = 6

    def __init__(self, submit: Submit) -> None:
        super().__init__(focusPolicy=QtCore.Qt.FocusPolicy.ClickFocus)
        self._submit = submit
        self.returnPressed.connect(self._send)

    def display(self, value: Any) -> None:
        if not self.hasFocus() and (text := value_text(value, self.digits)) != self.text():
            self.setText(text)
            self.setCursorPosition(0)

    def keyPressEvent(self, event: Any) -> None:
        if event.key() == QtCore.Qt.Key.Key_Escape:
            self.clearFocus()
        else:
            super().keyPressEvent(event)

    def _send(self) -> None:
        self.clearFocus()
        self._submit(self.text())


class Grams(Field):
    """A mass that the node holds in kg."""

    def __init__(self, submit: Submit, setting: Setting) -> None:
        super().__init__(lambda text: submit(_kilograms(text, setting)))

    def display(self, value: float) -> None:
        super().display(1000 * value)


def _kilograms(grams: str, setting: Setting) -> Any:
    try:
        return Setting(setting.name, 0.0, "").check(grams.strip().removesuffix("g")) / 1000
    except InputError:
        return grams  # The setting's own check says what is wrong with it.


class LogSlider(QtWidgets.QSlider):
    """A positive number between its bounds, on a logarithmic scale, with a tick at its starting value."""

    STEPS = 1000
    HANDLE = 12  # Pixels, as in the style sheet.

    def __init__(self, submit: Submit, low: float, high: float) -> None:
        super().__init__(QtCore.Qt.Orientation.Horizontal, focusPolicy=QtCore.Qt.FocusPolicy.ClickFocus)
        self._low = low
        self._high = high
        self._start = math.nan
        self.setRange(0, self.STEPS)
        self.setSingleStep(5)
        self.setPageStep(25)
        self.setMinimumSize(70, 22)
        self.setTracking(False)  # A drag is one edit, sent on release.
        self.valueChanged.connect(lambda step: submit(self._number(step)))

    def display(self, value: float, start: float = math.nan) -> None:
        if not self.isSliderDown():
            self.blockSignals(True)
            self.setValue(round(self.STEPS * self._fraction(value)))
            self.blockSignals(False)
        if math.isfinite(start) and start != self._start:
            self._start = start
            self.update()

    @property
    def held(self) -> float | None:
        """The number that letting go would send, while the handle is held."""
        return self._number(self.sliderPosition()) if self.isSliderDown() else None

    def keyPressEvent(self, event: Any) -> None:
        if event.key() not in (QtCore.Qt.Key.Key_Home, QtCore.Qt.Key.Key_End):  # They would leap to a bound.
            super().keyPressEvent(event)

    def paintEvent(self, event: Any) -> None:
        if math.isfinite(self._start):
            at = round(self.HANDLE / 2 + self._fraction(self._start) * (self.width() - self.HANDLE))
            painter = QtGui.QPainter(self)
            painter.fillRect(at - 1, 1, 2, self.height() - 2, QtGui.QColor(INK))
            painter.end()
        super().paintEvent(event)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()

    def _fraction(self, value: float) -> float:
        return math.log(min(max(value, self._low), self._high) / self._low) / math.log(self._high / self._low)

    def _number(self, step: int) -> float:
        number = float(f"{self._low * (self._high / self._low) ** (step / self.STEPS):.3g}")
        return min(max(number, self._low), self._high)


class LinearSlider(LogSlider):
    """The same on an even scale, for a range that reaches zero."""

    def _fraction(self, value: float) -> float:
        return (min(max(value, self._low), self._high) - self._low) / (self._high - self._low)

    def _number(self, step: int) -> float:
        number = float(f"{self._low + (self._high - self._low) * step / self.STEPS:.4g}")
        return min(max(number, self._low), self._high)


def editor_for(setting: Setting, submit: Submit) -> Switch | Choice | Field:
    """Return the widget that suits a setting, with its description and range as its tooltip."""
    editor: Switch | Choice | Field
    if isinstance(setting.default, bool):
        editor = Switch(submit)
    elif setting.choices and isinstance(setting.default, str):
        editor = Choice(submit, setting.choices)
    elif setting.unit == "kg":
        editor = Grams(submit, setting)
    else:
        editor = Field(submit)
    limits = (
        f"\nFrom {setting.low:g} to {setting.high:g} {setting.unit}" if math.isfinite(setting.low) else ""
    )
    editor.setToolTip(f"{setting.name}: {setting.description}{limits}")
    return editor

"""The panel's look. It sets its own colours, so that it reads the same under any desktop theme."""

from __future__ import annotations

from collections.abc import Callable

from pyqtgraph.Qt import QtCore, QtWidgets

from ocp_ros.flights.chart import ALARM, PALETTE

INK = "#1c2430"
QUIET = "#5b6675"
LINE = "#dde1e7"
ACCENT = PALETTE[0]
GOOD = "#00805d"
CAUTION = "#a66300"

SHEET = f"""
QWidget {{ color: {INK}; font-size: 13px; }}
#panel {{ background: #f4f5f7; }}
#card, #page, QListWidget {{ background: white; border: 1px solid {LINE}; border-radius: 8px; }}
#page, QScrollArea {{ background: white; border: 0; }}
QListWidget {{ padding: 4px 6px; }}
QWidget:disabled {{ color: #a3abb7; }}
QLabel[role=quiet] {{ color: {QUIET}; font-size: 12px; }}
QLabel[role=small] {{ color: {QUIET}; font-size: 11px; }}
QLabel[role=title] {{ font-weight: 600; }}
QLabel[role=figure] {{ font-size: 17px; font-weight: 600; }}
QLabel[role=headline] {{ font-size: 15px; font-weight: 600; }}
QLabel[tone=good] {{ color: {GOOD}; }}
QLabel[tone=caution] {{ color: {CAUTION}; }}
QLabel[tone=bad] {{ color: {ALARM}; }}
QLabel[tone=stale] {{ color: #a3abb7; }}
QPushButton {{ background: white; border: 1px solid #b9c0ca; border-radius: 6px; padding: 5px 12px; }}
QPushButton:hover {{ border-color: {ACCENT}; }}
QPushButton:pressed, QPushButton:checked {{ background: #dcecf6; }}
#stop {{ background: {ALARM}; border-color: {ALARM}; color: white; font-weight: 700; padding: 8px 26px; }}
#stop:pressed {{ background: #8f1d29; }}
QLineEdit {{ background: white; border: 1px solid #c9cfd8; border-radius: 4px; padding: 2px 4px; }}
QLineEdit:focus {{ border-color: {ACCENT}; }}
QCheckBox, QComboBox, QAbstractItemView, QDialog, QMenu, QToolButton, QToolTip {{
    background: white; selection-background-color: {ACCENT}; selection-color: white;
}}
QComboBox {{ padding: 3px 6px; }}
QTabWidget::pane {{ background: white; border: 1px solid {LINE}; border-radius: 8px; padding: 3px; }}
QTabBar::tab {{ padding: 6px 9px; color: {QUIET}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {INK}; border-bottom-color: {ACCENT}; }}
QScrollBar {{ background: white; width: 10px; height: 10px; }}
QScrollBar::handle {{ background: #c9cfd8; border-radius: 4px; margin: 1px; }}
QScrollBar::handle:vertical {{ min-height: 20px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QSlider::groove {{ height: 4px; background: {LINE}; border-radius: 2px; }}
QSlider::handle {{ width: 12px; margin: -4px 0; background: {ACCENT}; border-radius: 6px; }}
"""


class Text(QtWidgets.QLabel):
    """A label that shows any text as text, and repaints only when that or its tone changes."""

    def __init__(self, text: str = "", role: str = "", elastic: bool = False) -> None:
        super().__init__(text)
        self.setTextFormat(QtCore.Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        if elastic:  # Its text never moves its neighbours.
            self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Ignored, QtWidgets.QSizePolicy.Policy.Preferred)

    def say(self, text: str, tone: str = "") -> None:
        """Show `text` as `good`, `caution`, `bad`, `stale` or plain."""
        if text != self.text():
            self.setText(text)
        if tone != (self.property("tone") or ""):
            self.setProperty("tone", tone)
            self.style().polish(self)


def box(*items: object, vertical: bool = False, margin: int = 0, spacing: int = 8) -> QtWidgets.QBoxLayout:
    """Lay out widgets and layouts. `(item, n)` gives an item a share of the room, and None is a spring."""
    layout = QtWidgets.QVBoxLayout() if vertical else QtWidgets.QHBoxLayout()
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for entry in items:
        item, share = entry if isinstance(entry, tuple) else (entry, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QtWidgets.QLayout):
            layout.addLayout(item, share)
        else:
            layout.addWidget(item, share)
    return layout


def card(*items: object, spacing: int = 2, margin: int = 8) -> QtWidgets.QFrame:
    """Return a white sheet with `items` one above another."""
    frame = QtWidgets.QFrame(objectName="card")
    frame.setLayout(box(*items, vertical=True, margin=margin, spacing=spacing))
    return frame


def titled(title: str, detail: str, plot: QtWidgets.QWidget, *more: object) -> QtWidgets.QFrame:
    """Return a card with a plot under its title."""
    return card(box(Text(title, "title"), *more, (Text(detail, "quiet", elastic=True), 1)), (plot, 1))


def button(
    text: str, action: Callable[[], None], tip: str = "", at_once: bool = False
) -> QtWidgets.QPushButton:
    """Return a button that no stray key can work. It acts on release, or `at_once` on the press."""
    result = QtWidgets.QPushButton(text, toolTip=tip, focusPolicy=QtCore.Qt.FocusPolicy.NoFocus)
    (result.pressed if at_once else result.clicked).connect(lambda: action())
    return result

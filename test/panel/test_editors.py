import pytest

pytest.importorskip("pyqtgraph", exc_type=ImportError)
from pyqtgraph.Qt import QtCore, QtGui, QtTest

from ocp_ros.panel.editors import LogSlider, Switch
from ocp_ros.panel.style import SHEET


def test_a_drag_shows_its_number_and_sends_it_once_on_release(application):
    slider = LogSlider((sent := []).append, 1, 100)
    slider.setSliderDown(True)
    slider.setSliderPosition(500)
    slider.display(3)
    assert (slider.held, sent) == (10, [])
    slider.setSliderDown(False)
    assert (slider.held, sent) == (None, [10])


def test_no_key_throws_a_gain_to_its_bound(application):
    slider = LogSlider((sent := []).append, 1, 100)
    slider.display(10)
    for key in (QtCore.Qt.Key.Key_End, QtCore.Qt.Key.Key_Home, QtCore.Qt.Key.Key_Right):
        QtTest.QTest.keyClick(slider, key)
    assert sent == [10.2]


def test_a_switch_can_be_read_under_a_dark_theme(application):
    switch = Switch(print)
    switch.setPalette(QtGui.QPalette(QtGui.QColor("#222222")))
    switch.setStyleSheet(SHEET)
    picture = switch.grab().toImage()
    assert picture.pixelColor(6, picture.height() // 2).lightness() > 200

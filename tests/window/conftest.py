import threading

import pytest
from PySide6.QtGui import QCursor
from support.driver import Driver, small_rig

import hfcore as hf


@pytest.fixture
def show(qtbot):
    """Opens windows. An error in any slot, or a thread left running, fails the test."""
    drivers = []
    QCursor.setPos(0, 0)  # Or it stays where the last test left it, over one of the panels.

    def open_window(source=None, measuring=False, **options):
        drivers.append(Driver(source, measuring, **options))
        return drivers[-1]

    yield open_window
    for driver in drivers:
        driver.viewer.close()
    assert not [t for t in threading.enumerate() if t.name.startswith("hfviewer")]


@pytest.fixture
def rig_path(tmp_path):
    hf.save(small_rig(), tmp_path / "rig.hframe")
    return tmp_path / "rig.hframe"


@pytest.fixture
def ui(show, rig_path):
    return show(rig_path)

from dataclasses import replace

import pytest

from ocp_ros.settings.catalog import SETTINGS
from ocp_sim.settings import SETTINGS as PLANT

pytest.importorskip("rclpy")
from ocp_ros.nodes.parameters import descriptor
from ocp_ros.panel.mirror import declared


def test_every_live_setting_is_recovered_from_its_descriptor():
    for setting in (*SETTINGS, *PLANT):
        if setting.live:
            got = declared(setting.name, descriptor(setting), setting.default)
            if isinstance(setting.default, tuple):  # ROS has no range for a list; the node checks it.
                got = replace(got, low=setting.low, high=setting.high)
            assert got == setting

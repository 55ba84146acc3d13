"""The filter's parameters through real cflib, on an emulated vehicle that stands still."""

from contextlib import closing

import pytest
from fixtures.emulator import config_for, wait_until

pytest.importorskip("cflib")

from ocp_ros.quadrotor.onboard.filter_values import NOISE
from ocp_ros.vehicles.crazyflie.connection import visit
from ocp_ros.vehicles.crazyflie.onboard.filter_writer import FilterWriter

SAVED = {"onboard.filter_drag": 0.375, "onboard.filter_noise": 4}


@pytest.mark.parametrize(
    ("protocol", "facts"), [(12, {"filter_drag": 0.375, "filter_noise": 4}), (10, {"filter_noise": 4})]
)
def test_what_the_firmware_has_is_written_in_spite_of_lost_replies_and_put_back(emulate, protocol, facts):
    emulator = emulate(protocol=protocol)
    found = dict(emulator.cf.parameters)
    with visit(config_for(emulator, SAVED)) as connection:
        emulator.inject("replies")
        with closing(FilterWriter(connection, "lighthouse")) as writer:
            wait_until(lambda: writer.facts() == facts)
            assert emulator.cf.parameters[NOISE] == 4
    assert emulator.cf.parameters == pytest.approx(found)


def test_a_restarted_vehicle_gets_the_values_again(emulate):
    emulator = emulate()
    with (
        visit(config_for(emulator, SAVED)) as connection,
        closing(FilterWriter(connection, "flow")) as writer,
    ):
        wait_until(lambda: "filter_noise" in writer.facts())
        emulator.inject("reboot")
        wait_until(lambda: connection.feed.maintain(flying=False) or connection.feed.reboots)
        wait_until(lambda: emulator.cf.parameters[NOISE] == 4)

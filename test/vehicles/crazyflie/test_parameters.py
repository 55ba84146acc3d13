import math
import time

import pytest

pytest.importorskip("cflib")

from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.parameters import Parameters


@pytest.fixture
def emulator(emulate):
    return emulate(settings={"plant.delay": 0.002})


@pytest.fixture
def parameters(emulator, connect):
    return Parameters(connect(emulator))


def test_lost_replies_block_nothing(emulator, parameters):
    emulator.inject("replies")
    parameters.apply({"pid_rate.roll_kp": 201.3, "flightmode.stabModeYaw": 1})
    assert emulator.cf.parameters["pid_rate.roll_kp"] == pytest.approx(201.3)
    assert emulator.cf.parameters["flightmode.stabModeYaw"] == 1


def test_a_read_asks_the_vehicle_and_no_cache(emulator, parameters):
    emulator.cf.parameters["pid_rate.yaw_kp"] = 99.0
    assert parameters.read("pid_rate.yaw_kp") == 99


def test_a_write_that_timed_out_blocks_no_later_one_and_is_not_sent_late(emulator, parameters):
    emulator.inject("link")
    with pytest.raises(LinkError, match=r"no answer about pid_rate\.roll_kp in 0\.1 s"):
        parameters.write("pid_rate.roll_kp", 1.0, timeout=0.1)
    emulator.inject("link", 0.1)
    parameters.write("pid_rate.roll_ki", 2.0)
    assert [emulator.cf.parameters[f"pid_rate.roll_k{term}"] for term in "pi"] == [250, 2]


def test_a_value_that_does_not_stick_is_found_out(emulator, parameters, monkeypatch):
    monkeypatch.setattr(
        emulator.cf, "take_up_parameters", lambda: emulator.cf.parameters.update({"stabilizer.controller": 2})
    )
    with pytest.raises(LinkError, match="set to 1 but reads 2"):
        parameters.apply({"stabilizer.controller": 1})


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("pid_rate.roll_kp", math.nan, "does not fit"),
        ("pid_rate.roll_kp", 1e300, "does not fit"),
        ("flightmode.althold", 256, "does not fit"),
        ("flightmode.althold", 0.5, "does not fit"),
        ("deck.bcFlow2", 1, "read-only"),
        ("no.such", 1, "no parameter"),
    ],
)
def test_a_bad_write_is_never_sent(emulator, parameters, name, value, cause):
    with pytest.raises(LinkError, match=cause):
        parameters.write(name, value)
    assert not any(data[0] == 0x2E for data in emulator.received.copy())


def test_only_a_stored_value_survives_a_reboot(emulator, parameters):
    parameters.apply({"pid_rate.roll_kp": 1.0, "pid_rate.roll_ki": 2.0})
    parameters.store("pid_rate.roll_kp")
    emulator.inject("reboot")
    assert [parameters.read(f"pid_rate.roll_k{term}") for term in "pi"] == [1, 500]
    with pytest.raises(LinkError, match="cannot store"):
        parameters.store("flightmode.althold")


def test_a_slow_store_is_not_asked_for_again(emulator, parameters, monkeypatch):
    receive = emulator.cf.receive

    def stall_to_write_the_memory(*packet):
        time.sleep(0.3)  # Six times the period at which other requests are repeated.
        return receive(*packet)

    monkeypatch.setattr("ocp_ros.vehicles.crazyflie.parameters._STORE_TIME", 60)
    monkeypatch.setattr(emulator.cf, "receive", stall_to_write_the_memory)
    parameters.store("pid_rate.roll_kp")
    monkeypatch.undo()
    parameters.read("pid_rate.roll_kp")  # Which is answered after any repeat.
    assert sum(data.startswith(b"\x2f\x03") for data in emulator.received) == 1

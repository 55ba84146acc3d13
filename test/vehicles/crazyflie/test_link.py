import errno
import socket
import threading

import pytest
from fixtures.emulator import wait_until
from fixtures.radio import over_radio

pytest.importorskip("cflib")

from ocp_ros.vehicles.crazyflie.errors import LinkError
from ocp_ros.vehicles.crazyflie.link import Block, Identity, Link
from ocp_ros.vehicles.crazyflie.port import explain


@pytest.mark.parametrize("protocol", range(7, 13))
def test_every_supported_protocol_connects_fully(emulate, connect, protocol):
    link = connect(emulator := emulate(protocol=protocol))
    assert link.identity == Identity(protocol, emulator.cf.model.tag, "Crazyflie 2.1")
    assert link.cf.param.get_value("flightmode.stabModeRoll") == "1"


@pytest.mark.parametrize(("protocol", "remedy"), [(6, "update the firmware"), (13, "update ocp_ros")])
def test_another_protocol_is_named(emulate, connect, protocol, remedy):
    with pytest.raises(LinkError, match=f"protocol {protocol}.*{remedy}"):
        connect(emulate(protocol=protocol))


def test_a_silent_peer_fails_by_the_deadline_and_leaves_no_thread_to_wait_for():
    before = set(threading.enumerate())
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(LinkError, match="no answer from"):
            Link(f"udp://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
    assert all(thread.daemon for thread in set(threading.enumerate()) - before)


def test_a_link_lost_in_the_handshake_fails_by_the_deadline(emulate, monkeypatch):
    emulator = emulate()
    monkeypatch.setattr(emulator.cf.parameters, "answer", lambda *request: None)
    with pytest.raises(LinkError, match="stopped answering"):
        Link(emulator.uri, timeout=1.5)


def test_the_handshake_survives_a_lost_reply_of_each_kind(emulate, connect, monkeypatch):
    emulator, seen = emulate(), set()
    receive = emulator.cf.receive

    def lose_the_first(port, channel, data):
        reply, kind = receive(port, channel, data), (port, channel, data[:1] if port != 2 else b"")
        first = kind not in seen
        seen.add(kind)
        return None if first else reply

    monkeypatch.setattr(emulator.cf, "receive", lose_the_first)
    assert connect(emulator).identity.protocol == 12


def test_out_of_range_nobody_is_held_up_and_no_backlog_delays_a_stop(emulate, connect, cleanup):
    dongle = cleanup.enter_context(over_radio(emulator := emulate()))
    link = connect(emulator)
    dongle.in_range = False
    assert wait_until(lambda: link.port.error) == "Too many packets lost"
    emulator.received.clear()
    for thrust in range(1, 101):
        link.cf.commander.send_setpoint(0, 0, 0, thrust)
        link.ping()
    link.cf.supervisor.send_emergency_stop()
    dongle.in_range = True
    wait_until(lambda: emulator.cf.supervisor.stop_requested)
    thrusts = [data[-2] for data in emulator.received if data[0] >> 4 == 3]
    assert thrusts[-1] == 100 and len(emulator.received) <= 6


def test_replies_left_from_the_last_connection_are_ignored(emulate, connect, cleanup, caplog):
    dongle = cleanup.enter_context(over_radio(emulator := emulate()))
    dongle._socket.send(b"\x5d\x05")  # A reset of the log, whose answer nobody collects,
    dongle._socket.send(b"\x2d\0\0")  # and the reading of a parameter.
    wait_until(lambda: len(emulator.received) == 2)
    assert connect(emulator).logs("pm.vbat")
    assert not caplog.records


def test_a_socket_error_neither_deadlocks_nor_ends_the_link(emulate, connect):
    link = connect(emulate())
    driver = link.port._driver
    working, driver.socket = driver.socket, socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    driver.socket.close()
    link.ping()
    assert "Could not send" in wait_until(lambda: link.port.error)
    driver.socket = working
    assert link.shortest_round_trip() > 0


def test_a_log_block_delivers_until_it_is_closed(emulate, connect):
    link, rows = connect(emulator := emulate()), []
    block = Block(link, ["pm.vbatMV", "pm.vbat"], 10, lambda ms, values: rows.append((ms, *values)))
    wait_until(lambda: len(rows) > 2)
    assert rows[1] == pytest.approx((rows[0][0] + 10, 4200, 4.2))
    block.close()
    wait_until(lambda: not emulator.cf.logs.blocks)
    with pytest.raises(LinkError, match=r"does not log no\.such"):
        Block(link, ["no.such"], 10, print)


def test_an_unplugged_dongle_is_reported(emulate, connect, cleanup):
    dongle = cleanup.enter_context(over_radio(emulate()))
    link = connect(dongle.emulator)
    assert not link.port.unplugged
    dongle.plugged_in = False
    wait_until(lambda: link.port.unplugged)
    assert "plug it in again" in link.port.error


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (OSError(errno.EBUSY, "Resource busy"), "Crazyswarm2 server"),
        (OSError(errno.EACCES, "Access denied"), "udev"),
        (Exception("Cannot find a Crazyradio Dongle"), "plug it in"),
    ],
)
def test_a_radio_that_will_not_open_is_explained(error, advice):
    assert advice in explain(error)


@pytest.mark.parametrize(
    ("tag", "release"), [("2025.09.1 +3", (2025, 9, 1)), ("2026.08-rc1", (2026, 8)), ("NA", ())]
)
def test_a_release_is_read_from_its_tag(tag, release):
    assert Identity(10, tag, "").release == release

"""How the vehicles on one Crazyradio share it. Needs no cflib.

cflib polls a radio's vehicles in turn. Each exchange carries one packet up and one back, so a vehicle needs
as many exchanges as the busier of its two directions has packets. A broadcast brings nothing back.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from ocp_ros.settings import Config, InputError
from ocp_ros.vehicles.crazyflie.requirements import RATE
from ocp_ros.vehicles.crazyflie.uri import Address

POSES_PER_BROADCAST = 2  # Each takes 11 of a packet's 30 bytes.
_HOUSEKEEPING = 20  # Packets a second each way: pings and keep-alives up, echoes and variances down.
_MOST_LOAD = 0.85  # Of the capacity. The rest is for retries, and for clearing the backlog after a stall.
_DATA_RATES = {"2M": 1.0, "1M": 0.5, "250K": 0.125}  # Of the capacity at 2 Mbit/s.
# Hz of the accelerometer and of the poses, the richest first. States and commands are never slowed, and the
# controller gets every pose in any case: these poses feed only the vehicle's own filter.
_RATES = ((RATE, RATE), (RATE, RATE // 2), (RATE // 2, RATE // 2))


@dataclass(frozen=True)
class Share:
    """What each vehicle on one radio sends and receives."""

    radio: str
    vehicles: tuple[str, ...]
    capacity: float  # Exchanges a second.
    accelerometer_hz: int
    pose_hz: int  # Zero without motion capture.
    broadcast: bool

    @property
    def load(self) -> float:
        """The part of the radio's capacity that is used."""
        count = len(self.vehicles)
        down = RATE + self.accelerometer_hz + _HOUSEKEEPING
        up = RATE + _HOUSEKEEPING + (0 if self.broadcast else self.pose_hz)
        broadcasts = math.ceil(count / POSES_PER_BROADCAST) * self.pose_hz if self.broadcast else 0
        return (count * max(up, down) + broadcasts) / self.capacity

    @property
    def settings(self) -> dict[str, int | bool]:
        """The settings that hold a vehicle to this share."""
        return {
            "crazyflie.accelerometer_rate": self.accelerometer_hz,
            "crazyflie.pose_rate": self.pose_hz or RATE,
            "crazyflie.broadcast": self.broadcast,
        }

    def __str__(self) -> str:
        how = "broadcast" if self.broadcast else "sent"
        poses = f", poses {how} at {self.pose_hz} Hz" if self.pose_hz else ""
        return (
            f"{self.radio} carries {', '.join(self.vehicles)} at {self.load:.0%} of its capacity: "
            f"accelerometer at {self.accelerometer_hz} Hz{poses}"
        )


def share_radios(configs: Mapping[str, Config]) -> list[Share]:
    """Return the share of each radio that these vehicles name, or raise InputError if one is overloaded."""
    addresses = {name: Address.of(config["crazyflie.uri"]) for name, config in configs.items()}
    _check_channels(addresses)
    by_radio: dict[str, dict[str, Address]] = defaultdict(dict)
    for name, address in addresses.items():
        if address.radio:
            by_radio[address.radio][name] = address
    return [_share(radio, members, configs) for radio, members in by_radio.items()]


def _check_channels(addresses: Mapping[str, Address]) -> None:
    """Two dongles on one channel transmit over each other, and each hears the other's broadcasts."""
    for (name, one), (other_name, other) in itertools.combinations(addresses.items(), 2):
        channel = one.channel.partition("/")[0]
        if one.radio != other.radio and channel and channel == other.channel.partition("/")[0]:
            raise InputError(
                f"robots {name} and {other_name} are on two radios but one channel, {channel}, where the "
                "radios would jam each other: give each radio its own channel in cfclient"
            )


def _share(radio: str, members: Mapping[str, Address], configs: Mapping[str, Config]) -> Share:
    names = tuple(members)
    has_poses = any(configs[name]["crazyflie.mocap"] for name in names)
    slowest = min(_DATA_RATES[address.channel.rpartition("/")[2]] for address in members.values())
    capacity = slowest * min(configs[name]["crazyflie.radio_capacity"] for name in names)
    # Where a broadcast fits it is preferred, since a command then never waits a turn behind a pose.
    ways = (True, False) if has_poses and _can_broadcast(members) else (False,)
    shares = [
        Share(radio, names, capacity, accelerometer_hz, pose_hz if has_poses else 0, broadcast)
        for broadcast in ways
        for accelerometer_hz, pose_hz in _RATES
    ]
    if fitting := [share for share in shares if share.load <= _MOST_LOAD]:
        return fitting[0]
    leanest = shares[-1]
    room = int(len(names) * _MOST_LOAD / leanest.load)
    remedy = "move the rest to another radio, on another channel" if slowest == 1 else "set them to 2M"
    raise InputError(
        f"{radio} has room for {room} vehicles, not for {len(names)} ({', '.join(names)}), which need "
        f"{leanest.load * capacity:.0f} packets a second of its {capacity:.0f}: {remedy}"
    )


def _can_broadcast(members: Mapping[str, Address]) -> bool:
    """Say whether there are several vehicles, one packet reaches them all, and each can find its pose."""
    ids = {address.id for address in members.values()} - {None}
    channels = {address.channel for address in members.values()}
    return len(ids) == len(members) > 1 and len(channels) == 1

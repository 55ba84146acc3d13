"""Which airframe flew, where, and on what sensing: what a result must say for anyone to trust it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ocp_ros.vehicles.crazyflie.uri import is_emulator

SIMULATED = "simulated"
EMULATED = "emulated"
REAL = "real"
_SENSING_TEXT = {
    "mocap": "motion capture",
    "lighthouse": "a Lighthouse deck",
    "flow": "a Flow deck",
    "loco": "a Loco deck",
    "clean": "the true state, with no sensor model",
    "realistic": "the true state with noise and lag",
    "": "not recorded",
}


@dataclass(frozen=True)
class Provenance:
    """An empty field is unknown."""

    airframe: str  # Its name, if the user gave it one.
    address: str
    serial: str
    vehicle: str  # The profile's name.
    controller: str  # `cascade`, or one of the firmware's.
    where: str  # `SIMULATED`, `EMULATED` or `REAL`.
    sensing: str

    @classmethod
    def of(cls, settings: Mapping[str, Any], facts: Mapping[str, Any] | None = None) -> Provenance:
        """Read it from a flight's settings, and from what its vehicle said of itself."""
        address = settings.get("crazyflie.uri", "")
        where = _where(settings, facts)
        facts = facts or {}
        expected = "mocap" if settings.get("crazyflie.mocap") else ""
        if where == SIMULATED:
            expected = settings.get("plant.sensing", "")
        onboard = settings.get("onboard.controller", "none")
        return cls(
            airframe=settings.get("logbook.airframe", "").strip(),
            address=address,
            serial=str(facts.get("serial") or settings.get("logbook.serial", "")),
            vehicle=settings.get("nominal.name", ""),
            controller="cascade" if onboard == "none" else onboard,
            where=where,
            sensing=facts.get("sensing") or expected,
        )

    @property
    def label(self) -> str:
        """The best name that there is for the airframe."""
        return self.airframe or self.address or self.vehicle

    def is_other_airframe(self, other: Provenance) -> bool:
        """Say whether the two are known to differ, by the surest mark that both have.

        A serial number outlasts a new name, and a name outlasts a new radio channel.
        """
        for mark in ("serial", "airframe", "address"):
            ours = getattr(self, mark).casefold()
            theirs = getattr(other, mark).casefold()
            if ours and theirs:
                return ours != theirs
        return False


def _where(settings: Mapping[str, Any], facts: Mapping[str, Any] | None) -> str:
    """A flight is real unless something says otherwise. A controller's settings alone may not tell."""
    address = settings.get("crazyflie.uri", "")
    if is_emulator(address) or (facts and facts.get("emulated")):
        return EMULATED
    if not address and ("plant.mass" in settings or (facts and facts.get("simulated"))):
        return SIMULATED
    return REAL if address or facts is not None else ""


def sensing_text(sensing: str) -> str:
    """Name a kind of sensing in words."""
    return _SENSING_TEXT.get(sensing, sensing)


def where_text(where: str) -> str:
    """Say on what a flight was flown."""
    return {SIMULATED: "Simulated flight", EMULATED: "Emulated flight, with no aircraft"}.get(
        where, "Real flight"
    )

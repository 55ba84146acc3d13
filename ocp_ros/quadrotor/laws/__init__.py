"""The control laws that can fly and be tuned, by the name that `onboard.controller` gives them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ocp_ros.quadrotor.laws.cascade import Cascade
from ocp_ros.quadrotor.laws.law import Law
from ocp_ros.quadrotor.laws.lee import Lee
from ocp_ros.quadrotor.laws.mellinger import Mellinger
from ocp_ros.settings import InputError
from ocp_ros.settings.catalog.tuner import UNGUARDED

CASCADE = Cascade()
LAWS: dict[str, Law] = {"none": CASCADE, "lee": Lee(), "mellinger": Mellinger()}


def law_for(config: Mapping[str, Any]) -> Law:
    """Return the law that these settings fly."""
    return LAWS[config["onboard.controller"]]


def check_method(config: Mapping[str, Any]) -> None:
    """Refuse the published tuners on board: their model is of the cascade."""
    method = config["tuner.method"]
    if law_for(config).runs_on_board and method in UNGUARDED:
        raise InputError(f"tuner {method} cannot tune the firmware's controllers: use guarded, or fixed")

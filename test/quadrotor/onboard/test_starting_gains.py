import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ocp_ros.quadrotor.gains import by_name
from ocp_ros.quadrotor.laws import law_for
from ocp_ros.quadrotor.onboard.starting_gains import vet_starting_gains
from ocp_sim.lockstep import fly
from ocp_sim.scenarios import load_scenario

BRIEF = {"flight.duration": 5, "plant.sensing": "clean"}
UNSTABLE = [{"controller.gain_scale": 2}, {"onboard.controller": "lee"}]


@pytest.mark.parametrize("unstable", UNSTABLE)
def test_gains_that_cannot_fly_are_lowered_and_the_user_is_told(unstable):
    log = fly(load_scenario(vehicle="cf21", overrides=BRIEF | unstable))
    assert not (log.crashed or log.failure)
    assert any("lowers gains." in event.message for event in log.events)


@pytest.mark.parametrize("unstable", UNSTABLE)
@pytest.mark.parametrize("held", [{"tuner.method": "fixed"}, {"tuner.pinned": "attitude_xy"}])
def test_held_gains_that_cannot_fly_are_refused(unstable, held):
    log = fly(load_scenario(vehicle="cf21", overrides=BRIEF | unstable | held))
    assert "would make the tilt oscillate" in log.failure
    assert log.truth[:, 3].max() == 0


@pytest.mark.parametrize("scale", [0.5, 1])
@pytest.mark.parametrize(
    ("vehicle", "overrides"),
    [
        ("ideal", {"tuner.method": "mgaps"}),
        ("cf21", {}),
        ("cf21", {"onboard.controller": "mellinger"}),
        ("cf21_upgrade", {"onboard.controller": "lee"}),
        ("cf21_brushless", {"onboard.controller": "lee"}),
    ],
)
def test_usual_gains_are_untouched(vehicle, overrides, scale):
    config = load_scenario(vehicle=vehicle, overrides={"controller.gain_scale": scale, **overrides})
    vetted = vet_starting_gains(config)
    assert vetted.can_fly
    assert (vetted.log_gains == law_for(config).starting_log_gains(config)).all()


@settings(max_examples=15)
@given(st.sampled_from(["none", "lee", "mellinger"]), st.lists(st.floats(0.5, 4), min_size=5, max_size=5))
def test_what_is_lowered_never_rises_and_passes_a_second_look(controller, factors):
    config = load_scenario(vehicle="cf21", overrides={"onboard.controller": controller})
    names = [
        f"gains.{name}" for name in ("position_xy", "position_z", "velocity_xy", "velocity_z", "attitude_xy")
    ]
    config = config.replace(
        {name: config[name] * factor for name, factor in zip(names, factors, strict=True)}
    )
    vetted = vet_starting_gains(config)
    assert vetted.can_fly
    assert (vetted.log_gains <= law_for(config).starting_log_gains(config)).all()
    lowered = config.replace({f"gains.{name}": gain for name, gain in by_name(vetted.log_gains).items()})
    again = vet_starting_gains(lowered)
    assert again.can_fly
    np.testing.assert_allclose(again.log_gains, vetted.log_gains, atol=1e-9)

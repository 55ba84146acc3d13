import pytest
from fixtures.onboard import onboard_config
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros import InputError, load_config
from ocp_ros.cli.main import main
from ocp_ros.flights.gains import load_gains, save_gains
from ocp_ros.vehicles.crazyflie.onboard.maps import ParameterMap, start_onboard
from ocp_ros.vehicles.crazyflie.onboard.setpoints import first_parameters
from ocp_sim.plant.geometric import LAWS


def test_the_stock_values_are_the_simulated_firmwares(onboard):
    config = onboard_config(onboard)
    firmware = LAWS[onboard].defaults(config)
    assert all(
        firmware[name.partition(".")[2]] == value for name, value in ParameterMap(config).stock().items()
    )


@pytest.mark.parametrize(
    ("controller", "position", "attitude", "rate"),
    [("lee", 7, 0.007 / 16.6e-6, 0.00115 / 16.6e-6), ("mellinger", 0.4 * 1.452 / 0.039, 1509, 215.5)],
)
def test_stock_gains_in_physical_units(controller, position, attitude, rate):
    gains = onboard_config(controller).section("gains")
    found = (gains["position_xy"], gains["attitude_xy"], gains["rate_xy"])
    assert found == pytest.approx((position, attitude, rate), rel=1e-3)


@given(
    controller=st.sampled_from(["lee", "mellinger"]),
    vehicle=st.sampled_from(["cf21", "cf21_upgrade", "cf21_brushless"]),
    factors=st.lists(st.floats(0.8, 1.25), min_size=12, max_size=12),
)
def test_parameters_survive_the_round_trip(controller, vehicle, factors):
    base = load_config(vehicle, {"tuner.method": "fixed"})  # So that none is lowered before take-off.
    kinds = {}  # An x and a y gain share a factor.
    wanted = {
        name: value * kinds.setdefault(name.removesuffix("x").removesuffix("y"), factors[len(kinds) % 12])
        for name, value in first_parameters(start_onboard(base, controller)).items()
    }
    written = first_parameters(start_onboard(base, controller, wanted))
    for name in wanted:  # The heading gain is capped, and Mellinger's forces follow its massThrust.
        scale = wanted.get("ctrlMel.massThrust", 1) / written.get("ctrlMel.massThrust", 1)
        force = name.split(".")[1][:3] in ("kp_", "kd_", "ki_") and name[-3:] != "_rp" and "ki_m" not in name
        if not name.endswith(("mass", "massThrust", "R_z", "I_z", "m_z")):
            assert written[name] == pytest.approx(wanted[name] * (scale if force else 1), rel=1e-3), name


@pytest.mark.parametrize("value", [-1.0, float("nan"), 0.0, 1e4])
def test_a_gain_that_cannot_be_tuned_from_is_named(value):
    with pytest.raises(InputError, match=r"ctrlLee\.Kpos_Pz is"):
        start_onboard(load_config(), "lee", {"ctrlLee.Kpos_Pz": value})


def test_a_vehicle_without_firmware_is_refused():
    with pytest.raises(InputError, match="no firmware"):
        start_onboard(load_config("ideal"), "lee")


@pytest.mark.parametrize("other", ["none", "mellinger"])
def test_saved_gains_load_only_for_the_law_that_they_flew_on(tmp_path, other):
    config = onboard_config("lee")
    path = save_gains(tmp_path / "gains.yaml", config.section("gains"), config["nominal.name"], "a flight")
    assert load_gains(path, onboard_config("lee"))
    with pytest.raises(InputError, match="tuned for 'cf21_upgrade_lee'"):
        load_gains(path, onboard_config(other))


def test_another_laws_saved_settings_are_refused(ocp_json, capsys):
    folder = ocp_json("sim", "--duration", 1)[1]["out"]
    assert main(["sim", f"{folder}/settings.yaml", "--onboard", "lee"]) == 2
    assert "not for the lee controller" in capsys.readouterr().err

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.quadrotor.estimation.thrust_curve import ThrustCurve


@given(st.floats(-0.3, 0.9), st.floats(8, 15), st.floats(0.3, 1.7))
def test_the_command_is_the_curve_s_inverse_and_a_hover_is_unchanged(bend, hover, share):
    curve = ThrustCurve(bend, hover)
    assert curve.thrust(hover) == pytest.approx(hover)
    assert float(curve.command(curve.thrust(share * hover))) == pytest.approx(share * hover)

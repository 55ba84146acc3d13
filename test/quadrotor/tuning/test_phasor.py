import cmath

import casadi as ca
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.quadrotor.tuning.phasor import Phasor

numbers = st.complex_numbers(min_magnitude=0.01, max_magnitude=100)


@given(numbers, numbers, st.floats(-10, 10))
def test_phasors_compute_as_complex_numbers_do(first, second, angle):
    a = Phasor(ca.DM(first.real), ca.DM(first.imag))
    b = Phasor(ca.DM(second.real), ca.DM(second.imag))
    result = (a * b + 2) / b + a.inverse * Phasor.unit(angle) * 3
    expected = (first * second + 2) / second + cmath.exp(1j * angle) / first * 3
    assert complex(float(result.real), float(result.imag)) == pytest.approx(expected, abs=1e-8)

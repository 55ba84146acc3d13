import casadi as ca
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.kernels.filters import Filters


def respond(kind, seconds, steps, values, **options):
    dt, fresh, value = ca.SX.sym("dt"), ca.SX.sym("fresh"), ca.SX.sym("value")
    filters = Filters(dt, fresh)
    output = getattr(filters, kind)("it", value, seconds, **options)
    step = ca.Function("step", [filters.old, dt, fresh, value], [filters.new, output])
    state, outputs = np.full(filters.layout.size, np.nan), []
    for index, sample in enumerate(zip(steps, values, strict=True)):
        state, result = step(state, sample[0], index == 0, sample[1])
        outputs.append(float(result))
    return np.array(outputs)


@given(st.lists(st.floats(1e-4, 0.1), min_size=2, max_size=20), st.floats(0.001, 1))
def test_a_low_pass_is_exact_for_uneven_steps(steps, seconds):
    output = respond("low_pass", seconds, steps, np.arange(len(steps)) > 0)
    assert output[1:] == pytest.approx(1 - np.exp(-np.cumsum(steps[1:]) / seconds), abs=1e-5)


@given(st.floats(0, 0.08), st.integers(1, 3))
def test_a_delay_shifts_a_ramp_by_its_time(seconds, sections):
    ramp = 0.01 * np.arange(100)
    output = respond("delay", seconds, np.full(100, 0.01), ramp, sections=sections)
    assert output[0] == pytest.approx(0, abs=1e-12)
    assert ramp[-1] - output[-1] == pytest.approx(seconds, abs=1e-6)

"""The thesis's M-GAPS step as one would write it in JAX, to compare with."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ocp_ros.quadrotor import policy, thesis
from ocp_ros.quadrotor.signals import GRAVITY

_UP = np.array([0.0, 0.0, 1.0])
_CLAMP = policy.SOFT_CLAMP.full().ravel()


def _norm(vector: Any) -> Any:
    return jnp.sqrt(vector @ vector + 1e-24)


def _exp(turn: Any) -> Any:
    angle = _norm(turn)
    return jnp.append(jnp.sin(angle / 2) / angle * turn, jnp.cos(angle / 2))


def _log_of_product(p: Any, q: Any) -> Any:
    axis = p[3] * q[:3] + q[3] * p[:3] + jnp.cross(p[:3], q[:3])
    return 2 * jnp.arctan(_norm(axis) / (p[3] * q[3] - p[:3] @ q[:3])) / _norm(axis) * axis


def _closed_loop(state: Any, target: Any, log_gains: Any) -> tuple[Any, Any]:
    """Return the next state and the cost, in the symbols of equations 5.18 to 5.20."""
    i, p, v, r, w = state.reshape(5, 3)
    pd, vd, ad, wd = target.reshape(4, 3)
    ki, kp, kv, kr, kw = jnp.exp(log_gains).reshape(5, 2)[:, np.array([0, 0, 1])]
    q = _exp(r)
    axis = _UP + 2 * jnp.cross(q[:3], jnp.cross(q[:3], _UP) + q[3] * _UP)
    z = -ki * i - kp * (p - pd) - kv * (v - vd) + ad + GRAVITY * _UP
    error = _log_of_product(q, jnp.array([z[1], -z[0], 0.0, _norm(z) + z[2]]))
    thrust = z @ axis
    torque = _CLAMP * jnp.tanh((-kr * error - kw * (w - wd)) / _CLAMP)
    dt = thesis.PERIOD
    errors = (p - pd, v - vd, w - wd, thrust, torque)
    cost = sum(weight * jnp.sum(e**2) for weight, e in zip(thesis.COST_WEIGHTS.values(), errors, strict=True))
    after = [i + dt * (p - pd), p + dt * v, v + dt * (thrust * axis - GRAVITY * _UP)]
    return jnp.concatenate([*after, _log_of_product(q, _exp(dt * w)), w + dt * torque]), cost / 2


def jitted_step() -> Any:
    """Return (state, target, θ, yᵀ) → (next yᵀ, next θ), in double precision."""
    jax.config.update("jax_enable_x64", True)

    def step(state: Any, target: Any, log_gains: Any, y: Any) -> tuple[Any, Any]:
        def perturbed(change: Any) -> tuple[Any, Any]:
            return _closed_loop(state + change @ y, target, log_gains + change)

        y_next, gradient = jax.jacfwd(perturbed)(jnp.zeros_like(log_gains))
        descended = log_gains - thesis.GRADIENT_RATE * gradient
        return y_next.T, jnp.clip(descended, thesis.LOWER, thesis.UPPER)

    return jax.jit(step)

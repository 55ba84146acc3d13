"""A convex program with parameters, solved the quickest way that its form allows."""

from __future__ import annotations

import functools

import casadi as ca
import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import SuperLU, splu

from ocp_ros.kernels.layout import Array
from ocp_ros.settings import InputError

_TOLERANCE = 1e-9  # Of the constraints, and of a Newton step beside the solution's size.
_MOST_ROUNDS = 25  # Of Newton's method. It needs under ten, where it converges at all.
_IPOPT = {
    "print_time": False,
    "show_eval_warnings": False,
    "calc_lam_p": False,
    "ipopt": {"print_level": 0, "sb": "yes", "tol": 1e-10, "bound_relax_factor": 0.0},
}


class ConvexProgram:
    """Minimise cost(x, p), so that constraints(x, p) ≤ 0 and lower ≤ x ≤ upper.

    Newton's method goes first, on the sparse Hessian, with a primal-dual active set for the bounds. For a
    quadratic cost with a constant Hessian and no bound in the way, that is one back-substitution. If it does
    not settle, or its answer breaks a constraint, IPOPT solves the whole program.
    """

    def __init__(
        self, variables: ca.SX, parameters: ca.SX, cost: ca.SX, constraints: ca.SX, lower: Array, upper: Array
    ) -> None:
        self._nlp = {"x": variables, "p": parameters, "f": cost, "g": constraints}
        self._lower = lower
        self._upper = upper
        hessian, gradient = ca.hessian(cost, variables)
        arguments = [variables, parameters]
        self._gradient = _Buffered(ca.Function("gradient", arguments, [ca.densify(gradient)]))
        self._constraints = _Buffered(ca.Function("constraints", arguments, [ca.densify(constraints)]))
        self._hessian_values = _Buffered(ca.Function("hessian", arguments, [hessian]))
        self._pattern = ca.DM.ones(hessian.sparsity()).sparse()
        self._rows, self._columns = (
            np.array(each, dtype=np.intp) for each in hessian.sparsity().get_triplet()
        )
        self._constant = not ca.depends_on(hessian, ca.vertcat(*arguments))
        self._free_factor: SuperLU | None = None

    def solve(self, parameters: Array, guess: Array) -> Array:
        """Return the minimiser, or raise InputError if there is none."""
        solution = self._newton(parameters, np.clip(guess, self._lower, self._upper))
        if solution is not None and (self._constraints(solution, parameters) <= _TOLERANCE).all():
            return solution
        result = self._ipopt(x0=guess, p=parameters, lbx=self._lower, ubx=self._upper, ubg=0.0)
        if not self._ipopt.stats()["success"]:
            raise InputError(
                f"no action was found ({self._ipopt.stats()['return_status']}): "
                "check that the costs are convex, and that the constraints can be met"
            )
        return result["x"].full().ravel()

    @functools.cached_property
    def _ipopt(self) -> ca.Function:
        return ca.nlpsol("program", "ipopt", self._nlp, _IPOPT)

    def _newton(self, parameters: Array, x: Array) -> Array | None:
        """Return the minimiser within the bounds, or None if the method fails."""
        held = np.zeros(len(x), dtype=bool)  # At a bound.
        gradient = self._gradient(x, parameters)
        for _ in range(_MOST_ROUNDS):
            try:
                step = self._factor(x, parameters, held).solve(np.where(held, 0.0, gradient))
            except RuntimeError:  # The Hessian is singular here.
                return None
            unbounded = x - step
            if not np.isfinite(unbounded).all() or step @ gradient < -_TOLERANCE:  # Uphill: it is not convex.
                return None
            x = np.clip(unbounded, self._lower, self._upper)
            crossed = x != unbounded
            exact = self._constant or np.abs(step).max() <= _TOLERANCE * (1 + np.abs(x).max())
            if exact and not (held.any() or crossed.any()):
                return x
            gradient = self._gradient(x, parameters)
            pressing = ((x == self._lower) & (gradient >= 0)) | ((x == self._upper) & (gradient <= 0))
            if exact and not crossed.any() and pressing[held].all():
                return x
            held = crossed | (held & pressing)
        return None

    def _factor(self, x: Array, parameters: Array, held: NDArray[np.bool_]) -> SuperLU:
        """Return the LU factors of the Hessian, with the identity in place of the held variables."""
        reusable = self._constant and not held.any()
        if reusable and self._free_factor is not None:
            return self._free_factor
        replaced = held[self._rows] | held[self._columns]
        self._pattern.data[:] = np.where(
            replaced, self._rows == self._columns, self._hessian_values(x, parameters)
        )
        factor = splu(self._pattern)
        if reusable:
            self._free_factor = factor
        return factor


class _Buffered:
    """Calls a function of (x, p) on fixed buffers, which spares CasADi's conversion of its arguments."""

    def __init__(self, function: ca.Function) -> None:
        self._function = function
        self._x = np.zeros(function.nnz_in(0))
        self._p = np.zeros(function.nnz_in(1))
        self._result = np.zeros(function.nnz_out(0))
        self._buffer, self._run = function.buffer()
        self._buffer.set_arg(0, self._x.data)
        self._buffer.set_arg(1, self._p.data)
        self._buffer.set_res(0, self._result.data)

    def __call__(self, x: Array, p: Array) -> Array:
        self._x[:] = x
        self._p[:] = p
        self._run()
        return self._result.copy()

import casadi as ca
import numpy as np
import pytest
from robot_zoo import scalar, servo
from scipy.optimize import minimize

from ocp_ros import InputError, Problem, Robot, compare


def quadratic(**options):
    return scalar(lambda x, u: x**2 + u**2, **options)


def test_every_tuner_runs_on_the_same_noise_and_beats_no_tuning():
    robot = quadratic(steps=1500)
    robot.problem.lower[:], robot.problem.upper[:] = 0.05, 1.5
    result = compare(robot, seeds=[3, 4])
    assert list(result.runs) == ["guarded", "mgaps", "difftune", "orpf", "fixed", "best fixed"]
    assert result.runs["orpf"].parameters.shape == (2, 1500, 1)
    assert result.best_parameters.ravel() == pytest.approx(0.618, abs=0.05)
    final = {name: result.regret(name)[:, -1].mean() for name in result.runs}
    assert final["best fixed"] == 0
    assert max(final["guarded"], final["mgaps"], final["difftune"]) < 0.2 * final["fixed"]
    assert final["orpf"] < final["fixed"]
    first_pushes = [run.states[:, 1, 0].tolist() for run in result.runs.values()]
    assert first_pushes == first_pushes[:1] * 6
    assert len(set(first_pushes[0])) == 2


@pytest.mark.parametrize("lag", [0, 6])
def test_hindsight_finds_the_plants_optimum_and_not_the_models(lag):
    robot = servo(lag=lag, effort=0.01, seconds=8)

    def cost(gains):
        return robot.run(robot.policy(tuner), schedule=lambda t: gains).costs.sum()

    tuner = robot.policy("fixed").tuner
    best = minimize(cost, [40, 10], method="Nelder-Mead", options={"xatol": 0.5, "fatol": 1e-4})
    assert compare(robot, 1, ["fixed"]).runs["best fixed"].costs.sum() == pytest.approx(best.fun, rel=2e-3)


def test_a_run_that_diverges_has_infinite_regret():
    result = compare(quadratic(steps=500), 1, ["mgaps"], {"mgaps": {"rate": 1e3}})
    assert result.regret("mgaps")[0, -1] == np.inf
    assert np.isnan(result.runs["mgaps"].states[0, -1]).all()
    assert np.isfinite(result.runs["best fixed"].costs).all()


def test_the_default_plant_is_the_model_with_its_delay():
    x, u, k = map(ca.SX.sym, "xuk")
    problem = Problem(
        state=x, action=u, parameters=k, dynamics=x + u, policy=-k * x, residuals=x, initial=0.25, delay=1
    )
    robot = Robot(problem, start=1, steps=4)
    assert robot.run(robot.policy("fixed")).states.ravel().tolist() == [1, 1, 0.75, 0.5]


def test_mistakes_are_named():
    robot = quadratic(steps=10)
    with pytest.raises(InputError, match="the plant's result must be 1 numbers, not 2"):
        compare(Robot(robot.problem, plant=lambda *_: [1, 2]))
    with pytest.raises(InputError, match="a baseline cannot be called 'fixed'"):
        compare(Robot(robot.problem, baselines={"fixed": 1}))
    with pytest.raises(InputError, match="the limit is 500,000,000"):
        compare(Robot(robot.problem, steps=10**7))


def test_the_number_of_processes_does_not_change_the_result():
    robot = quadratic(steps=300)
    robot.baselines["slow"] = lambda t: 0.2
    one, two = (compare(robot, 3, ["guarded", "orpf"], jobs=jobs) for jobs in (1, 2))
    assert list(one.runs) == list(two.runs) == ["guarded", "orpf", "slow", "best fixed"]
    assert all(np.array_equal(one.runs[name].costs, two.runs[name].costs) for name in one.runs)

import pytest

from ocp_sim.experiments.campaign import BASELINE, Flown, Outcome, tally
from ocp_sim.experiments.cases import Case

CRASH = Outcome(0.001, crashed=True)


def flown(outcome, fixed=Outcome(0.02), in_envelope=False):  # noqa: B008
    return Flown(Case(0, {}, 1.0, 0.0, in_envelope), {"ours": outcome, BASELINE: fixed})


@pytest.mark.parametrize(
    ("each", "faults"),
    [
        (flown(Outcome(0.0239)), []),
        (flown(Outcome(0.0241)), ["worse"]),
        (flown(Outcome(0.01, oscillation_m_s2=0.6)), ["oscillating"]),
        (flown(Outcome(0.031), Outcome(0.1)), []),
        (flown(Outcome(0.031), Outcome(0.1), in_envelope=True), ["over_3_cm"]),
        (flown(Outcome(0.01, failure="Left the fence.")), ["aborted"]),
        (flown(CRASH), ["crashed"]),
        (flown(CRASH, CRASH), []),
        (flown(Outcome(0.1, crashed=True, overrides={"flight.auto_tune": True}), CRASH), ["crashed"]),
    ],
)
def test_faults(each, faults):
    assert each.faults("ours") == faults


def test_a_crash_never_improves_the_median():
    cases = [flown(Outcome(0.004)), flown(Outcome(0.01)), flown(CRASH), flown(CRASH, CRASH)]
    counts = tally(cases, "ours")
    assert (counts["crashed"], counts["crashed_in_any_case"], counts["worse"]) == (1, 2, 0)
    assert (counts["median_error_m"], counts["median_ratio"]) == pytest.approx((0.01, 0.5))

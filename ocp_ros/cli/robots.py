"""`ocp robots`: the default tuner on many random robots, against no tuning and M-GAPS at its best rate."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from ocp_ros.cli.flight_options import add_jobs_argument
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.cli.table import text_table
from ocp_ros.learning.checks import whole
from ocp_ros.settings import Setting
from ocp_sim.robots.campaign import COST_LIMIT, EXCURSION_LIMIT, Outcome, run_campaign, tally
from ocp_sim.robots.families import DESIGN, FAMILIES, HELD_OUT

_MOST_ROBOTS = 100_000  # About six hours on one core.
_GROUPS = {"held_out": HELD_OUT, "design": DESIGN}
_FAMILIES = Setting("--families", (), "", choices=(*_GROUPS, *FAMILIES))
_COLUMNS = {
    "over_cost_limit": f"cost over {COST_LIMIT}x",
    "worst_cost_ratio": "worst",
    "over_excursion_limit": f"excursion over {EXCURSION_LIMIT}x",
    "worst_excursion_ratio": "worst",
    "median_regret": "regret: median",
    "mean_regret": "mean",
    "p90_regret": "p90",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    parser.add_argument("--robots", type=int, default=42, metavar="N", help="how many (default: 42)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the first robot's seed")
    parser.add_argument(
        "--families",
        default="held_out",
        metavar="NAMES",
        help=f"any of {', '.join(_FAMILIES.choices)} (default: held_out, on which nothing was designed)",
    )
    add_jobs_argument(parser)


def run(args: argparse.Namespace) -> Result:
    """Try the robots. The result is a failure if one of them broke a limit."""
    count = whole("--robots", args.robots, 1, _MOST_ROBOTS)
    first = whole("--seed", args.seed, 0, 2**32)
    names: list[str] = []
    for name in _FAMILIES.check(args.families) or ("held_out",):
        names += [family.name for family in _GROUPS[name]] if name in _GROUPS else [name]
    outcomes: list[Outcome] = []
    with progress(count, "robot") as report:
        for outcome in run_campaign(names, range(first, first + count), args.jobs):
            outcomes.append(outcome)
            report(len(outcomes))

    figures = tally(outcomes)
    rows = [[tuner, *(f"{row[column]:.3g}" for column in _COLUMNS)] for tuner, row in figures.items()]
    failures = [
        f"Cost {each.cost_ratio:.2f}x and excursion {each.excursion_ratio:.2f}x: "
        f"ocp robots --robots 1 --seed {each.seed} --families {each.family}"
        for each in outcomes
        if each.failed
    ]
    lines = [
        f"{count} robots. Cost and excursion are multiples of those with no tuning.",
        "Regret is the cost beyond that of the best fixed gains, as a part of theirs.",
        text_table(["", *_COLUMNS.values()], rows),
        *failures,
    ]
    data = {"tuners": figures, "robots": [asdict(outcome) for outcome in outcomes]}
    return Result(data, "\n".join(lines), ok=not failures)

"""`ocp bitrate`: SODA, its rivals and the offline optimum on recorded network traces."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ocp_ros.cli.bitrate_charts import NAMES, distribution_charts, playback_charts, regret_chart
from ocp_ros.cli.comparison_files import write_report
from ocp_ros.cli.flight_options import number
from ocp_ros.cli.progress import progress
from ocp_ros.cli.result import Result
from ocp_ros.flights.folder import REPORT_FILE, results_folder
from ocp_ros.flights.spreadsheet import write_csv
from ocp_ros.predictive.bitrate.comparison import OPTIMUM, SCORES, mean_scores, play_all
from ocp_ros.predictive.bitrate.player import Playback, check_buffer
from ocp_ros.predictive.bitrate.soda import LIVE_BUFFER
from ocp_ros.predictive.bitrate.studies import regret_by_horizon
from ocp_ros.predictive.bitrate.trace import DEFAULT_LATENCY, Trace
from ocp_ros.predictive.bitrate.trace_files import UNITS, read_trace
from ocp_ros.predictive.bitrate.video import Video, read_video
from ocp_ros.settings import InputError
from ocp_ros.settings.files import user_path

_HORIZONS = (1, 2, 3, 4, 5)  # Of the regret's chart,
_REGRET_TRACES = 5  # which is the mean over so many traces at most, as each takes a fifth of a second.
_HEADER = ("Controller", "QoE", "Worst tenth", "Utility", "Stalled", "Switches")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "traces", metavar="TRACE", nargs="+", help="Sabre's JSON, Mahimahi's form, a CSV, or a folder of them"
    )
    add("--video", metavar="FILE", required=True, help="the bitrates and segment sizes, in Sabre's JSON")
    add(
        "--buffer",
        metavar="SECONDS",
        type=number(LIVE_BUFFER, 0.01, 3600, "s"),
        default=LIVE_BUFFER,
        help=f"the most video that the player holds ({LIVE_BUFFER:g})",
    )
    add(
        "--latency",
        metavar="MS",
        type=number(0.0, 0, 60_000, "ms"),
        default=1000 * DEFAULT_LATENCY,
        help=f"of each request, where a trace gives none ({1000 * DEFAULT_LATENCY:g})",
    )
    add("--unit", type=str.lower, choices=UNITS, help="of the throughput in a CSV whose header names none")
    add("--out", metavar="DIR", help="where to make the results' folder (./flights)")


def run(args: argparse.Namespace) -> Result:
    video = read_video(args.video)
    check_buffer(video, args.buffer)
    paths = [path for name in args.traces for path in _files(name)]
    traces = [read_trace(path, args.latency / 1000, args.unit, video.bitrates) for path in paths]
    with results_folder(args.out, "bitrate") as folder:
        results = []
        with progress(len(traces), "traces") as report:
            for trace in traces:
                results.append(play_all(video, trace, args.buffer))
                report(len(results))
        regret = _mean_regret(video, traces, args.buffer)
        _write_scores(folder / "results.csv", paths, results)
        middle = int(np.argsort([result["soda"].qoe for result in results])[len(results) // 2])
        text = write_report(
            folder,
            title="Bitrate control",
            about=f"{len(traces)} trace{'s' * (len(traces) > 1)}, {video.duration:g} s of video at "
            f"{len(video.bitrates)} bitrates, and a buffer of {args.buffer:g} s.",
            heading="Means over the traces. QoE = utility − 10 × stalled − switches",
            table=_table(results),
            charts={
                "Trace by trace": distribution_charts(results),
                f"SODA's median trace, {paths[middle].name}": playback_charts(
                    traces[middle], results[middle]
                ),
                "With exact predictions": [regret_chart(regret, min(len(traces), _REGRET_TRACES))],
            },
        )
    scores = mean_scores(results)
    optimum = scores.pop(OPTIMUM)
    summary = {"controllers": scores, OPTIMUM: optimum, "traces": len(traces), "regret_by_horizon": regret}
    return Result(summary | {"out": folder, "report": folder / REPORT_FILE}, text)


def _files(name: str) -> list[Path]:
    path = user_path(name)
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if not files:
        raise InputError(f"{path} holds no traces")
    return files


def _mean_regret(video: Video, traces: Sequence[Trace], max_buffer: float) -> dict[int, float]:
    regrets = [regret_by_horizon(video, trace, _HORIZONS, max_buffer) for trace in traces[:_REGRET_TRACES]]
    return {horizon: float(np.mean([regret[horizon] for regret in regrets])) for horizon in _HORIZONS}


def _write_scores(file: Path, paths: Sequence[Path], results: Sequence[Mapping[str, Playback]]) -> None:
    rows = (
        [str(path), name, *(getattr(playback, score) for score in SCORES)]
        for path, result in zip(paths, results, strict=True)
        for name, playback in result.items()
    )
    write_csv(file, ["trace", "controller", *SCORES], rows)


def _table(results: Sequence[Mapping[str, Playback]]) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [_HEADER]
    for name, scores in mean_scores(results).items():
        qoes = sorted(result[name].qoe for result in results)
        worst = np.mean(qoes[: max(len(qoes) // 10, 1)])
        rows.append(
            [
                NAMES[name],
                f"{scores['qoe']:.3f}",
                f"{worst:.3f}",
                f"{scores['utility']:.3f}",
                f"{scores['rebuffer_ratio']:.2%}",
                f"{scores['switch_rate']:.1%}",
            ]
        )
    return rows

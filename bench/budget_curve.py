#!/usr/bin/env python3
"""Measures the time of a training step at budgets from the free run's peak down to the minimum.

Prints a Markdown table and draws it. A point is the median of --steps iterations that follow one
to warm up; nothing is tested or saved. Needs matplotlib, and a machine that is otherwise idle.
"""

from __future__ import annotations

import argparse
import importlib.util
import shlex
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import memory_runs as runs
from memory_runs import MIB


class Point(NamedTuple):
    budget_bytes: int
    peak_bytes: int
    seconds: float
    expected_slowdown: float


def parse_arguments() -> argparse.Namespace:
    cli = argparse.ArgumentParser(
        description=__doc__, epilog="example: %(prog)s --svg budgets.svg --points 4 vgg16.prototxt"
    )
    runs.add_common_arguments(cli)
    cli.add_argument("--svg", type=Path, required=True, metavar="FILE", help="the plot to write")
    cli.add_argument("--points", type=int, default=6, help="with both ends (default: 6)")
    cli.add_argument("--steps", type=int, default=3, help="timed at each point (default: 3)")
    args = runs.parse_arguments(cli)
    if args.points < 2:
        cli.error("--points must be at least 2")
    if not args.svg.resolve().parent.is_dir():
        cli.error(f"there is no folder for {args.svg}")
    if not importlib.util.find_spec("matplotlib"):
        cli.error("matplotlib is not installed")
    return args


def choose_budgets(free: runs.Plan, count: int) -> list[int]:
    """From the free peak down, closer together near the minimum, where the curve bends."""
    span = free.peak_bytes - free.minimum_bytes
    budgets = {free.minimum_bytes + span * i**2 // (count - 1) ** 2 for i in range(count)}
    return sorted(budgets, reverse=True)


def measure(args: argparse.Namespace, name: str, solver: Path) -> list[Point]:
    common = [
        f"--solver={solver}",
        *runs.settings(
            max_iter=args.steps + 1,
            display=1,
            snapshot=0,
            snapshot_after_train="false",
            test_interval=args.steps + 2,
            test_initialization="false",
        ),
        *shlex.split(args.flags),
    ]
    points: list[Point] = []
    for budget in choose_budgets(runs.plan(args.binary, common), args.points):
        flags = [*common, f"--memory={budget}"]
        expected = runs.plan(args.binary, flags).slowdown
        run = runs.train(args.binary, flags)
        points.append(Point(budget, run.peak_bytes, statistics.median(run.step_seconds), expected))
        print_row(name, points[-1], points[0])
    return points


def print_row(name: str, point: Point, free: Point) -> None:
    cells = [
        name.replace("|", r"\|"),
        f"{point.budget_bytes / MIB:,.0f}",
        f"{point.peak_bytes / MIB:,.0f}",
        f"{point.seconds:.3g}",
        f"{point.seconds / free.seconds:.2f}",
        f"{point.expected_slowdown:.2f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def draw(curves: list[tuple[str, list[Point]]], path: Path) -> None:
    # Imported late: a child's peak memory is never reported as less than this process's.
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "cortado", "text.parse_math": False}
    )
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, points in curves:
        budgets = [point.budget_bytes / MIB for point in points]
        slowdowns = [point.seconds / points[0].seconds for point in points]
        axes.plot(budgets, slowdowns, marker="o", markersize=4, label=name)
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0.9), top=max(axes.get_ylim()[1], 1.5))
    axes.set_xlabel("Memory budget (MiB)")
    axes.set_ylabel("Time of a step, over the free run's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e5e7eb")
    axes.legend(frameon=False)
    figure.savefig(path, format="svg", metadata={"Date": None, "Creator": None})


def main() -> int:
    args = parse_arguments()
    print("| Net | Budget (MiB) | Peak (MiB) | Seconds a step | Time over free | Expected |")
    print("|---|--:|--:|--:|--:|--:|")
    curves = []
    for path in args.files:
        with tempfile.TemporaryDirectory() as scratch:
            solver = runs.solver_for(path, Path(scratch))
            curves.append((path.stem, measure(args, path.stem, solver)))
    draw(curves, args.svg)
    return 0


if __name__ == "__main__":
    sys.exit(main())

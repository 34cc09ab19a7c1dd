#!/usr/bin/env python3
"""Checks `cortado plan` against the peak resident memory of `cortado train`.

The plan's peak must be the total that train logs, lie within the budget, and be no less than the
measured peak and no more than 5% plus 16 MiB above it. Exits with 1 if a run fails that, and with
2 if one cannot be run.
"""

from __future__ import annotations

import argparse
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import memory_runs as runs
from memory_runs import MIB

SLACK_SHARE = 0.05
SLACK_BYTES = 16 * MIB


def budget_word(word: str) -> str:
    if not re.fullmatch(r"free|min|half|[1-9]\d*M", word):
        raise argparse.ArgumentTypeError(f"{word!r} is not free, min, half or a size such as 640M")
    return word


def parse_arguments() -> argparse.Namespace:
    cli = argparse.ArgumentParser(
        description=__doc__,
        epilog="example: %(prog)s --budget free --budget 640M --resume alexnet.prototxt",
    )
    runs.add_common_arguments(cli)
    cli.add_argument(
        "--budget",
        action="append",
        type=budget_word,
        help="free, min, half (way between them) or a size such as 640M; may be repeated "
        "(default: free and min)",
    )
    cli.add_argument("--steps", type=int, default=2, help="iterations in each run (default: 2)")
    cli.add_argument("--resume", action="store_true", help="also write a snapshot, and resume it")
    return runs.parse_arguments(cli)


def budget_bytes(word: str, free: runs.Plan) -> int | None:
    named = {
        "free": None,
        "min": free.minimum_bytes,
        "half": (free.minimum_bytes + free.peak_bytes) // 2,
    }
    return named[word] if word in named else int(word[:-1]) * MIB


def check(binary: Path, label: str, flags: list[str], budget: int | None) -> bool:
    planned = runs.plan(binary, flags).peak_bytes
    run = runs.train(binary, flags)
    faults = {
        "below the measured peak": planned < run.peak_bytes,
        "too far above it": planned > run.peak_bytes * (1 + SLACK_SHARE) + SLACK_BYTES,
        "over the budget": budget is not None and planned > budget,
        f"train logged {run.logged_bytes} bytes": run.logged_bytes != planned,
    }
    found = [fault for fault, present in faults.items() if present]
    verdict = "FAIL: " + ", ".join(found) if found else "ok"
    print(f"{label:<52}{planned / MIB:>10.1f}{run.peak_bytes / MIB:>10.1f}  {verdict}", flush=True)
    return not found


def check_file(args: argparse.Namespace, path: Path, scratch: Path) -> Iterator[bool]:
    common = [
        f"--solver={runs.solver_for(path, scratch)}",
        *runs.settings(
            max_iter=args.steps,
            snapshot=0,
            snapshot_prefix=scratch / "run",
            snapshot_after_train=str(args.resume).lower(),
        ),
        *shlex.split(args.flags),
    ]
    free = runs.plan(args.binary, common)
    name = f"{path.absolute().parent.name}/{path.stem}"
    for word in args.budget or ["free", "min"]:
        budget = budget_bytes(word, free)
        flags = common if budget is None else [*common, f"--memory={budget}"]
        yield check(args.binary, f"{name}, {word}", flags, budget)
        if args.resume:
            state = next(scratch.glob(f"run_iter_{args.steps}.solverstate*"))
            resumed = [*flags, f"--snapshot={state}", f"--set=max_iter={args.steps + 1}"]
            resumed = [flag for flag in resumed if not flag.startswith("--weights=")]
            yield check(args.binary, f"{name}, {word}, resumed", resumed, budget)


def main() -> int:
    args = parse_arguments()
    print(f"{'MiB':<52}{'planned':>10}{'measured':>10}")
    results: list[bool] = []
    for path in args.files:
        with tempfile.TemporaryDirectory() as scratch:
            results.extend(check_file(args, path, Path(scratch)))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

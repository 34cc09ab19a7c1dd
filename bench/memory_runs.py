"""Plans and runs `cortado train`, for check_peak.py and budget_curve.py."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple, NoReturn

MIB = 1 << 20


class Plan(NamedTuple):
    peak_bytes: int
    minimum_bytes: int
    slowdown: float


class Run(NamedTuple):
    """The kernel counts this script's own memory, about 15 MiB, as a floor of `peak_bytes`."""

    peak_bytes: int
    logged_bytes: int
    step_seconds: list[float]


def add_common_arguments(cli: argparse.ArgumentParser) -> None:
    cli.add_argument("files", nargs="+", type=Path, metavar="FILE", help="solvers, or nets")
    cli.add_argument("--binary", type=Path, default=Path("build/cortado"))
    cli.add_argument("--flags", default="", help='more for cortado, as in --flags="--spill /tmp"')


def parse_arguments(cli: argparse.ArgumentParser) -> argparse.Namespace:
    args = cli.parse_args()
    for path in [args.binary, *args.files]:
        if not path.is_file():
            cli.error(f"{path} is not a file")
    if args.steps < 1:
        cli.error("--steps must be at least 1")
    args.binary = args.binary.resolve()
    return args


def solver_for(path: Path, scratch: Path) -> Path:
    """A solver as it is. A net gets SGD with momentum, at a rate that random weights can bear."""
    text = path.read_text(errors="replace")
    if re.search(r"^[^#\n]*\bbase_lr\s*:", text, re.MULTILINE):
        return path
    solver = scratch / "solver.prototxt"
    solver.write_text(
        f"net: {json.dumps(str(path.resolve()), ensure_ascii=False)}\n"
        'base_lr: 1e-6 lr_policy: "fixed" momentum: 0.9 weight_decay: 0.0005\n'
        "random_seed: 1 solver_mode: CPU\n"
    )
    return solver


def settings(**fields: object) -> list[str]:
    return [f"--set={name}={value}" for name, value in fields.items()]


def give_up(command: list[str], message: str) -> NoReturn:
    print(f"{shlex.join(command)} failed:\n{message.strip()}", file=sys.stderr)
    sys.exit(2)


def plan(binary: Path, flags: list[str]) -> Plan:
    command = [str(binary), "plan", "--json", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        give_up(command, result.stderr)
    report = json.loads(result.stdout)
    return Plan(report["peak_bytes"], report["minimum_bytes"], report["slowdown"])


def train(binary: Path, flags: list[str]) -> Run:
    """A step is the time from one logged training loss to the next, so it needs display=1."""
    command = [str(binary), "train", *flags]
    lines: list[str] = []
    marks: list[float] = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as child:
        assert child.stderr
        for line in child.stderr:
            lines.append(line)
            if "iters), loss = " in line:
                marks.append(time.perf_counter())
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    logged = re.search(r"Planned memory: [^(]*\((\d+) bytes\)", "".join(lines))
    if child.returncode or not logged:
        give_up(command, "".join(lines[-5:]))
    steps = [later - earlier for earlier, later in zip(marks, marks[1:], strict=False)]
    return Run(usage.ru_maxrss * 1024, int(logged[1]), steps)

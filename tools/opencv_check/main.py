"""Checks cortado against OpenCV's dnn module.

With no net named, it trains a small net and reads the snapshot in OpenCV, then compares the two
programs on small nets that use the forks' layers. Given deploy nets, it compares them on those,
with seeded weights. An error is the largest difference, over the output's largest value.

example: tools/opencv-check deploy.prototxt --shape data=1,3,128,128
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .comparison import Result, compare
from .readers import Cortado, CortadoError, OpenCVError
from .training import check_training

HERE = Path(__file__).resolve().parent


def named_shape(text: str) -> tuple[str, list[int]]:
    name, dims = text.rsplit("=", 1)
    return name, [int(dim) for dim in dims.split(",")]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("nets", nargs="*", type=Path, metavar="DEPLOY_NET")
    parser.add_argument("--binary", type=Path, default=HERE.parents[1] / "build/cortado")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        type=named_shape,
        metavar="INPUT=N,C,H,W",
        help="in place of the declared shape",
    )
    arguments = parser.parse_args()
    for path in [arguments.binary, *arguments.nets]:
        if not path.is_file():
            parser.error(f"there is no file {path}")
    return arguments


def _report(name: str, binary: Path, check: Callable[[Cortado], Result], strict: bool) -> bool:
    """Under `strict`, a net that OpenCV cannot run fails."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = check(Cortado(binary.resolve(), Path(folder)))
        except CortadoError as error:
            result = Result(False, f"FAILS: {error}")
        except OpenCVError as error:
            result = Result(not strict, f"runs, but not in OpenCV: {error}")
    print(f"{name}: {result.text}", flush=True)
    return result.passed


def main() -> int:
    arguments = _parse_arguments()
    own = not arguments.nets
    checks: list[tuple[str, Callable[[Cortado], Result]]] = [
        (net.name, partial(compare, model=net.resolve(), shapes=dict(arguments.shape)))
        for net in arguments.nets or sorted(HERE.glob("nets/*.prototxt"))
    ]
    if own:
        checks.insert(0, ("a trained snapshot", check_training))
    passed = [_report(name, arguments.binary, check, strict=own) for name, check in checks]
    print(f"{sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return 0 if all(passed) else 1

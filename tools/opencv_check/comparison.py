"""Gives a deploy net seeded weights, runs it in both programs, and measures the difference."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .files import Array, add_to_caffemodel
from .prototxt import Block, input_shapes, kind, layers, parse
from .readers import Cortado, opencv_forward
from .respelling import respell
from .seeding import seeded_inputs, seeded_weights

TOLERANCE = 1e-3  # of an output's largest value

# These choose among boxes, where rounding may break a near tie either way. So rows from there on
# are paired by distance, and a few may find no partner.
SELECTORS = {"detectionoutput": 7, "proposal": 5, "python": 5}  # and the width of a row
UNPAIRED_SHARE = 0.02


@dataclass
class Result:
    passed: bool
    text: str


@dataclass
class Difference:
    error: float = 0
    rows: int = 0  # that went through a selector
    unpaired: int = 0

    def add(self, ours: Array, theirs: Array) -> None:
        if ours.size != theirs.size:
            self.error = np.inf
        else:
            scale = max(np.abs(theirs).max(), np.finfo(np.float32).tiny)
            self.error = np.maximum(self.error, np.abs(ours.ravel() - theirs.ravel()).max() / scale)

    def add_rows(self, ours: Array, theirs: Array, scale: Array) -> None:
        errors = np.array([(np.abs(theirs - row) / scale).max(axis=1).min() for row in ours])
        paired = errors <= TOLERANCE
        self.error = np.maximum(self.error, errors[paired].max(initial=0))
        self.rows += len(ours)
        self.unpaired += int((~paired).sum())

    def add_boxes(self, ours: Array, theirs: Array, width: int) -> None:
        ours, theirs = ours.reshape(-1, width), theirs.reshape(-1, width)
        theirs = theirs[: np.flatnonzero(theirs.any(axis=1)).max(initial=0) + 1]  # less its padding
        self.add_rows(ours, theirs, np.maximum(np.abs(theirs).max(axis=0), 1))
        self.unpaired += max(len(theirs) - len(ours), 0)

    def result(self) -> Result:
        passed = self.error <= TOLERANCE and self.unpaired <= UNPAIRED_SHARE * self.rows
        rows = f", {self.unpaired} of {self.rows} rows unpaired" if self.rows else ""
        return Result(passed, f"{'matches' if passed else 'DIFFERS'}: error {self.error:.1e}{rows}")


def _watched_blobs(net: Block, outputs: set[str]) -> list[str]:
    """The outputs, blobs whose differences a later layer would hide, and resized ones."""
    blobs = set(outputs)
    for layer in layers(net):
        if kind(layer) in ("softmax", "detectionoutput"):
            blobs |= set(layer.texts("bottom"))
        if kind(layer) in (*SELECTORS, "interp", "upsample"):
            blobs.add(layer.texts("top")[0])
    return sorted(blobs)


def _with_taps(text: str, net: Block, blobs: list[str]) -> str:
    """OpenCV gives results by layer and cortado by blob, so each gets a layer of its own name."""
    start = "layers { type: SPLIT" if net.blocks("layers") else 'layer { type: "Split"'
    return text + "".join(
        f'\n{start} name: "tap{i}" top: "tap{i}" bottom: "{blob}" }}'
        for i, blob in enumerate(blobs)
    )


def _row_widths(net: Block) -> dict[str, int]:
    """The blobs that depend on a selector: its own rows' width, or 0 for those further on."""
    widths: dict[str, int] = {}
    for layer in layers(net):
        if kind(layer) in SELECTORS or widths.keys() & set(layer.texts("bottom")):
            widths |= dict.fromkeys(layer.texts("top"), 0)
        if kind(layer) in SELECTORS:
            widths[layer.texts("top")[0]] = SELECTORS[kind(layer)]
    return widths


def _measure(net: Block, ours: dict[str, Array], theirs: list[Array]) -> Result:
    difference, widths = Difference(), _row_widths(net)
    for (blob, mine), other in zip(ours.items(), theirs, strict=True):
        if blob not in widths:
            difference.add(mine, other)
        elif widths[blob]:
            difference.add_boxes(mine, other, widths[blob])
        else:
            rows = mine.reshape(len(mine), -1)
            difference.add_rows(rows, other.reshape(-1, rows.shape[1]), np.abs(other).max())
    return difference.result()


def compare(cortado: Cortado, model: Path, shapes: dict[str, list[int]]) -> Result:
    """`shapes` replace those that the net declares for its inputs."""
    text = model.read_text(encoding="utf-8-sig", errors="replace")
    net, random = parse(text), np.random.default_rng(1)
    declared = input_shapes(net)
    inputs = seeded_inputs({name: shapes.get(name, declared[name]) for name in declared}, random)

    # The file as it is, with its own fillers, shows what the outputs and parameters are.
    found = {name: array.shape for name, array in cortado.forward(model, None, inputs).items()}
    tops = {top for layer in layers(net) for top in layer.texts("top")}
    blobs = _watched_blobs(net, tops & found.keys())
    weights, tapped = cortado.folder / "seeded.caffemodel", cortado.folder / "tapped.prototxt"
    add_to_caffemodel(weights, seeded_weights(net, found, random))
    tapped.write_text(_with_taps(text, net, blobs))

    taps = [f"tap{i}" for i in range(len(blobs))]
    results = cortado.forward(tapped, weights, inputs)
    ours = {blob: results[tap] for blob, tap in zip(blobs, taps, strict=True)}
    largest = np.max([np.abs(array).max(initial=0) for array in ours.values()])
    if not 1e-2 < largest < 1e6:
        return Result(False, f"UNTESTED: the largest output is {largest:.1e}")

    for_opencv = parse(tapped.read_text())
    add_to_caffemodel(weights, respell(for_opencv, results | ours))
    tapped.write_text(str(for_opencv))
    return _measure(net, ours, opencv_forward(tapped, weights, inputs, taps))

"""Seeded inputs and weights that keep a net's activations near 1, however deep it is.

Each blob's mean square is estimated from the layers before it, and the next weights undo it.
"""

import math
from collections.abc import Iterator

import numpy as np

from .files import Array
from .prototxt import Block, kind, layers

Shape = tuple[int, ...]

# The role of each blob. A layer that is not listed has weights, and perhaps biases.
ROLES = {
    ("batchnorm", 3): ["small", "variance", "one"],
    ("bn", 2): ["factor", "small"],
    ("bn", 4): ["factor", "small", "small", "variance"],
    ("scale", 1): ["factor"],
    ("scale", 2): ["factor", "small"],
    ("normalize", 1): ["length"],
}


def seeded_inputs(shapes: dict[str, list[int]], random: np.random.Generator) -> dict[str, Array]:
    inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    if "im_info" in inputs:
        # Faster R-CNN's height, width and scales. OpenCV keeps proposals of any size, and at so
        # small a scale the original does too.
        image = max(shapes.values(), key=math.prod)
        inputs["im_info"][...] = 0.01
        inputs["im_info"].flat[:2] = image[-2:]
    if "rois" in inputs:
        side = min(max(shapes.values(), key=math.prod)[-2:])
        corners = np.sort(random.uniform(0, side, (len(inputs["rois"]), 2, 2)), axis=1)
        inputs["rois"].reshape(-1, 5)[:] = np.insert(corners.reshape(-1, 4), 0, 0, axis=1)
    return inputs


def _fan_in(layer: Block, shape: Shape) -> float:
    if kind(layer) != "deconvolution":
        return math.prod(shape[1:])
    options = layer.block("convolution_param")
    taps = math.prod(shape[2:]) / int(options.text("stride", "1")) ** 2
    return shape[0] / int(options.text("group", "1")) * max(taps, 1)


def _blob(
    layer: Block, role: str, shape: Shape, power: float, random: np.random.Generator
) -> Array:
    if role == "weights":
        values = random.standard_normal(shape, np.float32)
        values /= math.sqrt(_fan_in(layer, shape) * power)
        return values
    size = {"variance": power, "length": math.sqrt(math.prod(shape))}.get(role, 1)
    low, high = {"small": (-0.1, 0.1), "one": (1, 1)}.get(role, (0.7 * size, 1.3 * size))
    return np.asarray(random.uniform(low, high, shape), np.float32)


def _power(layer: Block, bottoms: list[float], roles: list[str]) -> float:
    """The mean square of a layer's tops, given those of its bottoms."""
    if {"weights", "variance", "length"} & set(roles):
        return 1
    match kind(layer):
        case "relu" | "relu6" | "prelu":
            return bottoms[0] / 2
        case "pooling" if layer.block("pooling_param").text("pool", "MAX") == "MAX":
            return bottoms[0] * 2
        case "eltwise" | "axpy":
            return sum(bottoms)
        case "concat":
            return sum(bottoms) / len(bottoms)
    return bottoms[0]


def seeded_weights(
    net: Block, shapes: dict[str, Shape], random: np.random.Generator
) -> Iterator[tuple[str, list[Array]]]:
    """`shapes` has each blob of each layer, as "layer:0", "layer:1" and so on."""
    powers: dict[str, float] = {}
    for layer in layers(net):
        name = layer.text("name")
        own: list[Shape] = []
        while f"{name}:{len(own)}" in shapes:
            own.append(shapes[f"{name}:{len(own)}"])
        by_rank = ["weights" if len(shape) > 1 else "small" for shape in own]
        roles = ROLES.get((kind(layer), len(own)), by_rank)
        bottoms = [powers.get(bottom, 1) for bottom in layer.texts("bottom")] or [1]
        powers |= dict.fromkeys(layer.texts("top"), _power(layer, bottoms, roles))
        if own:
            pairs = zip(roles, own, strict=True)
            yield name, [_blob(layer, role, shape, bottoms[0], random) for role, shape in pairs]

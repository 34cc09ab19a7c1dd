"""Says in OpenCV's words what a fork's layer says in its own.

Debian's OpenCV refuses a field that is not in its schema, but hands a layer the fields of whatever
blocks it has. So some options travel in another layer's block.
"""

import ast
import math
import re

import numpy as np

from .files import Array
from .prototxt import Block, kind, parse

Weights = list[tuple[str, list[Array]]]


def _proposal_options(param_str: str) -> str:
    def numbers(name: str, default: str) -> list[float]:
        found = re.search(name + r"\W*?:[^\d\[(]*([\d.]+|[\[(].*?[\])])", param_str)
        return list(np.ravel(ast.literal_eval(found[1] if found else default)))

    return (
        f"feat_stride: {numbers('feat_stride', '16')[0]} ratio: {numbers('ratios', '0.5, 1, 2')} "
        f"scale: {numbers('scales', '8, 16, 32')}"
    )


def _retype(layer: Block, new_type: str, options: str = "") -> None:
    layer.fields = [(name, value) for name, value in layer.fields if not name.endswith("param")]
    layer.replace(f'type: "{new_type}" {options}')


def _nearest_as_deconvolution(layer: Block, channels: int) -> Weights:
    scale = int(layer.block("upsample_param").text("scale", "2"))
    options = f"num_output: {channels} group: {channels} kernel_size: {scale} stride: {scale}"
    _retype(layer, "Deconvolution", f"convolution_param {{ {options} bias_term: false }}")
    return [(layer.text("name"), [np.ones((channels, 1, scale, scale), np.float32)])]


def _bn_as_two_layers(layer: Block, ours: dict[str, Array]) -> tuple[Block, Weights]:
    """Turns it into a BatchNorm, and gives the Scale that must follow."""
    name, top = layer.text("name"), layer.text("top")
    slope, bias, mean, variance = (ours[f"{name}:{i}"].ravel() for i in range(4))
    eps = layer.block("bn_param").text("eps", "1e-5")
    _retype(layer, "BatchNorm", f'name: "{name}/norm" batch_norm_param {{ eps: {eps} }}')
    scale = parse(
        f'name: "{name}/scale" type: "Scale" bottom: "{top}" top: "{top}" '
        "scale_param { bias_term: true }"
    )
    statistics = [mean, variance, np.ones(1, np.float32)]
    return scale, [(f"{name}/norm", statistics), (f"{name}/scale", [slope, bias])]


def _respell_in_place(layer: Block, ours: dict[str, Array]) -> None:
    python = layer.block("python_param")
    match kind(layer):
        case "python" if python.text("layer") == "ProposalLayer":
            options = _proposal_options(python.text("param_str"))
            _retype(layer, "Proposal", f"proposal_param {{ {options} }}")
        case "depthwiseconvolution":
            layer.replace('type: "Convolution"')
        case "shufflechannel":
            group = layer.block("shuffle_channel_param").text("group", "1")
            _retype(layer, "ShuffleChannel", f"convolution_param {{ group: {group} }}")
        case "axpy":  # OpenCV 4.6 scales the third bottom, where SENet scales the second
            a, x, y = layer.texts("bottom")
            layer.replace(f'bottom: ["{a}", "{y}", "{x}"]')
        case "interp":
            height, width = ours[layer.text("top")].shape[2:]
            _retype(layer, "Interp", f"memory_data_param {{ height: {height} width: {width} }}")
        case "priorbox":  # unlike SSD, OpenCV clips by default and keeps the fractions of sizes
            sizes = layer.block("prior_box_param")
            sizes.replace(f"clip: {sizes.text('clip', 'false')}")
            for name in ("min_size", "max_size"):
                sizes.replace(f"{name}: {[math.trunc(float(s)) for s in sizes.texts(name)]}")


def respell(net: Block, ours: dict[str, Array]) -> Weights:
    """Edits the net, and gives the weights of the layers that are new in it.

    `ours` has cortado's parameters, and the tops of Interp and Upsample for their sizes.
    """
    weights: Weights = []
    fields, net.fields = net.fields, []
    for name, layer in fields:
        net.fields.append((name, layer))
        if name != "layer" or not isinstance(layer, Block):
            continue
        if kind(layer) == "upsample" and len(layer.texts("bottom")) == 1:
            weights += _nearest_as_deconvolution(layer, ours[layer.text("top")].shape[1])
        elif kind(layer) == "bn" and f"{layer.text('name')}:3" in ours:
            scale, blobs = _bn_as_two_layers(layer, ours)
            net.fields.append((name, scale))
            weights += blobs
        elif kind(layer) == "normalize":  # OpenCV cannot read a blob with no axes
            weights.append(
                (f"{layer.text('name')}/flat", [ours[f"{layer.text('name')}:0"].ravel()])
            )
            layer.replace(f'name: "{weights[-1][0]}"')
        else:
            _respell_in_place(layer, ours)
    return weights

"""Trains a small net with cortado, and reads the snapshot with OpenCV."""

import cv2
import numpy as np

from .comparison import Difference, Result
from .files import Array
from .readers import Cortado, opencv_forward

SIDE, ITERATIONS = 12, 150

BODY = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" convolution_param {
  num_output: 8 kernel_size: 3 pad: 1 weight_filler { type: "msra" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv"
  batch_norm_param { moving_average_fraction: 0.9 } }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" scale_param { bias_term: true } }
layer { name: "prelu" type: "PReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool"
  pooling_param { pool: MAX kernel_size: 3 stride: 2 } }
layer { name: "score" type: "InnerProduct" bottom: "pool" top: "score"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
"""
SOLVER = f"""
base_lr: 0.01 momentum: 0.9 lr_policy: "fixed" max_iter: {ITERATIONS} random_seed: 1
snapshot_prefix: "stripes" solver_mode: CPU
net_param {{
  layer {{ name: "data" type: "ImageData" top: "data" top: "label"
    image_data_param {{ source: "list.txt" batch_size: 15 }}
    transform_param {{ scale: 0.00390625 }} }}
  {BODY}
  layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "label" top: "loss" }}
}}
"""
DEPLOY = f'input: "data" input_shape {{ dim: [1, 3, {SIDE}, {SIDE}] }} {BODY}'


def _stripes(count: int, random: np.random.Generator) -> Array:
    """Noisy images whose stripes run in direction i % 3, as N x H x W x 3 whole numbers."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    across = np.array([rows, columns, rows + columns])[np.arange(count) % 3]
    waves = np.sin(1.5 * across + random.uniform(0, 2 * np.pi, (count, 1, 1)))
    noise = random.uniform(-60, 60, (count, SIDE, SIDE, 3))
    return np.rint(128 + 60 * waves[..., None] + noise).astype(np.float32)


def check_training(cortado: Cortado) -> Result:
    folder, random = cortado.folder, np.random.default_rng(1)
    images = _stripes(150, random)
    for i, image in enumerate(images):
        cv2.imwrite(str(folder / f"{i}.png"), image.astype(np.uint8))
    (folder / "list.txt").write_text("".join(f"{i}.png {i % 3}\n" for i in range(len(images))))
    (folder / "solver.prototxt").write_text(SOLVER)
    (folder / "deploy.prototxt").write_text(DEPLOY)
    cortado.call("train", "--solver", "solver.prototxt")

    snapshot = folder / f"stripes_iter_{ITERATIONS}.caffemodel"
    inputs = {
        "data": np.ascontiguousarray(_stripes(60, random).transpose(0, 3, 1, 2) / 256, np.float32)
    }
    ours = cortado.forward(folder / "deploy.prototxt", snapshot, inputs)["score"]
    (theirs,) = opencv_forward(folder / "deploy.prototxt", snapshot, inputs, ["score"])
    difference = Difference()
    difference.add(ours, theirs)
    same = difference.result()
    accuracy = np.mean(theirs.argmax(axis=1) == np.arange(len(theirs)) % 3)
    text = f"{same.text}; OpenCV gets {accuracy:.0%} of new images right"
    return Result(same.passed and accuracy > 0.9, text)

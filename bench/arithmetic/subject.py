"""Hands a problem to `cortado train` as ordinary files, and reads back its log and snapshot."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

import h5py
import safetensors.torch
import torch

from .problem import MOMENTUM, STEPS, WEIGHT_DECAY, Outcome, Problem
from .prototxt import Message, parse

SOLVER = f"""
net: "net.prototxt"  solver_mode: CPU  max_iter: {STEPS}  display: 1
base_lr: 1  lr_policy: "fixed"  momentum: {MOMENTUM}  weight_decay: {WEIGHT_DECAY}
snapshot_prefix: "out"  snapshot_format: HDF5
"""
SOURCE = """
layer {{ name: "data" type: "HDF5Data" top: "data" top: "label"
        hdf5_data_param {{ source: "batches.txt" batch_size: {batch_size} }} }}
"""


def layer_text(layer: Message, rates: dict[str, float]) -> str:
    """The layer with each parameter's rate as its lr_mult, and with nothing dropped out."""
    keys = [f"{layer.text('name')}:{index}" for index in range(2)]
    extra = "".join(f"param {{ lr_mult: {rates[key]} }}" for key in keys if key in rates)
    if layer.text("type") == "Dropout":
        extra = "dropout_param { dropout_ratio: 0 }"
    fields = layer.without("param", "dropout_param").fields + parse(extra).fields
    return f"layer {{ {Message(fields)} }}\n"


def write_files(problem: Problem, rates: dict[str, float], folder: Path) -> None:
    source = SOURCE.format(batch_size=problem.data.shape[1])
    layers = "".join(layer_text(layer, rates) for layer in problem.layers)
    (folder / "net.prototxt").write_text(source + layers)
    (folder / "solver.prototxt").write_text(SOLVER)
    (folder / "batches.txt").write_text("batches.h5\n")
    with h5py.File(folder / "batches.h5", "w") as file:
        file["data"] = problem.data.flatten(0, 1).numpy()
        file["label"] = problem.labels.flatten(0, 1).numpy()
    safetensors.torch.save_file(problem.weights, folder / "first.safetensors")


def train(problem: Problem, rates: dict[str, float], binary: Path, flags: list[str]) -> Outcome:
    files = ["--solver=solver.prototxt", "--weights=first.safetensors"]
    with tempfile.TemporaryDirectory(prefix="cortado-arithmetic-") as name:
        folder = Path(name)
        write_files(problem, rates, folder)
        command = [str(binary.resolve()), "train", *files, *flags]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if run.returncode != 0:
            ending = "\n".join(run.stderr.splitlines()[-3:])
            raise ChildProcessError(f"cortado ended with status {run.returncode}:\n{ending}")
        changes = {}
        with h5py.File(folder / f"out_iter_{STEPS}.caffemodel.h5") as file:
            for key, first in problem.weights.items():
                last = file["data/{}/{}".format(*key.rsplit(":", 1))][...]
                changes[key] = torch.from_numpy(last).reshape(first.shape).sub_(first.detach())
    losses = re.findall(r"Iteration \d+ \(.*\), loss = (\S+)", run.stderr)
    if len(losses) < STEPS:
        raise ChildProcessError(f"cortado logged {len(losses)} of {STEPS} losses")
    return Outcome([float(loss) for loss in losses[:STEPS]], changes)

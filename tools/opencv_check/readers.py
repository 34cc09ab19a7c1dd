"""One forward pass in each of the two programs."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import cv2

from .files import Array, read_tensors, write_tensors


class CortadoError(Exception):
    pass


class OpenCVError(Exception):
    pass


@dataclass
class Cortado:
    binary: Path
    folder: Path  # for its files

    def call(self, *arguments: str | Path) -> None:
        done = subprocess.run(
            [self.binary, *arguments], cwd=self.folder, capture_output=True, errors="replace"
        )
        if done.returncode != 0:
            said = re.search("^error: (.*)", done.stderr, re.MULTILINE)
            raise CortadoError(said[1] if said else f"exit status {done.returncode}")

    def forward(
        self, model: Path, weights: Path | None, inputs: dict[str, Array]
    ) -> dict[str, Array]:
        """The net's outputs, and its parameters."""
        given, made = self.folder / "in.safetensors", self.folder / "out.safetensors"
        write_tensors(given, inputs)
        made.unlink(missing_ok=True)
        flags: list[str | Path] = ["--weights", weights] if weights else []
        self.call("run", "--model", model, "--inputs", given, "--outputs", made, *flags)
        return read_tensors(made)


def opencv_forward(
    model: Path, weights: Path, inputs: dict[str, Array], layer_names: list[str]
) -> list[Array]:
    """The first top of each named layer."""
    cv2.setLogLevel(0)
    try:
        reader = cv2.dnn.readNetFromCaffe(str(model), str(weights))
        for name, array in inputs.items():
            reader.setInput(array, name)
        return list(reader.forward(layer_names))
    except cv2.error as error:
        raise OpenCVError(" ".join(str(error).split("error: ")[-1].split())) from error

"""Safetensors, and caffemodels written without cortado's help."""

import json
import math
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


def read_tensors(path: Path) -> dict[str, Array]:
    """The arrays map the file, so only those that are used get read."""
    data = np.memmap(path, dtype=np.uint8, mode="r")
    (length,) = struct.unpack("<Q", data[:8].tobytes())
    header = json.loads(data[8 : 8 + length].tobytes())
    return {
        name: np.frombuffer(
            data, "<f4", math.prod(entry["shape"]), 8 + length + entry["data_offsets"][0]
        ).reshape(entry["shape"])
        for name, entry in header.items()
        if name != "__metadata__"
    }


def write_tensors(path: Path, tensors: dict[str, Array]) -> None:
    header, at = {}, 0
    for name, array in tensors.items():
        header[name] = {
            "dtype": "F32",
            "shape": array.shape,
            "data_offsets": [at, at + array.nbytes],
        }
        at += array.nbytes
    text = json.dumps(header).encode()
    values = b"".join(array.tobytes() for array in tensors.values())
    path.write_bytes(struct.pack("<Q", len(text)) + text + values)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _blob(array: Array) -> bytes:
    shape = _field(1, b"".join(_varint(dim) for dim in array.shape))
    return _field(7, shape) + _field(5, array.astype("<f4").tobytes())


def add_to_caffemodel(path: Path, layers: Iterable[tuple[str, list[Array]]]) -> None:
    with path.open("ab") as file:
        for name, blobs in layers:
            body = _field(1, name.encode()) + b"".join(_field(7, _blob(blob)) for blob in blobs)
            file.write(_field(100, body))

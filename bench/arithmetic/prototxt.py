"""Reads and writes the plain prototxt of the benchmark nets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass
class Message:
    """Fields in file order. A scalar keeps its spelling, quotes included."""

    fields: list[tuple[str, str | Message]] = field(default_factory=list)

    def texts(self, name: str) -> list[str]:
        return [v.strip('"') for k, v in self.fields if k == name and isinstance(v, str)]

    def text(self, name: str, default: str = "") -> str:
        return next(iter(self.texts(name)), default)

    def integer(self, name: str, default: int = 0) -> int:
        return int(self.text(name, str(default)))

    def number(self, name: str, default: float) -> float:
        return float(self.text(name, str(default)))

    def children(self, name: str) -> list[Message]:
        return [v for k, v in self.fields if k == name and isinstance(v, Message)]

    def child(self, name: str) -> Message:
        return next(iter(self.children(name)), Message())

    def without(self, *names: str) -> Message:
        return Message([(k, v) for k, v in self.fields if k not in names])

    def __str__(self) -> str:
        return " ".join(
            f"{k}: {v}" if isinstance(v, str) else f"{k} {{ {v} }}" for k, v in self.fields
        )


def _read(tokens: Iterator[str]) -> Message:
    message = Message()
    for name in tokens:
        if name == "}":
            break
        value = next(tokens, None)
        if value is None:
            raise ValueError(f"the file ends after {name!r}")
        message.fields.append((name, _read(tokens) if value == "{" else value))
    return message


def parse(text: str) -> Message:
    tokens = re.findall(r'"[^"]*"|#.*|[{}]|[^\s:{}#]+', text)
    return _read(token for token in tokens if not token.startswith("#"))

"""Just enough of protobuf's text format to read and edit a net that cortado has accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[{}<>\[\]]|[^\s#{}<>\[\]:,;"']+""")


@dataclass
class Block:
    """A message. Scalars keep their spelling, quotes included."""

    fields: list[tuple[str, "str | Block"]] = field(default_factory=list)

    def texts(self, name: str) -> list[str]:
        return [v.strip("\"'") for k, v in self.fields if k == name and isinstance(v, str)]

    def text(self, name: str, default: str = "") -> str:
        return [default, *self.texts(name)][-1]

    def blocks(self, name: str) -> list["Block"]:
        return [v for k, v in self.fields if k == name and isinstance(v, Block)]

    def block(self, name: str) -> "Block":
        return [Block(), *self.blocks(name)][-1]

    def replace(self, text: str) -> None:
        """Puts the fields of `text` in place of any that have their names."""
        new = parse(text).fields
        self.fields = [f for f in self.fields if f[0] not in dict(new)] + new

    def __str__(self) -> str:
        return "\n".join(
            f"{k} {{\n{v}\n}}" if isinstance(v, Block) else f"{k}: {v}" for k, v in self.fields
        )


def _read_block(tokens: Iterator[str]) -> Block:
    block = Block()
    while (name := next(tokens, "}")) not in ("}", ">"):
        first = next(tokens)
        for token in iter(tokens.__next__, "]") if first == "[" else [first]:
            block.fields.append((name, _read_block(tokens) if token in ("{", "<") else token))
    return block


def parse(text: str) -> Block:
    return _read_block(token for token in TOKEN.findall(text) if not token.startswith("#"))


def layers(net: Block) -> list[Block]:
    return net.blocks("layer") + net.blocks("layers")


def kind(layer: Block) -> str:
    """The type, spelled so that INNER_PRODUCT and "InnerProduct" agree."""
    return layer.text("type").lower().replace("_", "")


def input_shapes(net: Block) -> dict[str, list[int]]:
    names, dims = net.texts("input"), net.texts("input_dim")
    shapes = [dims[i : i + 4] for i in range(0, len(dims), 4)]
    shapes += [shape.texts("dim") for shape in net.blocks("input_shape")]
    for layer in layers(net):
        if kind(layer) == "input":
            tops = layer.texts("top")
            given = [shape.texts("dim") for shape in layer.block("input_param").blocks("shape")]
            names += tops
            shapes += given * len(tops) if len(given) == 1 else given
    return {name: [int(d) for d in shape] for name, shape in zip(names, shapes, strict=False)}

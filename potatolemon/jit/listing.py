"""What was generated, spelt as Python for a person to read."""

from typing import Any

from potatolemon.jit.emit import Line, Loop
from potatolemon.jit.recording import REDUCTIONS
from potatolemon.jit.tiles import Tiles
from potatolemon.support.arrays import Shape

_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_INDICES = "0", "row", "row, i", "row, i * gap"  # for each kind of walk


def listing(calls: list[tuple[Any, Shape, int]]) -> str:
    """Show each loop, then the order of the calls. Each has its kernel, shape and threads."""
    names: dict[str, str] = {}
    order = ["# One step:"]
    for kernel, shape, threads in calls:
        if isinstance(kernel, Loop):
            name = names.setdefault(_source(kernel), f"loop_{len(names) + 1}")
        elif isinstance(kernel, Tiles):
            name = f"product, in tiles of {kernel.heights[0]} × {kernel.width}"
        else:
            name = "transpose"
        order.append(f"# {name}: {shape}" + f", on each of {threads} threads" * (threads > 1))
    loops = [f"def {name}{source}" for source, name in names.items()]
    return "\n\n\n".join([*loops, "\n".join(order)]) + "\n"


def _source(loop: Loop) -> str:
    arrays = ", ".join(f"a{i}" for i in range(len(loop.walks)))
    head = f"({arrays}):\n    for row in rows:\n        for i in columns:  # {loop.lanes} at a time"
    return "\n            ".join([head, *(_line(loop, *pair) for pair in enumerate(loop.lines))])


def _line(loop: Loop, number: int, line: Line) -> str:
    name, given = line.name, [f"v{i}" for i in line.inputs]
    index = _INDICES[loop.walks[line.array]]
    if name in ("take", "add_at"):
        index = f"{given.pop(0)}, i"
    cell = f"a{line.array}[{index}]"
    if name == "store":
        return f"{cell} = {given[0]}"
    if line.array >= 0 and given:
        return f"{cell} = np.{REDUCTIONS.get(name, REDUCTIONS['sum']).__name__}({cell}, {given[0]})"
    if line.array >= 0:
        return f"v{number} = {cell}"
    if name in _OPERATORS:
        return f"v{number} = " + f" {_OPERATORS[name]} ".join(given)
    return f"v{number} = np.{line.dtype if name == 'copy' else name}({', '.join(given)})"

"""An ONNX graph under construction. Its values are known by name, and each has a dtype."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.support.arrays import Shape
from potatolemon.support.extras import require

Interface = dict[str, tuple[str, Shape]]  # by the name in the file: the value, and its shape
OPSET = 17  # from 2022, so that runtimes of some age can read the file
_GIVE_BOOLEANS = {"Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual"}
# ONNX Runtime has no float64 version of these, so they get float32.
_SINGLE_ONLY = {"AveragePool", "Conv", "Cosh", "Sinh", "Tan"}
_SINGLE_ONLY |= {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh"}


class OnnxGraph:
    def __init__(self) -> None:
        self.onnx: Any = require("onnx", "onnx")
        self.dtypes: dict[str, np.dtype[Any]] = {}
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}  # by content, so a shared layer's are too

    def new_name(self, stem: str, dtype: DTypeLike) -> str:
        name = f"{stem.lower()}:{len(self.dtypes)}"
        self.dtypes[name] = np.dtype(dtype)
        return name

    def _type(self, dtype: DTypeLike) -> Any:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def constant(self, values: Any, dtype: DTypeLike) -> str:
        array = np.asarray(values, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            name = self.new_name("constant", dtype)
            self.constants[key] = self.onnx.numpy_helper.from_array(array, name)
        return str(self.constants[key].name)

    def node(self, operator: str, inputs: list[str], dtype: DTypeLike, **attributes: Any) -> str:
        name = self.new_name(operator, dtype)
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def loop(
        self, given: list[str], series: int, start: int, takes: list[str], gives: list[str]
    ) -> list[str]:
        """Make the nodes from `start` on the body of a loop along the last `series` of `given`."""
        helper, body = self.onnx.helper, self.nodes[start:]
        ports = (
            [helper.make_tensor_value_info(n, self._type(self.dtypes[n]), None) for n in names]
            for names in (takes, gives)
        )
        results = [self.new_name("scan", self.dtypes[name]) for name in gives]
        step = helper.make_graph(body, "step", *ports)
        self.nodes[start:] = [
            helper.make_node("Scan", given, results, body=step, num_scan_inputs=series)
        ]
        return results

    def cast(self, x: str, dtype: DTypeLike) -> str:
        return x if self.dtypes[x] == dtype else self.node("Cast", [x], dtype, to=self._type(dtype))

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Apply an operator to named values and to numbers, which take the last name's dtype."""
        dtype = [self.dtypes[x] for x in inputs if isinstance(x, str)][-1]
        names = [x if isinstance(x, str) else self.constant(x, dtype) for x in inputs]
        if operator in _SINGLE_ONLY:
            names = [self.cast(name, np.float32) for name in names]
            return self.cast(self.node(operator, names, np.float32, **attributes), dtype)
        return self.node(
            operator, names, bool if operator in _GIVE_BOOLEANS else dtype, **attributes
        )

    def port(self, name: str, value: str, shape: Shape) -> Any:
        """Describe an input or an output, whose `shape` has None for each free size."""
        sizes = [n or (f"{name}_axis_{axis}" if axis else "batch") for axis, n in enumerate(shape)]
        return self.onnx.helper.make_tensor_value_info(name, self._type(self.dtypes[value]), sizes)

    def serialize(
        self, name: str, inputs: Interface, outputs: Interface, metadata: dict[str, str]
    ) -> bytes:
        """Check the graph and return it as bytes, without what no output needs."""
        helper, nodes = self.onnx.helper, []
        needed = {value for value, _ in outputs.values()}
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                inner = [n for attribute in node.attribute for n in attribute.g.node]
                needed.update(value for one in (node, *inner) for value in one.input)
        entries = [helper.make_node("Identity", [port], [x]) for port, (x, _) in inputs.items()]
        exits = [helper.make_node("Identity", [x], [port]) for port, (x, _) in outputs.items()]
        graph = helper.make_graph(
            [*entries, *reversed(nodes), *exits],
            name,
            [self.port(port, *given) for port, given in inputs.items()],
            [self.port(port, *given) for port, given in outputs.items()],
            [one for one in self.constants.values() if one.name in needed],
        )
        model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="potatolemon"
        )
        helper.set_model_props(model, metadata)
        self.onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())

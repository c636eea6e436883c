"""An ONNX graph under construction. Its values are known by name, and each has a dtype."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from potatolemon.support.arrays import Shape
from potatolemon.support.extras import require

OPSET = 17  # from 2022, so that runtimes of some age can read the file
_GIVE_BOOLEANS = {"Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual"}
# ONNX Runtime has no float64 version of these, so they get float32.
_SINGLE_ONLY = {
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "AveragePool",
    "Conv",
    "Cosh",
    "Sinh",
    "Tan",
}


class Graph:
    input = "input"

    def __init__(self, dtype: DTypeLike) -> None:
        self.onnx: Any = require("onnx", "onnx")
        self.dtypes: dict[str, np.dtype[Any]] = {self.input: np.dtype(dtype)}
        self.nodes: list[Any] = []
        self.constants: dict[tuple[Any, ...], Any] = {}  # by content, so a shared layer's are too

    def _name(self, stem: str, dtype: DTypeLike) -> str:
        name = f"{stem.lower()}_{len(self.dtypes)}"
        self.dtypes[name] = np.dtype(dtype)
        return name

    def _type(self, dtype: DTypeLike) -> Any:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def constant(self, values: Any, dtype: DTypeLike) -> str:
        array = np.asarray(values, dtype)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            name = self._name("constant", dtype)
            self.constants[key] = self.onnx.numpy_helper.from_array(array, name)
        return str(self.constants[key].name)

    def node(self, operator: str, inputs: list[str], dtype: DTypeLike, **attributes: Any) -> str:
        name = self._name(operator, dtype)
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], name, **attributes))
        return name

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

    def serialize(
        self, result: str, name: str, takes: Shape, gives: Shape, metadata: dict[str, str]
    ) -> bytes:
        """Check the graph and return it as bytes. `takes` and `gives` are one example's shapes."""
        helper = self.onnx.helper

        def port(port: str, shape: Shape) -> list[Any]:
            sizes = [size or f"{port}_axis_{axis}" for axis, size in enumerate(shape, 1)]
            kind = self._type(self.dtypes[self.input])
            return [helper.make_tensor_value_info(port, kind, ["batch", *sizes])]

        graph = helper.make_graph(
            [*self.nodes, helper.make_node("Identity", [result], ["output"], "output")],
            name,
            port(self.input, takes),
            port("output", gives),
            self.constants.values(),
        )
        model = helper.make_model_gen_version(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="potatolemon"
        )
        helper.set_model_props(model, metadata)
        self.onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())

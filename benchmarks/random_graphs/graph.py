"""A graph with its inputs' values and the settings to compile it with, and the builder that grows one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.random_graphs.reference import OPSETS, Unfit, Value, declared, evaluate


@dataclass(frozen=True)
class Case:
    nodes: list[onnx.NodeProto]
    inputs: dict[str, np.ndarray]
    constants: dict[str, np.ndarray]
    outputs: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    """Any of: converter, fp16, shaves, software, and `order:NAME` and `precision:NAME` for inputs and outputs."""

    def values(self) -> dict[str, Value]:
        found = {name: Value(array) for name, array in (self.inputs | self.constants).items()}
        for node in self.nodes:
            found |= evaluate(node, found)
        return found

    def pruned(self) -> "Case":
        """Without what no output needs."""
        needed, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed & set(node.output):
                nodes.insert(0, node)
                needed |= set(node.input)
        inputs, constants = ({n: a for n, a in own.items() if n in needed} for own in (self.inputs, self.constants))
        ports = {"", *inputs, *self.outputs}
        settings = {key: value for key, value in self.settings.items() if key.partition(":")[2] in ports}
        return Case(nodes, inputs, constants, self.outputs, settings)

    def model(self, values: dict[str, Value]) -> onnx.ModelProto:
        inputs, outputs = ([declared(n, values[n].array) for n in names] for names in (self.inputs, self.outputs))
        weights = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, weights)
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=8)

    def describe(self) -> str:
        values = self.values()

        def tensor(name: str) -> str:
            if not name:
                return "_"
            array = values[name].array
            if name in self.constants and array.size <= (2 if array.dtype.kind == "f" else 10):
                return str(array.tolist())
            return f"{name}{'' if array.dtype == np.float32 else f':{array.dtype}'}{list(array.shape)}".replace(" ", "")

        lines = []
        for node in self.nodes:
            given = {a.name: "…" if a.HasField("g") else helper.get_attribute_value(a) for a in node.attribute}
            arguments = [*map(tensor, node.input), *(f"{name}={value}" for name, value in given.items())]
            lines.append(f"  {', '.join(map(tensor, node.output))} = {node.op_type}({', '.join(arguments)})")
        return "\n".join([*lines, f"  outputs {', '.join(self.outputs)}; {self.settings}"])


class Builder:
    """Each node is evaluated as it is added, so a recipe sees shapes and values. It raises Unfit to be dropped."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: dict[str, np.ndarray] = {}
        self.constants: dict[str, np.ndarray] = {}
        self.values: dict[str, Value] = {}
        self.tensors: list[str] = []
        """Those that later recipes may read."""

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def one(self, *choices: Any) -> Any:
        return choices[self.between(0, len(choices) - 1)]

    def some(self, count: int) -> list[int]:
        """At least one of the numbers below `count`, in any order."""
        return self.random.permutation(count)[: self.between(1, count)].tolist()

    def shape(self, name: str) -> list[int]:
        return list(self.values[name].array.shape)

    def dtype(self, name: str) -> np.dtype:
        return self.values[name].array.dtype

    def axis(self, name: str) -> int:
        rank = len(self.shape(name))
        return self.between(-rank, rank - 1)

    def numbers(self, shape: Sequence[int], dtype: Any = np.float32) -> np.ndarray:
        if np.prod(shape) > 1 << 24:  # As the square of a long axis.
            raise Unfit("it is too large")
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.integers(-48, 49, shape) / 16, dtype)
        if np.dtype(dtype).kind == "b":
            return np.asarray(self.random.random(shape) < 0.5)
        reach = self.one(4, 40, 40, 3000)
        return np.asarray(self.random.integers(-reach, reach + 1, shape)).astype(dtype)

    def _keep(self, table: dict[str, np.ndarray], prefix: str, array: np.ndarray) -> str:
        name = f"{prefix}{len(self.values)}"
        table[name], self.values[name] = array, Value(array)
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        return self._keep(self.constants, "c", array.astype(np.float32) if array.dtype == float else array)

    def weights(self, shape: Sequence[int], fan_in: int = 1) -> str:
        return self.constant(self.numbers(shape) / 2 ** round(np.log2(3 * fan_in) / 2))

    def input(self, array: np.ndarray) -> str:
        return self._keep(self.inputs, "x", array)

    def _new_shape(self, rank: int) -> list[int]:
        if rank == 4 and self.chance(0.12):  # Large enough for the accelerator to work in tiles.
            channels = self.one(3, 8, 16, 35, 64, 130, 300)
            side = int((150_000 / channels) ** 0.5)
            return [1, channels, self.between(side // 2, side), self.between(side // 2, 2 * side)]
        if rank == 4 and self.chance(0.75):
            sides = [self.between(1, self.one(8, 24, 40)) for _ in range(2)]
            return [self.one(1, 1, 1, 1, 2, 3), self.one(1, 2, 3, 4, 6, 8, 12, 16, 17, 32), *sides]
        most = {1: 70, 2: 40, 3: 18, 4: 9, 5: 6}[rank]
        return [1 if self.chance(0.2 if axis else 0.4) else self.between(2, most) for axis in range(rank)]

    def pick(self, kinds: str = "f", ranks: Sequence[int] = (1, 2, 3, 4, 5), *, exact: bool = False) -> str:
        """A tensor of one of these numpy kinds, mostly the latest. A new input if there is none."""
        fitting = [
            name
            for name in self.tensors
            if (value := self.values[name]).array.dtype.kind in kinds
            and value.array.ndim in ranks
            and not (exact and value.shadows)
        ]
        if fitting:
            return fitting[-1] if self.chance(0.7) else self.one(*fitting)
        shape = self._new_shape(4 if 4 in ranks and self.chance(0.35) else self.one(*ranks))
        kind = kinds[0] if self.chance(0.8) else self.one(*kinds)
        if kind == "b":
            name = self.add("Greater", self.input(self.numbers(shape)), 0.0)
        elif kind == "f" and len(shape) == 4 and self.chance(0.1):
            name = self.add("Mul", self.input(self.random.integers(0, 256, shape).astype(np.float32)), 1 / 64)
        else:
            name = self.input(self.numbers(shape, np.float32 if kind == "f" else self.one(np.int32, np.int64)))
        self.tensors.append(name)
        return name

    def operand(self, shape: Sequence[int], dtype: Any = np.float32, *, exact: bool = False) -> str:
        """Another tensor of this shape: an earlier one, a constant or a new input."""
        fitting = [
            name
            for name in self.tensors
            if (self.shape(name), self.dtype(name)) == (list(shape), dtype)
            and not (exact and self.values[name].shadows)
        ]
        if fitting and self.chance(0.6):
            return self.one(*fitting)
        return (self.input if shape and self.chance(0.4) else self.constant)(self.numbers(shape, dtype))

    def several(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs. Inputs that are not names become constants."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        outputs = [f"t{len(self.values) + index}" for index in range(count)]
        node = helper.make_node(kind, names, outputs, f"{kind}_{outputs[0]}", **attributes)
        if all(name in self.constants for name in names if name):
            raise Unfit("it reads only constants")
        self.values |= evaluate(node, self.values)
        self.nodes.append(node)
        return outputs

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

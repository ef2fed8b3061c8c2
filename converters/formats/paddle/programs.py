"""Opens a Paddle inference model, in either of its two forms of program."""

import collections
from typing import Any

import paddle

from ...contracts import Layer, Role, SourceModel
from .. import asked
from ..failures import NoSuchName, while_loading

_NO_LAYERS = ("feed", "fetch", "data", "parameter")
_ROLES: dict[str, Role] = {"shape": "shape", "shape64": "shape", "combine": "bundle", "split_with_num": "bundle"}


class Program:
    """Paddle 3's tensors have no names, so they go by their operation and its number, as in conv2d_1."""

    def __init__(self, request: SourceModel) -> None:
        path, params = f"in/{request['form']['path']}", request["params"]
        if not path.endswith(".json"):
            self._guard = paddle.pir_utils.OldIrGuard()
            self._guard.__enter__()  # For the rest of the process.
        paddle.enable_static()
        self.executor = paddle.static.Executor(paddle.CPUPlace())
        with while_loading(f"Paddle {paddle.__version__}", path):
            self.program, feeds, ends = paddle.static.load_inference_model("in/model", self.executor)
        self.tensors: dict[str, Any] = {}
        self.layers: list[Layer] = []
        self.outputs = self._index_new(ends) if path.endswith(".json") else self._index_old(ends)
        self.inputs = asked.inner_inputs(params, feeds) or feeds
        self.outputs = params.get("output") or self.outputs
        inputs = feeds if path.endswith(".json") else self.tensors
        for option, names, known in (("input", self.inputs, inputs), ("output", self.outputs, self.tensors)):
            for name in (name for name in names if name not in known):
                raise NoSuchName(name, option, feeds)

    def saved(self) -> str:
        """Write the part between the inputs and the outputs, and return its files' prefix."""
        starts, ends = ([self.tensors[name] for name in names] for names in (self.inputs, self.outputs))
        paddle.static.save_inference_model("tmp/cut", starts, ends, self.executor, program=self.program)
        return "tmp/cut"

    def _note(self, kind: str, inputs: list[str], outputs: list[str]) -> None:
        if kind not in _NO_LAYERS and outputs:
            layer = Layer(name=outputs[0], kind=kind, inputs=inputs, outputs=outputs, role=_ROLES.get(kind, "data"))
            self.layers.append(layer)

    def _index_old(self, ends: list[Any]) -> list[str]:
        block = self.program.global_block()
        self.tensors = dict(block.vars)
        for op in block.ops:
            self._note(op.type, op.input_arg_names, [n for n in op.output_arg_names if not block.var(n).persistable])
        return [end.name for end in ends]

    def _index_new(self, ends: list[Any]) -> list[str]:
        names, counts = paddle.autograd.backward_utils.ValueDict(), collections.Counter[str]()
        for op in self.program.global_block().ops:
            kind, outputs = op.name().rpartition(".")[2].rstrip("_"), []
            stem = op.attrs()["name"] if kind in ("data", "feed") else f"{kind}_{counts[kind]}"
            counts[kind] += 1
            for index, value in enumerate(op.results()):
                if value.initialized():
                    outputs.append(stem + f":{index}" * bool(index))
                    self.tensors[outputs[-1]], names[value] = value, outputs[-1]
            self._note(kind, [names[value] for value in op.operands_source() if value in names], outputs)
        return [names[end] for end in ends]

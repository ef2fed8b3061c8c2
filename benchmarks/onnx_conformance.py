"""How many of the onnx package's test cases reach MYRIAD: irforge against OpenVINO 2021.4 by itself.

Usage: python -m benchmarks.onnx_conformance [--folder DIR] [--only PATTERN] [--table docs/myriad-operations.md]

A case counts for irforge when its blob's bytes, run by the emulator, give the expected outputs. The 2021.4 side reads
the same file with its own ONNX reader, as compile_tool did, and runs it on its CPU plugin.

The exit status is 1 if irforge compiles a blob that is not shown to be right.
"""

import argparse
import fnmatch
import json
import subprocess
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.harness import environment, irforge

# For these, later inputs are data too. Elsewhere they are weights, axes and sizes, which exporters write as constants.
SEVERAL_DATA_INPUTS = set(
    "Add Sub Mul Div Pow Mod Min Max Sum Mean Concat MatMul Einsum Where And Or Xor Equal Less LessOrEqual Greater "
    "GreaterOrEqual BitwiseAnd BitwiseOr BitwiseXor BitShift Attention".split()
)
NUMBERS = {np.dtype(name) for name in ("float16", "float32", "float64", "bool", "int8", "uint8", "int32", "int64")}
OUTCOMES = ("right", "refused by convert", "refused by compile", "not emulated", "wrong")

Case = tuple[str, onnx.ModelProto, list[Any], list[Any]]


def _cases() -> Iterator[Case]:
    from onnx.backend.test.case import model, node

    with warnings.catch_warnings(action="ignore"):
        cases = [*node.collect_testcases(), *model.collect_testcases()]
    return ((case.name, case.model, *case.data_sets[0]) for case in cases if case.model is not None)


def _write_case(folder: Path, name: str, model: onnx.ModelProto, inputs: list[Any], outputs: list[Any]) -> bool:
    graph = model.graph
    if not all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output)):
        return False
    inputs, outputs = (
        [numpy_helper.to_array(a) if isinstance(a, onnx.TensorProto) else np.asarray(a) for a in side]
        for side in (inputs, outputs)
    )
    if not inputs or any(array.dtype not in NUMBERS or not array.size for array in (inputs[0], *outputs)):
        return False
    weights = {weight.name for weight in graph.initializer}
    data = {}
    for index, (value, array) in enumerate(zip([v for v in graph.input if v.name not in weights], inputs, strict=True)):
        if not index or (graph.node[0].op_type in SEVERAL_DATA_INPUTS and index < 3):
            data[value.name] = array
        else:
            graph.initializer.append(numpy_helper.from_array(array, value.name))
    declared = [
        onnx.helper.make_tensor_value_info(key, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for key, array in data.items()
    ]
    del graph.input[:]
    graph.input.extend(declared)
    model.ir_version = max(model.ir_version, 4)
    onnx.save(model, folder / f"{name}.onnx")
    np.savez(folder / f"{name}-in.npz", **{key: array[None] for key, array in data.items()})
    np.savez(
        folder / f"{name}-out.npz", **{v.name: array[None] for v, array in zip(graph.output, outputs, strict=True)}
    )
    return True


def _operation(name: str, model: onnx.ModelProto) -> str:
    types = {node.op_type for node in model.graph.node} - {"Constant"}
    return "".join(types) if len(types) == 1 and "expanded" not in name else "(several operations)"


def prepare(folder: Path, pattern: str) -> dict[str, str]:
    """Writes the cases and their manifest. Returns each case's operation."""
    index = folder / "cases.json"
    if not index.exists():
        found = {case[0]: _operation(*case[:2]) for case in _cases() if _write_case(folder, *case)}
        index.write_text(json.dumps(found))
    cases = {name: op for name, op in json.loads(index.read_text()).items() if fnmatch.fnmatch(name, pattern)}
    entries = (
        f'[models.{name}]\nonnx_model = "{name}.onnx"\n'
        f'validate = {{ data = "{name}-in.npz", expected = "{name}-out.npz" }}\n'
        for name in cases
    )
    head = '[defaults]\nconverter = "ovc"\nprecisions = ["FP32"]\ntargets = ["MYRIAD"]\ntimeout = 30\n'
    head += '[targets.MYRIAD]\ninput_precision = "FP32"\n'  # Both sides are then checked on the same inputs.
    (folder / "models.toml").write_text("\n".join([head, *entries]))
    return cases


def run_stock(folder: Path) -> dict[str, str]:
    """For each case: "refused", "compiled", or "right" if it also gives the expected outputs."""
    results = folder / "stock.json"
    if not results.exists():
        tools = environment("myriad")
        script = Path(__file__).with_name("stock_onnx.py")
        subprocess.run([tools.python, script, results], env=tools.variables, cwd=folder, check=True)
    return json.loads(results.read_text())


def outcomes(tasks: list[dict[str, Any]]) -> dict[str, tuple[str, str]]:
    """For each case, one of `OUTCOMES` and the reason for it."""
    found: dict[str, tuple[str, str]] = {}
    for task in sorted(tasks, key=lambda task: task["step"] == "validate"):
        name, fine = task["model"], task["status"] not in ("failed", "skipped")
        if task["step"] == "validate" and name not in found:
            outcome = "not emulated" if task.get("ran_on") != "emulator" else "right" if fine else "wrong"
            found[name] = outcome, task["reason"]
        elif task["step"] != "validate" and task["status"] == "failed":
            found[name] = f"refused by {task['step']}", task["reason"]
    return found


def table(cases: dict[str, str], stock: dict[str, str], passed: set[str]) -> str:
    rows: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for name, operation in cases.items():
        for column, counts in enumerate((True, stock[name] == "right", name in passed)):
            rows[operation][column] += counts
    lines = [f"| {operation} | {' | '.join(map(str, row))} |" for operation, row in sorted(rows.items())]
    return "\n".join(["| Operation | Cases | 2021.4 alone | irforge |", "|---|---|---|---|", *lines]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the cases and results here, to run again incrementally")
    parser.add_argument("--only", default="*")
    parser.add_argument("--table", type=Path, help="rewrite the table at the end of this page")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        cases = prepare(folder, options.only)
        stock = run_stock(folder)
        irforge(folder, check=False)
        found = outcomes(json.loads((folder / "cache/reports/last-run.json").read_text())["tasks"])
    counts = Counter(outcome for outcome, _ in found.values())
    passed = {name for name, (outcome, _) in found.items() if outcome == "right"}
    print(f"onnx {onnx.__version__}: {len(cases)} cases;", ", ".join(f"{counts[own]} {own}" for own in OUTCOMES))
    for title, states in (("compiles and gets right", {"right"}), ("compiles, right or not", {"right", "compiled"})):
        if not (theirs := {name for name in cases if stock[name] in states}):
            continue
        kept = len(theirs & passed) / len(theirs)
        print(
            f"2021.4 {title}: {len(theirs)}. "
            f"irforge passes {kept:.1%} of those, and {len(passed) / len(theirs):.2f}x as many"
        )
    print("Only 2021.4 gets right:", *sorted(name for name in cases.keys() - passed if stock[name] == "right"))
    if options.table:
        options.table.write_text(options.table.read_text().partition("| Operation |")[0] + table(cases, stock, passed))
    if bad := [f"{name} is {own}: {why}" for name, (own, why) in found.items() if own in ("not emulated", "wrong")]:
        raise SystemExit("\n".join(bad))


if __name__ == "__main__":
    main()

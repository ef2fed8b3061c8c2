"""How many of the onnx package's test cases reach MYRIAD: irforge against OpenVINO 2021.4 by itself.

Usage: python -m benchmarks.onnx_conformance [--folder DIR] [--only PATTERN] [--table docs/myriad-operations.md]

A case counts for irforge when it passes validation by emulation, and its blob then passes a stricter check that shares
none of validation's reading or judging of data. The 2021.4 side reads the same file with its own ONNX reader, as
compile_tool did, and runs it on its CPU plugin.

The exit status is 1 if a blob is wrong and passes, is wrong through lowering or the compiler, breaks a rule of the
firmware, or is not emulated.
"""

import argparse
import copy
import fnmatch
import json
import subprocess
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import onnx
from onnx import numpy_helper

from benchmarks.harness import environment, irforge
from converters.targets.myriad.blob.stages import read as read_blob
from converters.targets.myriad.emulator.machine import Emulator
from irforge import Blob

# For these, later inputs are data too. Elsewhere they are weights, axes and sizes, which exporters write as constants.
SEVERAL_DATA_INPUTS = set(
    "Add Sub Mul Div Pow Mod Min Max Sum Mean Concat MatMul Einsum Where And Or Xor Equal Less LessOrEqual Greater "
    "GreaterOrEqual BitwiseAnd BitwiseOr BitwiseXor BitShift Attention".split()
)
NUMBERS = {np.dtype(name) for name in ("float16", "float32", "float64", "bool", "int8", "uint8", "int32", "int64")}
LISTED = ("beyond FP16", "a step off", "nothing to compare", "misread by the converter")
SOUND = ("right", "refused by convert", "refused by compile", *LISTED)
FAULTS = ("forbidden", "not emulated", "wrong", "silently wrong")
STRICT = 3e-3
"""Of an output's largest magnitude. Rounding stays under 0.2% here, and an ignored attribute can cost only 0.6%."""
MISREAD = ("test_dynamicquantizelinear_zero_input",)
"""Its IR divides 0 by 0. Validation reports the overflow that follows, and so names no step."""
HALF = np.finfo(np.float16)

Array = np.ndarray[Any, Any]
Case = tuple[str, onnx.ModelProto, list[Any], list[Any]]


def _cases() -> Iterator[Case]:
    from onnx.backend.test.case import model, node

    with warnings.catch_warnings(action="ignore"):
        cases = [*node.collect_testcases(), *model.collect_testcases()]
    # The onnx package keeps its models, and `_write_case` edits them.
    return ((case.name, copy.deepcopy(case.model), *case.data_sets[0]) for case in cases if case.model is not None)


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


def prepare(folder: Path, *patterns: str) -> dict[str, str]:
    """Writes the cases and their manifest. Returns each case's operation."""
    index = folder / "cases.json"
    if not index.exists():
        found = {case[0]: _operation(*case[:2]) for case in _cases() if _write_case(folder, *case)}
        index.write_text(json.dumps(found))
    every = json.loads(index.read_text())
    cases = {name: every[name] for pattern in patterns for name in fnmatch.filter(every, pattern)}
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


def _arrays(path: Path) -> dict[str, Array]:
    with np.load(path) as stored:
        return {name: stored[name][0] for name in stored}


def is_right(got: Array, wanted: Array) -> bool:
    """Integers, booleans and infinities must be equal. A blob has no scalars, and may add axes of one."""
    if got.squeeze().shape != wanted.squeeze().shape:
        return False
    got, exact = got.reshape(wanted.shape), ~np.isfinite(wanted) | (wanted.dtype.kind != "f")
    if got[exact].tolist() != wanted[exact].tolist():
        return False
    rest = wanted[~exact].astype(np.float64)
    return bool((np.abs(got[~exact] - rest) <= STRICT * np.abs(rest).max(initial=0)).all())


def _beyond_half(array: Array) -> bool:
    """It has a NaN, which validation never passes, or its largest finite value is outside FP16's normal range."""
    if array.dtype.kind != "f":
        return False
    largest = float(np.abs(array[np.isfinite(array)]).max(initial=0))
    return bool(np.isnan(array).any()) or largest > float(HALF.max) or 0 < largest < float(HALF.smallest_normal)


def _wrong_outputs(path: Path, given: dict[str, Array], wanted: dict[str, Array]) -> dict[str, Array]:
    """Inputs go in flat, as a buffer, since the blob may call their axes otherwise."""
    blob = Blob(path)
    with warnings.catch_warnings(action="ignore"):
        got = blob.run({tensor["name"]: given[tensor["name"]].reshape(-1) for tensor in blob.inputs})
    return {name: got[name] for name in wanted if not is_right(got[name], wanted[name])}


def excuse(got: Array, wanted: Array) -> str | None:
    """Why validation may pass an output that is not right. It still does not count."""
    if got.squeeze().shape != wanted.squeeze().shape:
        return None
    got = got.reshape(wanted.shape)
    if wanted.dtype in (np.int8, np.uint8):
        return "a step off" if np.abs(got.astype(int) - wanted).max() == 1 else None
    if wanted.dtype.kind != "f" or not np.isnan(got[missing := np.isnan(wanted)]).all():
        return None
    return "beyond FP16" if missing.any() and is_right(got[~missing], wanted[~missing]) else None


def _is_right_unrounded(path: Path, given: dict[str, Array], wanted: dict[str, Array]) -> bool:
    """With FP32 between its stages. Then only rounding has added up, as in a long recurrence."""
    got = Emulator(read_blob(path.read_bytes()), rounding=False).run(given)
    return all(array.dtype.kind == "f" and is_right(got[name], array) for name, array in wanted.items())


def _overflows_inside(path: Path, given: dict[str, Array]) -> bool:
    """Whether a tensor of the source itself passes FP16's range, and not only one that lowering made."""
    from onnx.reference import ReferenceEvaluator

    every: Any = ReferenceEvaluator(str(path)).run(None, given, intermediate=True)
    floats = (own for own in every.values() if isinstance(own, np.ndarray) and own.dtype.kind == "f")
    return any((np.abs(own[np.isfinite(own)]) > HALF.max).any() for own in floats)


def _is_quantised(path: Path) -> bool:
    return any("Quantize" in node.op_type or node.op_type.startswith("QLinear") for node in onnx.load(path).graph.node)


def outcome(folder: Path, tasks: dict[str, dict[str, Any]]) -> tuple[str, str]:
    """From a case's task for each step, one of `SOUND` or `FAULTS` and the reason for it."""
    for step in ("convert", "compile"):
        if tasks[step]["status"] == "failed":
            reason = tasks[step]["reason"]
            return "forbidden" if "breaks a rule of the firmware" in reason else f"refused by {step}", reason
    validation = tasks["validate"]
    given, wanted = (_arrays(folder / f"{validation['model']}-{side}.npz") for side in ("in", "out"))
    passed, reason = validation["status"] not in ("failed", "skipped"), validation["reason"]
    source = folder / f"{validation['model']}.onnx"
    empty = not passed and "Nothing was really compared" in reason
    if empty or (passed and validation["ran_on"] == "emulator"):
        path = next(path for path in tasks["compile"]["outputs"] if path.endswith(".blob"))
        if not (wrong := _wrong_outputs(folder / path, given, wanted)):
            return ("nothing to compare", reason) if empty else ("right", "")
        excuses, off = {excuse(got, wanted[name]) for name, got in wrong.items()}, f"{', '.join(wrong)} is off."
        if excuses == {"beyond FP16"}:
            return "beyond FP16", "It gives NaN where it should."
        if excuses == {"a step off"} and _is_quantised(source):
            return "a step off", off
        if _is_right_unrounded(folder / path, given, {name: wanted[name] for name in wrong}):
            return "beyond FP16", f"It passes, but through rounding {off}"
        if passed:
            return "silently wrong", f"It passes, but {off}"
    if passed:
        return "not emulated", reason
    if any(map(_beyond_half, (*given.values(), *wanted.values()))) or "arises in FP16 rounding" in reason:
        return "beyond FP16", reason
    if "FP16 overflow" in reason and _overflows_inside(source, given):
        return "beyond FP16", reason
    misread = "arises in conversion" in reason or validation["model"] in MISREAD
    if misread or _has_other_shapes(folder, tasks["convert"], wanted):
        return "misread by the converter", reason
    return "wrong" if validation.get("ran_on") == "emulator" else "not emulated", reason


def _has_other_shapes(folder: Path, conversion: dict[str, Any], wanted: dict[str, Array]) -> bool:
    """Whether the IR fixes other sizes for its outputs than the case has."""
    ir = ElementTree.parse(folder / next(path for path in conversion["outputs"] if path.endswith(".xml")))
    ports = ir.iterfind("layers/layer[@type='Result']/input/port")
    shapes = [tuple(int(size.text or -1) for size in port.iterfind("dim")) for port in ports]
    return any(-1 not in shape and shape not in [array.shape for array in wanted.values()] for shape in shapes)


def outcomes(folder: Path) -> dict[str, tuple[str, str]]:
    cases: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for task in json.loads((folder / "cache/reports/last-run.json").read_text())["tasks"]:
        cases[task["model"]][task["step"]] = task
    return {name: outcome(folder, tasks) for name, tasks in cases.items()}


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
        found = outcomes(folder)
    counts = Counter(own for own, _ in found.values())
    passed = {name for name, (own, _) in found.items() if own == "right"}
    print(f"onnx {onnx.__version__}: {len(cases)} cases;", ", ".join(f"{counts[own]} {own}" for own in SOUND + FAULTS))
    for title, states in (("compiles and gets right", {"right"}), ("compiles, right or not", {"right", "compiled"})):
        if not (theirs := {name for name in cases if stock[name] in states}):
            continue
        kept = len(theirs & passed) / len(theirs)
        print(
            f"2021.4 {title}: {len(theirs)}. "
            f"irforge passes {kept:.1%} of those, and {len(passed) / len(theirs):.2f}x as many"
        )
    print("Only 2021.4 gets right:", *sorted(name for name in cases.keys() - passed if stock[name] == "right"))
    for kind in LISTED:
        print(f"{kind[0].upper()}{kind[1:]}:", *sorted(name for name, (own, _) in found.items() if own == kind))
    if options.table:
        options.table.write_text(
            options.table.read_text().partition("| Operation | Cases |")[0] + table(cases, stock, passed)
        )
    if bad := [f"{name} is {own}: {why}" for name, (own, why) in found.items() if own in FAULTS]:
        raise SystemExit("\n".join(bad))


if __name__ == "__main__":
    main()

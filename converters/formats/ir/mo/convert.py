"""Runs Model Optimizer, in this process, as its command line would."""

import logging
import sys
from typing import Any

from openvino.tools.mo import convert_impl
from openvino.tools.mo.back import preprocessing as mo_preprocessing
from openvino.tools.mo.moc_frontend import moc_emit_ir
from openvino.tools.mo.utils.cli_parser import get_all_cli_parser

from ....contracts import Failure
from ....graphs import preprocessing, signature
from ....graphs.api import Model
from ....runtime.protocol import failure_of
from ... import failures
from ...kaldi import nnet1
from ...tensorflow import training_graphs
from .. import finishing, guards, sources
from ..contracts import MO, Conversion, Converted
from . import arguments

_BOILERPLATE = ("Unexpected exception happened", "Please contact Model Optimizer", "Traceback (most recent")


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "is_warning") and not (line := record.getMessage()).startswith(_BOILERPLATE):
            self.lines.append(line)


def convert(request: Conversion) -> tuple[Model, preprocessing.Details]:
    """Return Model Optimizer's result before any repair, and a description of the preprocessing that was asked for."""
    details: list[preprocessing.Details] = []
    raised: list[Exception] = []
    apply_preprocessing, driver, errors = mo_preprocessing.apply_preprocessing, convert_impl.driver, _Errors()

    def describe_and_apply(ov_function: Model, argv: Any) -> None:
        try:
            details.append(preprocessing.describe(ov_function, request["params"], request["form"]["framework"]))
            apply_preprocessing(ov_function=ov_function, argv=argv)
            guards.before_transformations(ov_function)
            if request["form"]["framework"] == "onnx":
                guards.crop_as_onnx_does(ov_function)
        except Exception as error:
            raised.append(error)  # MO would replace it with "offline transformations step has failed".
            raise

    def remember_failure(*passed: Any) -> Any:
        logging.getLogger().addHandler(errors)
        try:
            return driver(*passed)
        except Exception as error:
            raised.append(error)
            raise

    mo_preprocessing.apply_preprocessing = moc_emit_ir.apply_preprocessing = describe_and_apply
    convert_impl.driver = remember_failure
    if request["form"].get("generation") == 1:
        nnet1.announce()
    sys.argv = ["mo", *arguments.command_line(request)]
    print(*sys.argv)
    try:
        model, _ = convert_impl._convert(get_all_cli_parser(), None, {}, False)
    except SystemExit:
        raise Failure("Model Optimizer refused the options; the end of the log says why.", "mo_params") from None
    if model is None:
        cause = raised[0] if raised else RuntimeError("see the log")
        raise failures.of_converter(failure_of(cause), cause, "\n".join(errors.lines[:-1]))
    return model, details[-1]


@MO.serve
def run(request: Conversion) -> Converted:
    prepared = sources.prepare(request)
    training_graphs.require_cuts(request)
    model, details = convert(request)
    described = finishing.finish(model, details, request, prepared.stored_names)
    signature.save(model)
    return {"signature": described, "largest": signature.largest(model)}

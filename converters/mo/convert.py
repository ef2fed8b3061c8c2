"""Runs Model Optimizer, in this process, as its command line would."""

from __future__ import annotations

import logging
import sys
from typing import Any

from openvino.tools.mo import convert_impl
from openvino.tools.mo.back import preprocessing as mo_preprocessing
from openvino.tools.mo.moc_frontend import moc_emit_ir
from openvino.tools.mo.utils.cli_parser import get_all_cli_parser

from .. import diagnosis
from ..ir import preprocessing, signature, tf_graph
from ..ir.api import Model
from ..protocol import Failure, Json
from . import arguments, sources

_BOILERPLATE = ("Unexpected exception happened", "Please contact Model Optimizer", "Traceback (most recent")


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "is_warning") and not (line := record.getMessage()).startswith(_BOILERPLATE):
            self.lines.append(line)


def convert(options: Json) -> tuple[Model, Json]:
    """Model Optimizer's own result, before any repair, and a description of the preprocessing that was asked for."""
    details: Json = {}
    raised: list[BaseException] = []
    apply_preprocessing, driver, errors = mo_preprocessing.apply_preprocessing, convert_impl.driver, _Errors()

    def describe_and_apply(ov_function: Model, argv: Any) -> None:
        try:
            details.update(preprocessing.describe(ov_function, options["params"], options["form"]["framework"]))
            apply_preprocessing(ov_function=ov_function, argv=argv)
        except Exception as error:
            raised.append(error)  # MO would replace it with "offline transformations step has failed".
            raise

    def remember_failure(*given: Any) -> Any:
        logging.getLogger().addHandler(errors)
        try:
            return driver(*given)
        except Exception as error:
            raised.append(error)
            raise

    mo_preprocessing.apply_preprocessing = moc_emit_ir.apply_preprocessing = describe_and_apply
    convert_impl.driver = remember_failure
    sys.argv = ["mo", *arguments.command_line(options)]
    print(*sys.argv)
    try:
        model, _ = convert_impl._convert(get_all_cli_parser(), None, {}, False)
    except SystemExit:
        raise Failure("Model Optimizer refused the options; the end of the log says why.", "mo_params") from None
    if model is None:
        raise diagnosis.explain(raised[0] if raised else RuntimeError("see the log"), "\n".join(errors.lines[:-1]))
    return model, details


def run(options: Json) -> Json:
    sources.prepare(options)
    tf_graph.require_cuts(options)
    model, details = convert(options)
    described = signature.finish(model, details, options)
    signature.save(model)
    return {"signature": described}

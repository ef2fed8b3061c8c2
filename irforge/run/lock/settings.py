"""Finds which keys of a model's table a rule reads, so that the lock covers those and no others."""

import functools
from collections.abc import Iterable
from typing import Any, TypeVar

from msgspec import Struct, structs

from irforge.base.files import digest_of
from irforge.rules.formats import FORMATS
from irforge.run.tasks import Task
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import TargetOptions

Table = TypeVar("Table", bound=Struct)

_NESTED = {"validate": "", "inputs": "inputs.name"}
"""The tables that are followed inside, with what reading the whole tells. Every other value counts as a whole."""


@functools.cache
def _tracing(kind: Any, prefix: str) -> Any:
    keys = {name: _NESTED.get(prefix + name, prefix + name) for name in kind.__struct_fields__}

    def getattribute(self: Any, name: str) -> Any:
        if key := keys.get(name):
            vars(self).get("read", set()).add(key)
        return object.__getattribute__(self, name)

    return type(kind)(kind.__name__, (kind,), {"__getattribute__": getattribute}, dict=True)


def _traced(table: Table, prefix: str, read: set[str], **changes: Any) -> Table:
    copy: Table = _tracing(type(table), prefix)(**structs.asdict(table) | changes)
    vars(copy)["read"] = read
    return copy


def traced(model: Model, read: set[str]) -> Model:
    """Return a copy of the model that adds to `read` each key of its table that is looked at."""
    validate = _traced(model.validate, "validate.", read)
    inputs = [_traced(item, "inputs.", read) for item in model.table.inputs]
    return structs.replace(model, table=_traced(model.table, "", read, validate=validate, inputs=inputs))


def _value(model: Model, key: str) -> Any:
    table, _, name = key.rpartition(".")
    if table == "inputs":
        return [getattr(item, name, None) for item in model.table.inputs]
    return getattr(model.validate if table else model.table, name, None)


def digest(task: Task, read: Iterable[str]) -> str:
    model, target = task.model, task.target
    parts = [model.sources, model.params, task.precision, {key: _value(model, key) for key in read}]
    if target:  # The options that every target takes say how to judge it, or are in `config` already.
        options = structs.replace(target.options, **structs.asdict(TargetOptions()))
        parts += [target.device, options, target.config]
    return digest_of(parts)


def digest_as_released(task: Task) -> str:
    """Return the hash that a record of irforge 0.1 has, which took these settings whatever was read."""
    model, table, target = task.model, task.model.table, task.target
    parts: list[Any] = [[model.sources.get(key) for key in FORMATS[model.format].keys]]
    parts += [model.params, table.converter, task.precision]
    if task.precision == "INT8":
        parts += [table.calibration, table.validate, table.inputs, *filter(None, [table.quantize])]
    if target:
        options = structs.replace(target.options, optional=False, evidence=None)
        parts += [target.device, options, target.config, [(item.name, item.layout) for item in table.inputs]]
        parts += [cure for cure in (table.rescale, table.precise) if cure]
    return digest_of(parts)

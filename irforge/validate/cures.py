"""A change to a model's table that may cure a failure: the artifact that it gives, and the lines that say it."""

import json
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from irforge.formats.ir import conversion
from irforge.rules import targets
from irforge.rules.context import Context
from irforge.rules.wording.lines import inline
from irforge.spec.manifest.model import Deployment, Model, Variant
from irforge.spec.manifest.schema import FileSpec
from irforge.validate.measuring import Subject


def data_to_calibrate_on(model: Model) -> FileSpec | None:
    """Return the validation's data, unless the manifest already says where a blob's ranges come from."""
    return None if model.given_calibration.data else model.validate.data


class Cure(NamedTuple):
    settings: dict[str, str] = {}
    """Of the device."""
    factors: dict[str, float] = {}
    in_fp32: bool = False
    """Whether it needs the FP32 IR, which has the weights that FP16 clips or rounds."""
    precise: list[str] = []
    calibration: FileSpec | None = None
    """The data on which a blob's ranges are measured."""

    def _variant(self, variant: Deployment) -> Deployment:
        model, target, device = variant.model, variant.target, variant.target.device.name
        target = replace(target, config=target.config | {device: target.config.get(device, {}) | self.settings})
        table = replace(model.table, rescale=model.table.rescale | self.factors, precise=self._precise(model))
        if self.calibration:
            table = replace(table, calibration=replace(model.given_calibration, data=self.calibration))
        precision = "FP32" if self.in_fp32 else variant.precision
        return replace(variant, model=replace(model, table=table), target=target, precision=precision)

    def _precise(self, model: Model) -> list[str]:
        return list(dict.fromkeys([*model.table.precise, *self.precise]))

    def applied(self, ctx: Context, subject: Subject) -> Subject:
        """As it would be if the manifest had the cure."""
        variant = self._variant(subject.variant)
        ir = conversion.run(ctx, Variant(subject.variant.model, "FP32")).product if self.in_fp32 else subject.ir
        return Subject(variant, ir, targets.family(variant.target.device.kind).compile(ctx, variant, ir))

    def lines(self, variant: Deployment) -> str:
        model, table, device, lines = variant.model, variant.model.table, variant.target.device.kind, []
        if self.in_fp32:
            precisions = dict.fromkeys("FP32" if own == "FP16" else own for own in model.precisions)
            lines.append(f"precisions = {json.dumps(list(precisions))}")
        if self.calibration:
            given = replace(model.given_calibration, data=self.calibration)
            lines.append(f"calibration = {inline(msgspec.to_builtins(given))}")
        if self.factors:
            lines.append(f"rescale = {inline(table.rescale | self.factors)}")
        if self.precise:
            lines.append(f"precise = {json.dumps(self._precise(model), ensure_ascii=False)}")
        if self.settings and isinstance(table.device_config, str):
            where = f"# and in {table.device_config}, under {device}"
            lines += [f'{where}: {key}: "{text}"' for key, text in self.settings.items()]
        elif self.settings:
            config = table.device_config if isinstance(table.device_config, dict) else {}
            lines.append(f"device_config = {inline(config | {device: config.get(device, {}) | self.settings})}")
        return "\n".join(lines)

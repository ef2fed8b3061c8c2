"""Runs a source that is IR on the CPU in FP32, cut as the options say and otherwise as the user gave it."""

from ...contracts import REFERENCE, Noted, Reference
from ...graphs import inference, preprocessing, state
from .. import references
from . import ovc


@REFERENCE.serve
def run(request: Reference) -> Noted:
    params, signature = request["params"], request["signature"]
    model = ovc.from_ir(params)
    ovc.freeze(model, params)
    # What an earlier build has put into this IR is in the signature too, and must not be applied again.
    for tensor, detail in zip(signature["inputs"], preprocessing.describe(model, params, "ir").inputs):
        tensor["preprocessing"] = detail["preprocessing"]
    state.expose(model)
    for tensor, port in zip(signature["inputs"] + signature["outputs"], [*model.inputs, *model.outputs]):
        port.get_tensor().add_names({tensor["name"]})
    return references.write_expected(inference.on_the_cpu(model, signature), request)

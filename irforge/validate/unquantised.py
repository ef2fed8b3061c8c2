"""Holds the IR that was quantised to the limits of FP32, as those of INT8 could hide a fault of its conversion."""

from msgspec.structs import replace

from irforge.base.contracts import Port, Ports, Tensor
from irforge.rules import extensions
from irforge.rules.products import Artifact, Runner
from irforge.targets.openvino import runtime
from irforge.validate import blame, measuring
from irforge.validate.bench import Bench
from irforge.validate.measuring import Subject


def _port(tensor: Tensor) -> Port:
    name, shape, layout = tensor["name"], tensor["shape"], tensor["layout"]
    return Port(name=name, shape=shape, layout=layout, memory_order=layout, precision=tensor["type"])


def problems(bench: Bench, subject: Subject) -> list[str]:
    ctx, ir, model = bench.ctx, subject.ir, subject.variant.model
    if not (ir.unquantised and ir.source.reference) or model.validate.expected or bench.data.data["reshaped"]:
        return []
    ports = Ports(inputs=[*map(_port, ir.signature["inputs"])], outputs=[*map(_port, ir.signature["outputs"])])
    plain = Subject(replace(subject.variant, precision="FP32"), ir._replace(files=ir.plain), Artifact({}, ports, {}))
    runner = Runner(runtime.on_the_cpu(ctx, ir.plain | extensions.for_the_cpu(ctx, model)), "proxy")
    outputs_only = bench._replace(checker=None)
    with ctx.trying():
        done = measuring.run_once(ctx, plain, runner, bench.data, bench.scoring)
        verdict = outputs_only.judged(plain, done)
    if not (wrong := verdict.wrong):
        return []
    lead = f'Before it is quantised, the IR already differs from {bench.against}: "{wrong[0]}" {wrong[1].problem}.'
    return [lead, *blame.explained(outputs_only, plain, done, verdict)]

"""Examines a blob through the emulator, which can look inside it, and through its lowered IR where that cannot run."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from irforge.base.errors import OutOfTime, TaskError
from irforge.converters.contracts import Inferred
from irforge.converters.targets.myriad.contracts import MYRIAD_RUN, Emulated, MyriadRun
from irforge.converters.validate.compare.contracts import LayerOverflow
from irforge.converters.validate.scoring.contracts import Measurement
from irforge.engine.action import Action, File, Files
from irforge.formats.ir.examiner import IrExaminer
from irforge.rules import evidence, inputs
from irforge.rules.context import Context
from irforge.rules.products import Runner
from irforge.targets.myriad import blame, emulation, overflow
from irforge.targets.myriad.kept import kept
from irforge.targets.openvino import runtime
from irforge.validate import measuring
from irforge.validate.bench import Bench
from irforge.validate.examiner import Data
from irforge.validate.limits import Shares
from irforge.validate.measuring import Attempts, Run, Subject, Uncovered, inputs_of
from irforge.validate.verdict import Verdict

_DRAWS = 4
"""How often noise is drawn. One draw says too little of an output that has a single value for each sample."""


def proxy(ctx: Context, lowered: Files) -> Runner:
    """Return the runner for the lowered IR on the CPU plugin of the compiler's own release."""
    action = Action.of(MYRIAD_RUN, "myriad", lowered, MyriadRun(device="CPU"), host={"CPU": ctx.host("CPU")})
    return Runner(action, "proxy", "FP16 weights", examiner=_ProxyExaminer(lowered))


def _unrounded(bench: Bench, subject: Subject, blob: File, noisy: list[str], seed: int = 0) -> Run[Measurement]:
    with bench.ctx.trying():
        return bench.run(subject, emulation.unrounded(blob, noisy, seed))


@dataclass(frozen=True)
class BlobExaminer(IrExaminer):
    beside: Action[Inferred] | None = None
    """The emulation that looks for overflow when the blob runs on a device, which cannot be looked into."""

    def run(self, runner: Runner, attempts: Attempts[Data]) -> Run[Data]:
        """Run the blob, or its lowered IR if the emulator does not cover it."""
        ctx, subject = attempts.ctx, attempts.subject
        try:
            return attempts.make(runner)
        except Uncovered as why:
            if asked := evidence.asked_for(subject.variant):
                message = f'evidence = "{asked}" needs the blob to run. {why}. Attach a stick, or drop the key.'
                raise TaskError(message) from None
            if not (lowered := kept(subject.artifact).lowered):
                nothing = f"{why}, and a blob without its IR has no proxy. Attach a stick, or give its model."
                raise evidence.unchecked(subject.variant, nothing) from None
            ctx.note(f"{why}, so the blob did not run: its lowered IR ran on the CPU in its place.")
        return _ProxyExaminer(lowered).run(proxy(ctx, lowered), attempts)

    def _emulated(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> Emulated:
        """Return what the emulator saw inside the blob, which is nothing if it could not run it."""
        on_a_device = self.beside and done.runner.where == "device"
        action = subject.completed(self.beside, inputs_of(bench.data)) if self.beside and on_a_device else None
        return cast(Emulated, bench.ctx.run(action).data if action else done.inferred)

    def overflows(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> list[LayerOverflow]:
        if "overflows" in (emulated := self._emulated(bench, subject, done)):
            return overflow.named(subject.artifact, emulated["overflows"])
        return super().overflows(bench, subject, done)

    def cure_overflows(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> str:
        if "overflows" in (emulated := self._emulated(bench, subject, done)):
            return overflow.advice(bench, subject, emulated["overflows"], self)
        return super().cure_overflows(bench, subject, done)

    def details(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> dict[str, Any]:
        return {"ranges": self._emulated(bench, subject, done).get("ranges")}

    def explain(self, bench: Bench, subject: Subject, done: Run[Measurement], verdict: Verdict) -> list[str]:
        if done.runner.where == "emulator":
            return blame.in_the_blob(bench, subject, verdict, self)
        return super().explain(bench, subject, done, verdict)

    def with_noise(
        self, bench: Bench, subject: Subject, done: Run[Measurement], shares: Shares
    ) -> Iterator[Measurement]:
        """Yield nothing unless the blob is right until the device rounds."""
        pictures = [tensor["name"] for tensor in subject.ir.signature["inputs"] if inputs.is_image(tensor)]
        if not (blob := kept(subject.artifact).before_gains) or not pictures or done.inferred.get("overflows"):
            return
        with contextlib.suppress(Uncovered):
            exact = _unrounded(bench, subject, blob, [])
            if bench._replace(checker=None).of_outputs(subject, exact.outputs, shares).agrees:
                yield from (_unrounded(bench, subject, blob, pictures, seed).read.data for seed in range(_DRAWS))

    def look_closer(self, bench: Bench, subject: Subject) -> list[str]:
        """Validate the blob that a superblob gives by default, too."""
        for name, artifact in kept(subject.artifact).others.items():
            other = subject._replace(artifact=artifact)
            done = measuring.run(bench.ctx, other, other.runner(bench.ctx), bench.data, bench.scoring)
            overflows = ["FP16 overflows in it."] if done.inferred.get("overflows") else []
            if problems := bench.judged(other, done).problems or overflows:
                return [f"The blob passes, but {name} does not. Give the target its shaves to see why.", *problems]
            bench.ctx.note(f"{name[0].upper()}{name[1:]} passes too.")
        return []


class _ProxyExaminer(BlobExaminer):
    def run(self, runner: Runner, attempts: Attempts[Data]) -> Run[Data]:
        """Try today's CPU plugin too before the lowered IR is blamed, as that of 2021.4 has faults of its own."""
        try:
            if attempts.agrees(first := attempts.make(runner)):
                return first
        except TaskError as error:
            if not error.log or isinstance(error, OutOfTime):
                raise
        second = attempts.make(
            runner._replace(action=runtime.on_the_cpu(attempts.ctx, self.in_half or {}, lowered=True))
        )
        if attempts.agrees(second):
            attempts.ctx.note(
                "The 2021.4 CPU plugin fails on the lowered IR; today's CPU plugin runs it right, and was the proxy."
            )
        return second

"""The data and the reference of one validation, on which its artifact is judged, and any other that might cure it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from irforge.base.errors import TaskError
from irforge.converters.validate.compare.contracts import BREAK_TIES, Surveyed, TieBreaking, Ties
from irforge.converters.validate.data.contracts import Sampled
from irforge.converters.validate.scoring.contracts import Measurement
from irforge.engine.action import Action, Files, Result
from irforge.rules.context import Context
from irforge.rules.products import Runner
from irforge.validate import kinds, limits, measuring
from irforge.validate.accuracy_checker.running import Checker
from irforge.validate.measuring import Run, Subject, inputs_of
from irforge.validate.verdict import Judge, Verdict


class Bench(NamedTuple):
    ctx: Context
    data: Result[Sampled]
    expected: Files
    against: str
    """What to call the reference."""
    surveyed: Surveyed
    scoring: Action[Measurement]
    checker: Checker | None

    @classmethod
    def of(
        cls,
        ctx: Context,
        subject: Subject,
        data: Result[Sampled],
        expected: Files,
        against: str,
        checker: Checker | None,
    ) -> "Bench":
        surveyed = kinds.survey(ctx, subject, data, expected)
        scoring = kinds.told(measuring.scoring(ctx, subject, data, expected), subject, surveyed)
        return cls(ctx, data, expected, against, surveyed, scoring, checker)

    @property
    def streams(self) -> Files:
        return inputs_of(self.data) | self.expected

    def _judged(
        self,
        subject: Subject,
        measured: Measurement,
        outputs: Files,
        shares: limits.Shares,
        noisy: Sequence[Measurement] = (),
    ) -> Verdict:
        def break_ties(differing: dict[str, float]) -> dict[str, Ties]:
            request = TieBreaking(signature=subject.ir.signature, shares=differing, steps=limits.STEPS)
            files = subject.graph | self.streams | outputs
            return self.ctx.run(Action.of(BREAK_TIES, "openvino", files, request)).data["outputs"]

        verdict = Judge(subject, self.surveyed, shares, break_ties, bool(self.checker), noisy)(measured)
        return self._with_the_checker(self.checker, verdict, outputs) if self.checker else verdict

    def judged(self, subject: Subject, done: Run[Measurement]) -> Verdict:
        shares = limits.shares(subject, done.runner.arithmetic, rounded_data=self.data.data["rounded"])
        verdict = self._judged(subject, done.read.data, done.outputs, shares)
        examiner, draws = done.runner.examiner, []
        for draw in examiner.with_noise(self, subject, done, shares) if examiner and verdict.wrong else ():
            draws.append(draw)
            if not (verdict := self._judged(subject, done.read.data, done.outputs, shares, draws)).wrong:
                break
        return verdict

    def of_outputs(self, subject: Subject, outputs: Files, shares: limits.Shares = limits.EXACT) -> Verdict:
        """Judge outputs that were made elsewhere."""
        measured = self.ctx.run(replace(self.scoring, inputs=self.scoring.inputs | outputs)).data
        return self._judged(subject, measured, outputs, shares)

    def _with_the_checker(self, checker: Checker, verdict: Verdict, outputs: Files) -> Verdict:
        try:
            gated = checker.gated(self.data, outputs, self.expected, quantised=verdict.shares is limits.INT8)
        except TaskError as error:
            if verdict.agrees:
                raise
            return verdict._replace(problems=[*verdict.problems, str(error)])  # Wrong outputs may be the cause.
        return verdict._replace(
            problems=verdict.problems + gated.problems,
            metrics=verdict.metrics | gated.metrics,
            source_metrics=verdict.source_metrics | gated.source_metrics,
            of_metrics=gated.detail,
            anchored=gated.anchored,
            drops=gated.drops,
            at_chance=gated.at_chance,
        )

    def run(self, subject: Subject, runner: Runner) -> Run[Measurement]:
        return measuring.run_once(self.ctx, subject, runner, self.data, self.scoring)

    def passes(self, subject: Subject) -> bool:
        """Run another artifact of the model on the same samples, and tell whether it passes."""
        done = self.run(subject, runner := subject.runner(self.ctx))
        overflows = runner.examiner and runner.examiner.overflows(self, subject, done)
        return not (overflows or self.judged(subject, done).problems)

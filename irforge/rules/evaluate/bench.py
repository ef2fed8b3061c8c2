"""The data and the reference of one validation, on which its artifact is judged, and any other that might cure it."""

from typing import NamedTuple

from irforge.base.contracts import BREAK_TIES, Measurement, Sampled, StageOverflow, Surveyed, TieBreaking, Ties
from irforge.engine.action import Action, Files, Result
from irforge.rules.context import Context
from irforge.rules.evaluate import kinds, limits, measuring
from irforge.rules.evaluate.measuring import Run, Subject, inputs_of
from irforge.rules.evaluate.verdict import Judge, Verdict
from irforge.rules.products import Runner


class Bench(NamedTuple):
    ctx: Context
    data: Result[Sampled]
    expected: Files
    against: str
    """What to call the reference."""
    surveyed: Surveyed
    scoring: Action[Measurement]

    @classmethod
    def of(cls, ctx: Context, subject: Subject, data: Result[Sampled], expected: Files, against: str) -> "Bench":
        surveyed = kinds.survey(ctx, subject, data, expected)
        scoring = kinds.told(measuring.scoring(ctx, subject, data, expected), subject, surveyed)
        return cls(ctx, data, expected, against, surveyed, scoring)

    @property
    def streams(self) -> Files:
        return inputs_of(self.data) | self.expected

    def judged(self, subject: Subject, done: Run[Measurement], shares: limits.Shares | None = None) -> Verdict:
        def break_ties(outputs: dict[str, float]) -> dict[str, Ties]:
            if not done.outputs:  # A plug-in for irforge 0.1 keeps none.
                return {}
            request = TieBreaking(signature=subject.ir.signature, shares=outputs, steps=limits.STEPS)
            files = kinds.graph(self.ctx, subject) | self.streams | done.outputs
            return self.ctx.run(Action.of(BREAK_TIES, "openvino", files, request)).data["outputs"]

        own = limits.shares(subject, done.runner.arithmetic, rounded_data=self.data.data["rounded"])
        return Judge(subject, self.surveyed, shares or own, break_ties)(done.read.data)

    def run(self, subject: Subject, runner: Runner) -> Run[Measurement]:
        return measuring.run_once(self.ctx, subject, runner, self.data, self.scoring)

    def trial(self, subject: Subject, emulator: Runner) -> tuple[list[StageOverflow], bool]:
        """Emulates another blob of the model: its overflows, and whether it passes otherwise."""
        done = self.run(subject, emulator)
        return done.inferred["overflows"], not self.judged(subject, done).problems

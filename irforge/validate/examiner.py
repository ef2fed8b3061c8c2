"""What a target adds to a validation: its own way to run an artifact, to find a faulty layer, and to try cures."""

from collections.abc import Iterable
from typing import Any, TypeVar

from irforge.converters.validate.compare.contracts import LayerOverflow
from irforge.converters.validate.scoring.contracts import Measurement
from irforge.rules.products import Runner
from irforge.validate.bench import Bench
from irforge.validate.limits import Shares
from irforge.validate.measuring import Attempts, Run, Subject
from irforge.validate.verdict import Verdict

Data = TypeVar("Data")

NORMALISE = "If the data lacks the model's normalisation, add mean_values and scale_values to mo_params."


class Examiner:
    """A target overrides the methods that it has an answer for, and gives an instance with its `Runner`.

    The `bench` has the samples and the reference, and can judge another artifact by them. The `subject` is the
    artifact with its variant and its model, and `done` is the run that is being judged.
    """

    def run(self, runner: Runner, attempts: Attempts[Data]) -> Run[Data]:
        """Return the run that is to be judged. A target may make another attempt where its runner cannot serve."""
        return attempts.make(runner)

    def explain(self, bench: Bench, subject: Subject, done: Run[Measurement], verdict: Verdict) -> list[str]:
        """Return sentences on where a mismatch arises, and on a cure that has been seen to pass."""
        return []

    def overflows(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> list[LayerOverflow]:
        """Return the layers whose values pass FP16's range. They fail the artifact, even if its outputs agree."""
        return []

    def cure_overflows(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> str:
        """Return what to do about those layers."""
        return NORMALISE

    def with_noise(
        self, bench: Bench, subject: Subject, done: Run[Measurement], shares: Shares
    ) -> Iterable[Measurement]:
        """Measure the model, without the device's rounding, on pictures with one level of noise.

        An output that is past its limit still passes if one of these moves it further.
        """
        return ()

    def look_closer(self, bench: Bench, subject: Subject) -> list[str]:
        """Return any problems of an artifact whose own outputs are right, as in the other files that it holds."""
        return []

    def details(self, bench: Bench, subject: Subject, done: Run[Measurement]) -> dict[str, Any]:
        """Return further fields for the report."""
        return {}

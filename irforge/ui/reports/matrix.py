"""The table of models by targets that the terminal, the Markdown summary and the HTML page share."""

from irforge.base.words import number
from irforge.rules.stages import STAGES
from irforge.run.outcome import Outcome
from irforge.spec.manifest.metrics import RESERVED


def cells(outcomes: list[Outcome]) -> tuple[list[str], dict[tuple[str, str], dict[str, Outcome]]]:
    """The targets, and for each model and precision the outcome that decides each: a failure, or else the last step."""
    targets = list(dict.fromkeys(outcome.target for outcome in outcomes if outcome.target))
    table: dict[tuple[str, str], dict[str, Outcome]] = {}
    for outcome in outcomes:
        row = table.setdefault((outcome.model, outcome.precision), {})
        earlier = row.get(outcome.target or "") or row.get("")
        row[outcome.target or ""] = earlier if earlier and (earlier.status == "failed" or earlier.lost) else outcome
    return targets or [""], table


def quality(outcome: Outcome) -> dict[str, float | None]:
    return {name: value for name, value in (outcome.metrics or {}).items() if name not in RESERVED}


def evidence(outcome: Outcome) -> str | None:
    """As people see it. Programs read `evidence`, where an emulation is a proxy."""
    return "emulated" if outcome.ran_on == "emulator" else outcome.evidence


def verdict(outcome: Outcome) -> str:
    if outcome.status == "failed":
        return "FAILED" if STAGES[outcome.step].judges else f"FAILED to {outcome.step}"
    if outcome.status == "skipped":
        return "lost" if outcome.lost else "skipped"
    return f"pass ({evidence(outcome)})" if STAGES[outcome.step].judges else outcome.status


def _describe(outcome: Outcome | None) -> str:
    if outcome is None:
        return "-"
    metrics = quality(outcome) or {k: v for k, v in (outcome.metrics or {}).items() if k == "max_abs_error"}
    return " ".join([verdict(outcome), *(f"{name} {number(value)}" for name, value in list(metrics.items())[:1])])


def rows(outcomes: list[Outcome]) -> list[list[str]]:
    targets, table = cells(outcomes)
    body = [[*key, *(_describe(row.get(target)) for target in targets)] for key, row in table.items()]
    return [["model", "precision", *(target or "IR" for target in targets)], *body]

"""The ranking of each model's candidates, as the terminal, the Markdown summary and the HTML page share it."""

from irforge.base import words
from irforge.run.outcome import Outcome
from irforge.run.results.choosing import Choice, choices
from irforge.run.results.entries import Entry, entries_of

HEAD = ["rank", "candidate", "metric", "size", "latency"]


def of(outcomes: list[Outcome]) -> list[Choice]:
    """Return the choices among candidates, which only a run that validates makes."""
    judged = {outcome.model for outcome in outcomes if outcome.objective and outcome.evidence}
    return choices(entries_of(outcome for outcome in outcomes if outcome.model in judged)) if judged else []


def title(choice: Choice) -> str:
    result = f"{choice.winner.variant} wins, by {choice.by}" if choice.winner else "no candidate passes"
    return f"{choice.model} on {choice.target}, the {choice.objective}: {result}"


def rows(choice: Choice) -> list[list[str]]:
    def metrics(entry: Entry) -> str:
        shown = entry.quality or {name: value for name, value in entry.metrics.items() if name == "max_abs_error"}
        return ", ".join(f"{name} {entry.shown(name)}" for name in shown)

    return [
        [choice.place(entry), entry.variant, metrics(entry), words.size(entry.size), entry.speed]
        for entry in choice.ranked
    ]

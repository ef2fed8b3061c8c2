"""Prints the rates, and each case that counts against them."""

from collections import Counter
from collections.abc import Iterable

from benchmarks.verdicts.builds import TARGETS
from benchmarks.verdicts.faults import KINDS
from benchmarks.verdicts.models import HARMED_BY_FP16, LEFT_OUT
from benchmarks.verdicts.slips import SLIPS
from benchmarks.verdicts.trial import PLACES, Fault, Sound

GOAL = 0.98


def _table(head: str, rows: Iterable[Iterable[object]]) -> None:
    print(f"\n| {head} |\n|{'---|' * (head.count('|') + 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def _section(title: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{title} ({len(lines)}):", *lines, sep="\n  ")


def _count(cases: Iterable[Sound | Fault]) -> Counter[str]:
    return Counter(case.verdict.outcome for case in cases)


def _caught(faults: list[Fault]) -> str:
    caught = _count(faults)["fail"]
    return f"{caught} ({caught / len(faults):.1%})" if faults else "0"


def _rates(label: str, faults: list[Fault]) -> tuple[object, ...]:
    harmful = [fault for fault in faults if fault.change]
    counts = _count(harmful)
    return label, len(faults), len(harmful), _caught(harmful), counts["pass"], counts["no verdict"], _caught(faults)


def _line(case: Sound | Fault) -> str:
    line = f"{case.project.name}: {case.model} on {case.target}"
    if isinstance(case, Fault):
        line += f", {case.site}: {case.change or 'no prediction changes'}; {case.error}"
    return line + (f"\n      {' '.join(case.verdict.reason.split())[:400]}" if case.verdict.reason else "")


def _having(outcome: str, cases: Iterable[Sound | Fault]) -> list[str]:
    return [_line(case) for case in cases if case.verdict.outcome == outcome]


def _setting(run: Sound) -> str:
    inputs = "Seeded inputs" if "-seeded" in run.model else "Data"
    precision = {"fp32": "FP32", "nncf": "INT8"}.get(run.model.rpartition("-")[2], "FP16")
    return f"{inputs}, {precision}, {run.target}"


def _fails_rightly(run: Sound) -> bool:
    """With no metric, INT8 may move an output only a little, and many of these models are harmed more."""
    if run.model.endswith("-nncf"):
        return run.verdict.outcome == "fail" and "allowed in INT8" in run.verdict.reason
    cured = "rounding" in run.verdict.reason and 'precisions = ["FP32"]' in run.verdict.reason
    return run.model.removesuffix("-seeded") in HARMED_BY_FP16 and run.verdict.outcome == "fail" and cured


def show(sound: list[Sound], faults: list[Fault], *, every_case: bool) -> bool:
    """True if the goal is met."""
    harmful = [fault for fault in faults if fault.change]
    passing = {(run.model, run.target) for run in sound if run.verdict.outcome == "pass"}
    _section("Left out", [f"{name}: {reason}" for name, reason in LEFT_OUT.items()])
    if every_case:
        _section("Every case", [f"{case.verdict.outcome}: {_line(case)}" for case in (*sound, *faults)])
    _section("Sound, and fails", _having("fail", sound))
    _section("Sound, with no verdict", _having("no verdict", sound))
    _section("Changes a prediction, and passes", _having("pass", harmful))
    _section("Changes a prediction, with no verdict", _having("no verdict", harmful))

    groups = {
        **{kind: [fault for fault in faults if fault.kind == kind] for kind in (*KINDS, *SLIPS)},
        **{
            f"Planted in: {place}": [fault for fault in faults if fault.place == place]
            for place in (*PLACES, "manifest")
        },
        **{target: [fault for fault in faults if fault.target == target] for target in TARGETS},
        "Where the sound model passes": [fault for fault in faults if (fault.model, fault.target) in passing],
        "All": faults,
    }
    head = (
        "Faults, once for each target | Planted | Change a prediction | Caught | Missed | No verdict | Caught, of all"
    )
    _table(head, (_rates(*group) for group in groups.items()))
    counts = {name: _count(run for run in sound if _setting(run) == name) for name in sorted(set(map(_setting, sound)))}
    counts["All"] = _count(sound)
    rows = ((name, n.total(), n["pass"], n["fail"], n["no verdict"]) for name, n in counts.items())
    _table("Sound models | Runs | Pass | Fail | No verdict", rows)

    rightly = sum(map(_fails_rightly, sound))
    met = _count(harmful)["fail"] >= GOAL * len(harmful) and counts["All"]["fail"] == rightly
    print(
        f"\nOf {len(harmful)} faults that change a prediction, {_caught(harmful)} are caught. Of {len(sound)} sound "
        f"runs, {counts['All']['fail']} fail, {rightly} of them where FP16 or INT8 does harm. "
        f"The goal is {GOAL:.0%} and no other{'' if met else ': MISSED'}."
    )
    return met

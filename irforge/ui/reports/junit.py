"""junit.xml: a suite for each stage, a case for each task."""

import re
from xml.etree import ElementTree

from irforge.run.outcome import Outcome
from irforge.stages.table import STAGES

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _counts(outcomes: list[Outcome]) -> dict[str, str]:
    return {
        "tests": str(len(outcomes)),
        "failures": str(sum(outcome.status == "failed" for outcome in outcomes)),
        "errors": "0",
        "skipped": str(sum(outcome.status == "skipped" for outcome in outcomes)),
        "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}",
    }


def _case(suite: ElementTree.Element, outcome: Outcome) -> None:
    name = ":".join(filter(None, [outcome.model, outcome.precision, outcome.target]))
    case = ElementTree.SubElement(suite, "testcase", classname=outcome.step, name=name, time=f"{outcome.seconds:.3f}")
    if outcome.evidence:
        properties = ElementTree.SubElement(case, "properties")
        ran_on = {"ran_on": outcome.ran_on} if outcome.ran_on else {}
        for key, value in {"evidence": outcome.evidence, **ran_on, **(outcome.metrics or {})}.items():
            ElementTree.SubElement(properties, "property", name=key, value=str(value))
    if not outcome.passed:
        tag = "failure" if outcome.status == "failed" else "skipped"
        element = ElementTree.SubElement(case, tag, message=outcome.reason.partition("\n")[0])
        element.text = outcome.reason + (f"\nlog: {outcome.log}" if outcome.log else "")
    if outcome.notes:
        ElementTree.SubElement(case, "system-out").text = "\n".join(outcome.notes)


def render(outcomes: list[Outcome]) -> str:
    root = ElementTree.Element("testsuites", _counts(outcomes), name="irforge")
    for stage_name in STAGES:
        if group := [outcome for outcome in outcomes if outcome.step == stage_name]:
            suite = ElementTree.SubElement(root, "testsuite", _counts(group), name=stage_name)
            for outcome in group:
                _case(suite, outcome)
    ElementTree.indent(root)
    text = _NOT_XML.sub("?", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'

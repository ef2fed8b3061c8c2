"""Writes last-run.json, and the reports that are rendered from it."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from irforge.base.files import write_atomically
from irforge.engine.code import installation_stamp
from irforge.engine.hashes import signature
from irforge.engine.privacy import in_ci
from irforge.run.build import Build
from irforge.run.outcome import Outcome
from irforge.ui.reports import ranking

SCHEMA = 1
_RECORD = "last-run.json"
_RENDERED = ("junit.xml", "summary.md", "index.html")


def write(build: Build, outcomes: list[Outcome]) -> None:
    folder, memo = build.places.reports, build.places.state / "reports"
    choices = {"choices": [choice.plain() for choice in ranked]} if (ranked := ranking.of(outcomes)) else {}
    record = msgspec.json.encode({"schema": SCHEMA, "tasks": outcomes, **choices})
    content = hashlib.sha256(record).hexdigest() + installation_stamp() + str(in_ci())

    def state(*names: str) -> bytes:
        return " ".join([content, *(signature(folder / name) for name in names)]).encode()

    # Writing them again would take most of the time of a run with nothing to do.
    known = memo.read_bytes().splitlines() if memo.exists() else []
    if state(_RECORD) not in known:
        write_atomically(folder / _RECORD, msgspec.json.format(record) + b"\n")
    if state(*_RENDERED) not in known:
        from irforge.ui.reports import html, junit, markdown

        texts = (junit.render(outcomes), markdown.render(outcomes), html.render(build, outcomes))
        for name, text in zip(_RENDERED, texts, strict=True):
            write_atomically(folder / name, text.encode(errors="replace"))
    if (now := [state(_RECORD), state(*_RENDERED)]) != known:
        write_atomically(memo, b"\n".join(now))
    add_to_the_job(folder / "summary.md")


def add_to_the_job(markdown: Path) -> None:
    """Append to the summary of a GitHub Actions job, if this is one."""
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with contextlib.suppress(OSError), open(summary, "ab") as file:
            file.write(markdown.read_bytes())

"""Writes last-run.json, and the reports that are rendered from it."""

import contextlib
import hashlib
import os
from pathlib import Path

import msgspec

from irforge.base.files import write_atomically
from irforge.engine.code import installation_stamp
from irforge.engine.hashes import signature
from irforge.run.build import Build
from irforge.run.outcome import Outcome
from irforge.ui.reports import ranking

SCHEMA = 1
_RENDERED = ("junit.xml", "summary.md", "index.html")


def write(build: Build, outcomes: list[Outcome]) -> None:
    folder, memo = build.places.reports, build.places.state / "reports"
    choices = {"choices": [choice.plain() for choice in found]} if (found := ranking.of(outcomes)) else {}
    record = msgspec.json.format(msgspec.json.encode({"schema": SCHEMA, "tasks": outcomes, **choices})) + b"\n"
    write_atomically(folder / "last-run.json", record)

    def state() -> bytes:
        files = "".join(signature(folder / name) for name in _RENDERED)
        return hashlib.sha256(record + (files + installation_stamp()).encode()).hexdigest().encode()

    # Rendering would take most of the time of a run with nothing to do.
    if not memo.exists() or memo.read_bytes() != state():
        from irforge.ui.reports import html, junit, markdown

        texts = (junit.render(outcomes), markdown.render(outcomes), html.render(build, outcomes))
        for name, text in zip(_RENDERED, texts, strict=True):
            write_atomically(folder / name, text.encode(errors="replace"))
        write_atomically(memo, state())
    add_to_the_job(folder / "summary.md")


def add_to_the_job(markdown: Path) -> None:
    """Appends to the summary of a GitHub Actions job, if this is one."""
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with contextlib.suppress(OSError), open(summary, "ab") as file:
            file.write(markdown.read_bytes())

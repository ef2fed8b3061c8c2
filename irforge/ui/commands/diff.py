"""Compares the working tree's models with those of a git revision, a release bundle or a saved last-run.json.

It builds what no store holds, and leaves your files and git's index as they are. It takes model=, target= and the
other variables. The exit status is 1 on a regression, which [baseline] in the manifest defines.
"""

import os
import re
import sys

from irforge.base import words
from irforge.base.arguments import Parser
from irforge.base.files import write_atomically
from irforge.run.build import Build
from irforge.run.review.comparing import Comparer
from irforge.spec.manifest.schema import ACCEPTED
from irforge.spec.settings import Settings
from irforge.ui.reports import review_forms
from irforge.ui.reports.files import add_to_the_job


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("diff", __doc__)
    parser.add_argument(
        "baseline", metavar="REV", nargs="?", default="HEAD", help="default: HEAD; main... is where HEAD left main"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true")
    form.add_argument("--markdown", action="store_true", help="for a pull request's comment")
    parser.add_argument("--accept", action="append", default=[], metavar="MODEL:WHAT", help="as in baseline.accept")
    options = parser.parse_args(arguments)
    if wrong := [item for item in options.accept if not re.fullmatch(ACCEPTED, item)]:
        parser.error(f"--accept {wrong[0]}: give a model and what to accept, such as digits:interface")
    build = Build(settings)
    build.tell = lambda message: parser.warn(words.one_line(message))
    forms = {".json": review_forms.json, ".md": review_forms.markdown, ".html": review_forms.html}
    stem = build.places.reports / "diff"
    for suffix in forms:  # After an error, a pipeline must not post the last run's verdict.
        stem.with_suffix(suffix).unlink(missing_ok=True)
    comparison = Comparer(build, options.accept).compare(options.baseline)
    texts = {suffix: render(comparison).encode(errors="replace") for suffix, render in forms.items()}
    for suffix, text in texts.items():
        write_atomically(stem.with_suffix(suffix), text)
    add_to_the_job(stem.with_suffix(".md"))
    if options.json or options.markdown:
        sys.stdout.buffer.write(texts[".json" if options.json else ".md"])
    else:
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        print(f"{review_forms.text(comparison)}Report: {os.path.relpath(stem)}.html")
    return int(bool(comparison.regressed))

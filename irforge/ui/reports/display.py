"""All that a run shows: the console while it goes, and the reports at its end."""

import os
import time
from typing import TextIO

from irforge.run.build import Build
from irforge.run.outcome import Outcome
from irforge.ui.reports import files
from irforge.ui.reports.console import Console


class Display(Console):
    def __init__(self, build: Build, stream: TextIO | None) -> None:
        super().__init__(stream, build.tasks)
        self._build, self._started = build, time.monotonic()

    def write(self, outcomes: list[Outcome]) -> None:
        files.write(self._build, outcomes)

    def summarise(self, outcomes: list[Outcome]) -> None:
        report = os.path.relpath(self._build.places.reports / "index.html")
        self.summary(outcomes, time.monotonic() - self._started, report)

"""A running `irforge watch`."""

import contextlib
import json
import subprocess
import threading


class Watch:
    def __init__(self, project, process):
        self.project, self.process = project, process

    def until(self, words):
        lines = []
        while words not in (line := self.process.stdout.readline()):
            assert line, "".join(lines)
            lines.append(line)
        return "".join(lines)

    def round(self):
        """All that it prints before it waits again."""
        text = self.until("Watching")
        assert "Traceback" not in text and "bug in irforge" not in text, text
        return text

    def tasks(self):
        return json.loads((self.project / "cache/reports/last-run.json").read_text())["tasks"]


@contextlib.contextmanager
def watching(project, *arguments, **options):
    with project.start("watch", *arguments, stderr=subprocess.STDOUT, **options) as process:
        deadline = threading.Timer(180, process.kill)
        deadline.start()
        try:
            yield Watch(project, process)
        finally:
            deadline.cancel()
            process.terminate()

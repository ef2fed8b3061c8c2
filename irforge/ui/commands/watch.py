"""Builds, and builds again whenever the manifest or a file that was read changes. The workers stay warm.

It takes the usual variables, as in: irforge watch compile target=MYRIAD model=face. Ctrl-C ends it.
"""

import os
import signal
import sys
import threading
import time

from irforge.base import entry_points, words
from irforge.base.arguments import Parser, printable
from irforge.base.errors import ConfigError, IrforgeError
from irforge.engine.code import installation_stamp
from irforge.engine.workers import Pool
from irforge.run.doit.loader import run_stages
from irforge.run.outcome import Outcome
from irforge.run.watching.rounds import Round, warm_up
from irforge.run.watching.sights import Sights
from irforge.spec.settings import Settings
from irforge.stages.table import STAGES
from irforge.ui.reports.display import Display


class _Changes(Display):
    def finished(self, name: str, outcome: Outcome) -> None:
        if outcome.status == "up-to-date" and name not in self._rows:
            self._done += 1
        else:
            super().finished(name, outcome)


def _build(stage_names: list[str], settings: Settings, pool: Pool, earlier: Sights | None) -> tuple[Sights, set[str]]:
    """Build once, and return what was read and the names of the tasks that passed."""
    sights = Sights(earlier)
    try:
        build = Round(settings, pool, sights)
        run_stages(build, stage_names, _Changes(build, sys.stdout))
    except (IrforgeError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr, flush=True)
        sights.add("file", os.path.abspath(settings.manifest.with_suffix(".lock")))
        return sights, set()
    build.show()
    return sights, {name for name, outcome in build.outcomes.items() if outcome.passed}


def _plug_in_changed(since_ns: int) -> bool:
    """Tell whether a plug-in's source has changed, as this process would go on with the modules that it imported."""
    points = entry_points.named("targets").values()
    try:
        return any(
            os.stat(path).st_ctime_ns > since_ns for point in points for path in entry_points.loaded_files(point.module)
        )
    except OSError:
        return True


def _start_again(pool: Pool, changed: str) -> None:
    """Start this program again, as keys made from the old code must not be given to the results of the new."""
    print(f"{changed} has changed, so it starts again.", flush=True)
    pool.close()
    os.execv(sys.executable, sys.orig_argv)


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("watch", __doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"{', '.join(STAGES)} (default: all)")
    stage_names = parser.parse_args(arguments).steps or list(STAGES)
    for stage_name in set(stage_names) - STAGES.keys():
        parser.error(f'"{stage_name}" is no step. Choose from: {", ".join(STAGES)}.')
    if not settings.manifest.exists():
        raise ConfigError(f"{settings.manifest} does not exist. Run `irforge init`, or give manifest=PATH.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    pool, code, started, building = Pool(), installation_stamp(), time.time_ns(), True
    try:
        sights, passed = _build(stage_names, settings, pool, None)
        settings = settings._replace(force=False)
        threading.Thread(target=warm_up, args=(settings, pool, passed), daemon=True).start()
        while True:
            building = False
            print(f"Watching {len(sights)} file{'s and folders' * (len(sights) > 1)}. Ctrl-C ends it.", flush=True)
            names = [printable(os.path.relpath(path)) for path in sights.wait()]
            print(f"\nChanged: {words.some(names, 3)}", flush=True)
            if installation_stamp.__wrapped__() != code:
                _start_again(pool, "irforge itself")
            if _plug_in_changed(started):
                _start_again(pool, "A plug-in")
            building = True
            sights, _ = _build(stage_names, settings, pool, sights)
    except KeyboardInterrupt:
        return 130 if building else 0
    finally:
        pool.close()

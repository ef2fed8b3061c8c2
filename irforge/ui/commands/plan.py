"""Says what a build would do, and why. It runs no tool and installs no toolchain."""

import json
from concurrent.futures import ThreadPoolExecutor

from irforge.base.arguments import Parser
from irforge.run import cache_keys, planning
from irforge.run.build import Build
from irforge.spec.settings import Settings
from irforge.stages.table import STAGES, up_to


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("plan", __doc__)
    parser.add_argument("step", nargs="?", choices=STAGES, help="plan up to this step")
    parser.add_argument("--json", action="store_true")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="fail if models.lock is out of date")
    mode.add_argument("--cache-key", action="store_true", help="print a key for a CI cache of the store")
    mode.add_argument("--toolchains-key", action="store_true", help="print a key for a CI cache of the toolchains")
    options = parser.parse_args(arguments)
    if options.toolchains_key:
        print(cache_keys.toolchains_key())
        return 0
    build = Build(settings, dry=True)
    build.tell = parser.warn
    try:
        if options.cache_key:
            print(cache_keys.cache_key(build))
            return 0
        planner = planning.Planner(build)
        stage_names = up_to(options.step) if options.step else STAGES
        tasks = [task for task in build.tasks if task.stage_name in stage_names]
        with ThreadPoolExecutor(build.threads) as pool:
            if options.check:
                problems = dict(zip((task.name for task in tasks), pool.map(planner.lock_problem, tasks), strict=True))
                return _report_lock(build, problems | planning.leftover_records(build), options.json)
            entries = list(pool.map(planner.entry, tasks))
    finally:
        build.close()
    if options.json:
        print(json.dumps({"schema": 1, "tasks": [entry._asdict() for entry in entries]}, indent=1))
        return 0
    width = max((len(task.name) for task in tasks), default=0)
    for task, entry in zip(tasks, entries, strict=True):
        print(f"{entry.action:>10}  {task.name:<{width}}  {entry.reason.splitlines()[0]}")
    return 0


def _report_lock(build: Build, problems: dict[str, str | None], as_json: bool) -> int:
    stale, name = {task_name: problem for task_name, problem in problems.items() if problem}, build.lock.path.name
    if as_json:
        print(json.dumps({"schema": 1, "out_of_date": stale}, indent=1))
    elif stale:
        print(
            f"{name} is out of date:", *(f"  {task_name}: {problem}" for task_name, problem in stale.items()), sep="\n"
        )
        print(f"Run `irforge`, mend whatever fails, and commit {name}.")
    else:
        print(f"{name} is up to date.")
    return int(bool(stale))

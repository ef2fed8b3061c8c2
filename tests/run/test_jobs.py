"""`jobs` bounds the work that runs at once, and not the tasks that wait."""

import re
import threading

import pytest

import irforge
from irforge.engine.slots import Slots, queued
from irforge.run.doit.graph import Node
from tests.engine.test_failures import with_extension

COUNTING = """
import time
start = time.monotonic()
time.sleep(0.3)
print("ran from", start, "to", time.monotonic(), flush=True)
"""


def seen(project):
    """How many were running as each began. A worker can write nothing but its log."""
    logs = "".join(log.read_text() for log in project.root.rglob("*.log"))
    spans = [(float(start), float(end)) for start, end in re.findall(r"ran from (\S+) to (\S+)", logs)]
    return [sum(start <= moment < end for start, end in spans) for moment, _ in spans]


def test_tasks_run_ahead_and_actions_do_not(project, monkeypatch):
    project.with_examples().manifest("".join(with_extension(project, f"m{n}", f"{COUNTING}# {n}") for n in range(5)))
    together, run = threading.Barrier(5), Node.run

    def meet(self, task):
        together.wait(60)
        return run(self, task)

    monkeypatch.setattr(Node, "run", meet)
    result = irforge.build(project / "models.toml", step="convert", jobs=2)
    assert {task.status for task in result.tasks} == {"built"}
    assert len(seen(project)) >= 5 and max(seen(project)) <= 2


def test_a_users_own_tasks_keep_to_jobs(project):
    project.manifest("").write("count.py", COUNTING)
    project.write("dodo.py", """
        import sys
        from irforge.tasks import *

        def task_train():
            for n in range(5):
                yield {"name": str(n), "actions": [f"{sys.executable} count.py > {n}.log"]}
    """)  # fmt: skip
    assert project.start("train", "jobs=2", program="doit").wait() == 0
    assert len(seen(project)) == 5 and max(seen(project)) <= 2


@pytest.mark.tier("quick")
def test_a_wait_for_a_core_is_counted_for_the_thread_that_waited():
    slots, waits, asking, before = Slots(1, 1000), [], threading.Event(), queued()

    def later():
        asking.set()
        with slots.take(1):
            waits.append(queued())

    with slots.take(1):
        (thread := threading.Thread(target=later)).start()
        asking.wait()
        thread.join(0.3)
    thread.join()
    assert waits[0] > queued() - before >= 0

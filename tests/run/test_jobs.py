"""`jobs` bounds the work that runs at once, and not the tasks that wait."""

import threading

from irforge.engine.slots import Slots, queued
from tests.rules.test_failures import with_extension

COUNTING = """
import os, time
mine = os.path.join({folder!r}, os.urandom(4).hex())
os.mkdir(mine)
time.sleep(0.3)
with open({folder!r} + ".seen", "a") as file:
    print(len(os.listdir({folder!r})), file=file)
os.rmdir(mine)
"""


def counting(project):
    (project / "running").mkdir()
    return COUNTING.format(folder=str(project / "running"))


def seen(project):
    return [int(count) for count in (project / "running.seen").read_text().split()]


def test_tasks_run_ahead_and_actions_do_not(project):
    code = counting(project)
    project.with_examples().manifest("".join(with_extension(project, f"m{n}", f"{code}# {n}") for n in range(5)))
    project.write("dodo.py", """
        import threading
        from irforge.run.doit.graph import Node
        from irforge.tasks import *

        together, run = threading.Barrier(5), Node.run

        def meet(self, task):
            together.wait(60)
            return run(self, task)

        Node.run = meet
    """)  # fmt: skip
    assert project.run("convert", "jobs=2", program="doit").statuses == {"built"}
    assert len(seen(project)) >= 5 and max(seen(project)) <= 2


def test_a_users_own_tasks_keep_to_jobs(project):
    project.manifest("").write("count.py", counting(project))
    project.write("dodo.py", """
        import sys
        from irforge.tasks import *

        def task_train():
            for n in range(5):
                yield {"name": str(n), "actions": [[sys.executable, "count.py"]]}
    """)  # fmt: skip
    assert project.start("train", "jobs=2", program="doit").wait() == 0
    assert len(seen(project)) == 5 and max(seen(project)) <= 2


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

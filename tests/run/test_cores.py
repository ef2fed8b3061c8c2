"""A run starts on one core, which nothing that it starts or records may show."""

import json
import os
import shutil

import onnx
import pytest

from tests import networks

GIVEN = len(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(GIVEN < 2, reason="needs two cores")

DODO = """
    import atexit, json, os, pathlib, subprocess
    from irforge.engine.engine import Engine
    from irforge.tasks import *

    seen, copy = {"outputs": []}, Engine.copy

    def copying(self, file, destination, **options):
        if os.environ.get("START"):
            seen.setdefault("child", int(subprocess.check_output(["env", "-i", "nproc"])))
        copy(self, file, destination, **options)
        seen["outputs"].append(len(os.sched_getaffinity(0)))

    Engine.copy = copying
    atexit.register(lambda: pathlib.Path("seen").write_text(json.dumps(seen | {"end": len(os.sched_getaffinity(0))})))
"""


def seen(project, *arguments, **variables):
    run = project.run("compile", *arguments, program="doit", env=variables)
    return run.statuses, json.loads((project / "seen").read_text())


def forget(project):
    for name in ("ir", "blobs", "state"):
        shutil.rmtree(project / "cache" / name)


def test_only_a_restore_of_small_files_keeps_to_one_core(project):
    networks.convnet(model := project / "m.onnx")
    project.manifest('[models.m]\nonnx_model = "m.onnx"\ntargets = ["CPU"]').write("dodo.py", DODO)
    statuses, cores = seen(project)
    assert (statuses, set(cores["outputs"])) == ({"built"}, {GIVEN})
    assert project.sidecar("m", "CPU")["host"]["CPU"]["cores"] == GIVEN

    # The CPU's blob is keyed on the number of cores, so this would build it again if that were the one in use.
    forget(project)
    statuses, cores = seen(project)
    assert (statuses, set(cores["outputs"]), cores["end"]) == ({"restored"}, {1}, GIVEN)

    forget(project)
    assert seen(project, START="1")[1]["child"] == GIVEN

    forget(project)
    project.append("dodo.py", 'def task_own():\n    return {"actions": ["env -i nproc > own"]}')
    assert set(seen(project, "own")[1]["outputs"]) == {GIVEN} == {int((project / "own").read_text())}

    large = onnx.load(model)
    large.doc_string = "x" * (2 << 20)
    onnx.save(large, model)
    seen(project)
    forget(project)
    statuses, cores = seen(project)
    assert (statuses, set(cores["outputs"])) == ({"restored"}, {GIVEN})


@pytest.mark.parametrize("task", ["late", "with_setup", "with_calc_dep"])
def test_a_task_of_the_users_has_every_core_however_it_is_reached(project, task):
    networks.convnet(project / "m.onnx")
    project.manifest('[models.m]\nonnx_model = "m.onnx"').write("dodo.py", """
        import os, pathlib
        from doit import create_after
        from irforge.tasks import *

        def count():
            pathlib.Path("cores").write_text(str(len(os.sched_getaffinity(0))))

        def task_count():
            return {"actions": [count]}

        @create_after(executed="compile")
        def task_late():
            return {"actions": [count]}

        def task_with_setup():
            return {"actions": None, "task_dep": ["compile"], "setup": ["count"]}

        def task_with_calc_dep():
            return {"actions": None, "task_dep": ["compile"], "calc_dep": ["count"]}
    """)  # fmt: skip
    project.run("compile", program="doit")
    forget(project)
    assert project.run(task, program="doit").statuses == {"restored"}
    assert int((project / "cores").read_text()) == GIVEN

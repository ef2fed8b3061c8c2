"""Asking a Dask cluster about its devices while workers are being lost."""

import contextlib
import os
import signal

import pytest

from irforge.base.errors import ConfigError
from irforge.engine.cluster import Cluster
from irforge.rules import targets
from irforge.run.build import MACHINE
from tests import networks, servers
from tests.project import wait_until

pytestmark = pytest.mark.tier("rest")


def test_the_next_worker_is_asked_when_one_dies(tmp_path):
    def die_when_asked():
        targets.host = lambda kind: os._exit(1)

    with (
        servers.dask(tmp_path, ["one", "two"], "--resources", "CPU=1 MYRIAD=1") as (client, _),
        contextlib.closing(Cluster(client.scheduler.address, {}, 60, MACHINE)) as cluster,
    ):
        first, last = sorted(client.nthreads())
        client.run(die_when_asked, workers=[first])
        assert cluster.facts("CPU") == targets.host("CPU")
        wait_until(lambda: list(client.nthreads()) == [last], 60)
        client.run(die_when_asked, workers=[last])
        with pytest.raises(ConfigError, match=f"No worker that declares MYRIAD answered: {last}"):
            cluster.facts("MYRIAD")


def test_the_next_worker_is_asked_when_one_is_silent(tmp_path):
    with (
        servers.dask(tmp_path, ["one", "two"], "--resources", "CPU=1") as (client, _),
        contextlib.closing(Cluster(client.scheduler.address, {}, 3, MACHINE)) as cluster,
    ):
        client.run(targets.host, "CPU")  # The scheduler keeps these connections, so its time to connect plays no part.
        _, first = min(client.run(os.getpid).items())
        os.kill(first, signal.SIGSTOP)
        assert cluster.facts("CPU") == targets.host("CPU")


def test_a_build_asks_a_broken_worker_once_and_fails_each_task_that_needs_it(project, tmp_path):
    asked = tmp_path / "asked"

    def break_down():
        def facts(kind):
            with open(asked, "a") as record:
                print(kind, file=record)
            raise ConnectionResetError

        targets.host = facts

    networks.convnet(project / "m.onnx")
    project.manifest('[models.a]\nonnx_model = "m.onnx"\n[models.b]\nonnx_model = "m.onnx"')
    with servers.dask(tmp_path, ["one"], "--resources", "CPU=1") as (client, _):
        command = ("compile", f"scheduler={client.scheduler.address}", f"remote={tmp_path}/shared")
        wait_until(lambda: project.run(*command).statuses == {"up-to-date"}, 120)
        client.run(break_down)
        run = project.run(*command, expect=1)
    assert run.having("failed") == {"compile:a:CPU", "compile:b:CPU"}
    assert "No worker that declares CPU answered" in run.text
    assert asked.read_text() == "CPU\n"

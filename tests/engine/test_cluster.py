"""Asking a Dask cluster about its devices while workers are being lost."""

import contextlib
import os

import pytest

from irforge.base.errors import ConfigError
from irforge.engine import hosts
from irforge.engine.cluster import Cluster
from tests import servers
from tests.project import wait_until


def test_the_next_worker_is_asked_when_one_dies(tmp_path):
    def die_when_asked():
        hosts.facts = lambda kind: os._exit(1)

    with (
        servers.dask(tmp_path, ["one", "two"], "--resources", "CPU=1 MYRIAD=1") as (client, _),
        contextlib.closing(Cluster(client.scheduler.address, {}, 60)) as cluster,
    ):
        first, last = sorted(client.nthreads())
        client.run(die_when_asked, workers=[first])
        assert cluster.facts("CPU") == hosts.facts("CPU")
        wait_until(lambda: list(client.nthreads()) == [last], 60)
        client.run(die_when_asked, workers=[last])
        with pytest.raises(ConfigError, match=f"No worker that declares MYRIAD answered: {last}"):
            cluster.facts("MYRIAD")

"""A container's limits, as the kernel's files give them."""

import pytest

from irforge.engine.capacity import usable_cores, usable_memory

pytestmark = pytest.mark.tier("quick")

GB = 1 << 30
MACHINES = {
    "bare": ({"proc/self/cgroup": "0::/\n"}, 60 * GB),
    "docker": ({"proc/self/cgroup": "0::/\n", "memory.max": 4 * GB, "memory.stat": f"anon {GB}\nfile {2 * GB}\n"}, 3 * GB),
    "a slice above": ({"proc/self/cgroup": "0::/ci/job\n", "ci/job/memory.max": "max\n", "ci/memory.max": 2 * GB}, 2 * GB),
    "version 1": (
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/a1\n4:memory:/docker/a1\n0::/\n",
            "memory/memory.limit_in_bytes": 4 * GB,
            "memory/memory.stat": f"rss 5\ntotal_rss_huge 7\ntotal_rss {GB}\n",
        },
        3 * GB,
    ),
}  # fmt: skip


def machine(project, files):
    project.write("proc/meminfo", f"MemTotal: {64 << 20} kB\nMemAvailable:   {60 << 20} kB\n")
    for name, content in files.items():
        project.write(name if name.startswith("proc") else f"sys/fs/cgroup/{name}", str(content))
    return project.root


@pytest.mark.parametrize("name", MACHINES)
def test_memory_is_the_least_that_any_group_has_left(project, name):
    files, free = MACHINES[name]
    assert usable_memory(machine(project, files)) == free


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/\n", "cpu.max": "250000 100000\n"}, 3),
        ({"proc/self/cgroup": "0::/\n", "cpu.max": "max 100000\n"}, 64),
        ({"proc/self/cgroup": "5:cpu,cpuacct:/a\n", "cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}, 1),
        ({"proc/self/cgroup": "5:cpu,cpuacct:/a\n", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
    ],
)
def test_cores_follow_the_quota(project, monkeypatch, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert usable_cores(machine(project, files)) == cores

"""The cores and the memory that this process may use, in a container too."""

import re
from collections.abc import Iterator
from pathlib import Path

from irforge.base import platform

_UNLIMITED = 1 << 60


def _number(path: Path, name: str = "") -> int | None:
    """Return the number in a file, or None for `max`, -1 or no such file."""
    match = re.search(rf"^{name}[: ]*(\d+)", platform.read(path), re.MULTILINE)
    return int(match[1]) if match else None


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Yield this process's control group and those above it, in version 1 or 2. A container's own is the top one."""
    for line in platform.read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.strip("/"))
            yield from (
                root / "sys/fs/cgroup" / (controllers and controller) / part for part in (group, *group.parents)
            )


def usable_cores(root: Path = Path("/")) -> int:
    usable = platform.cores()
    for group in _groups(root, "cpu"):
        quota = _number(group / "cpu.max") or _number(group / "cpu.cfs_quota_us")
        period = _number(group / "cpu.max", r"\w+ ") or _number(group / "cpu.cfs_period_us")
        usable = min(usable, -(-quota // period)) if quota and period else usable
    return usable


def usable_memory(root: Path = Path("/")) -> int:
    """Return the bytes that are free now. Cached files count as free."""
    free = [(_number(root / "proc/meminfo", "MemAvailable") or _UNLIMITED >> 10) << 10]
    for group in _groups(root, "memory"):
        if limit := _number(group / "memory.max") or _number(group / "memory.limit_in_bytes"):
            used = _number(group / "memory.stat", "anon ") or _number(group / "memory.stat", "total_rss ") or 0
            free.append(max(limit - used, 0))
    return min(free)

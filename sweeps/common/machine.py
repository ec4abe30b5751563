"""What this process may use of its machine. Under Slurm or in a container, that is a part of it."""

import os
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    import loky

    granted = os.environ.get("SLURM_CPUS_ON_NODE", "")  # not every Slurm binds a job to its CPUs
    return min(loky.cpu_count(), int(granted)) if granted.isdecimal() else loky.cpu_count()


def usable_memory() -> int:
    """In bytes."""
    import psutil

    limits, slurm = [psutil.virtual_memory().total], os.environ
    with suppress(KeyError, ValueError):
        megabytes = int(slurm.get("SLURM_MEM_PER_NODE") or int(slurm["SLURM_MEM_PER_CPU"]) * usable_cpus())
        limits += [megabytes * 2**20] * bool(megabytes)  # 0 asks for the whole node
    with suppress(OSError):
        limits += cgroup_limits(Path("/proc/self/cgroup").read_text(), _CGROUPS)
    return min(limits)


def cgroup_limits(memberships: str, root: Path) -> list[int]:
    """The memory limits of the process's control group and of those above it, in both versions of their layout."""
    files = []
    for _, controller, group in (line.split(":", 2) for line in memberships.splitlines()):
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            path = Path(group.lstrip("/"))
            files += [root / controller / each / name for each in (path, *path.parents)]
    return [int(text) for file in files if file.is_file() and (text := file.read_text().strip()).isdecimal()]

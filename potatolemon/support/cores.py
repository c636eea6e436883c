"""How many threads we may use. Whoever limited the process, or its BLAS, meant to limit us too."""

import contextlib
import functools
import math
import os
from pathlib import Path
from typing import Any

# Where Linux keeps a container's quota and the period that it is for, in cgroups 2 and 1.
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


@functools.cache
def blas() -> Any:
    """The libraries that multiply matrices for NumPy, as far as threadpoolctl can control them."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def blas_threads() -> list[int]:
    return [library.num_threads for library in blas().lib_controllers]


@functools.cache
def _container_limits(cgroup: Path) -> list[int]:
    for names in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # no container, or a quota of "max"
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            return [math.ceil(quota / period)]
    return []


def _environment_limits() -> list[int]:
    """Read what a BLAS that cannot be asked, such as Apple's Accelerate, may have been told."""
    values = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return [int(first) for value in values if (first := value.split(",")[0].strip()).isdigit()]


def allowed() -> int:
    limits = [*(blas_threads() or _environment_limits()), *_container_limits(_CGROUP)]
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(limit for limit in [own or 1, *limits] if limit > 0)

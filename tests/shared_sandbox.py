"""Sandbox workers that outlive one test's project, since starting one takes as long as most tests do."""

from query_runtime.sandbox.pool import SandboxPool


class _LentPool(SandboxPool):
    def close(self):
        """The next project takes the workers over, as the next caller's extract does within a project."""


class SharedPools:
    """Stands in for the class SandboxPool, with one real pool for each set of limits."""

    def __init__(self):
        self._pools = {}

    def __call__(self, **limits):
        key = tuple(limits.items())
        if key not in self._pools:
            self._pools[key] = _LentPool(**limits)
        return self._pools[key]

    def close(self):
        for pool in self._pools.values():
            SandboxPool.close(pool)

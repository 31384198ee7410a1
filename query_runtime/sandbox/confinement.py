"""What a worker gives up, for good, before it reads any SQL."""

import os
import resource
import sys
import threading
import time

# The interpreter, its libraries and a result on its way out, beside what SQLite may allocate.
_INTERPRETER_BYTES = 512 << 20


def confine(memory_bytes: int) -> int:
    """Confine this process, and return the version of Landlock in force, or 0.

    Nothing can be imported afterwards. Standard input must be a pipe that only the parent holds open.
    """
    os.environ.clear()
    # SQLite's 'localtime' asks the C library, which would otherwise read the machine's zone.
    os.environ["TZ"] = "UTC0"
    time.tzset()
    silence = os.open(os.devnull, os.O_WRONLY)
    landlock_abi = _deny_files_and_network()
    # Landlock binds only the threads that start after it.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    for limit in (resource.RLIMIT_CORE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC):
        _lower(limit, 0)
    if sys.platform == "linux":
        _lower(resource.RLIMIT_AS, memory_bytes + _INTERPRETER_BYTES)
    # A failure to start was worth showing. From here on, a traceback could quote SQL or rows.
    os.dup2(silence, 2)
    os.close(silence)
    return landlock_abi


def available_landlock() -> int:
    """Return the version of Landlock that this system offers, or 0."""
    if sys.platform != "linux":
        return 0
    import py_landlock

    try:
        return int(py_landlock.get_abi_version())
    except (py_landlock.LandlockError, OSError):
        return 0


def _deny_files_and_network() -> int:
    if abi := available_landlock():
        import py_landlock

        # With no rule, all that this kernel's Landlock governs is denied.
        py_landlock.Landlock().apply()
    return abi


def _exit_with_parent() -> None:
    # Linux's parent-death signal would follow the thread that started the worker, not its process.
    os.read(0, 1)
    os._exit(0)


def _lower(limit: int, most: int) -> None:
    current = resource.getrlimit(limit)[0]
    if current != resource.RLIM_INFINITY:
        most = min(most, current)
    resource.setrlimit(limit, (most, most))

"""What the benchmarks share: the work folder, timing, and comparing results."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.generate import generate
from stillframe.starters import copy_example

PEERS = Path(__file__).parent / "peers"
STILLFRAME = Path(sys.executable).with_name("stillframe")
# A process inherits its parent's peak memory, so a small parent starts it.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=sys.stderr)
sys.exit(status != 0)
"""


class Run(NamedTuple):
    seconds: float
    peak_mib: int
    output: str
    cpu_seconds: float


@dataclass
class Bench:
    work: Path
    orders: int
    seed: int
    repeats: int
    opaque_ids: bool

    @cached_property
    def files(self) -> list[Path]:
        return self.events(self.orders)

    def events(self, orders: int) -> list[Path]:
        folder = self.work / f"events-{orders}-{self.seed}{'-opaque' if self.opaque_ids else ''}"
        if not folder.exists():
            generate(folder.with_suffix(".new"), orders, self.seed, self.opaque_ids)
            folder.with_suffix(".new").rename(folder)
        return sorted(folder.glob("*.csv"))

    @cached_property
    def peers(self) -> Path:
        """The `bin` folder of the peers' own virtualenv."""
        environment = self.work / "peers"
        if not environment.exists():
            run(sys.executable, "-m", "venv", environment)
        run(environment / "bin" / "pip", "install", "-r", PEERS / "requirements.txt")
        return environment / "bin"

    def folder(self, name: str, copy_of: Path | None = None) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        if copy_of:
            shutil.copytree(copy_of, self.work / name)
        return self.work / name

    def new_project(self, name: str) -> Path:
        copy_example("orders", folder := self.folder(name))
        return folder

    def record(
        self, work: str, ours: float, peer: float | None = None, unit: str = "s", note: str = ""
    ) -> None:
        """Print a figure and keep it for the chart. A ratio above 1 means that Stillframe is faster."""
        ratio = peer and (ours / peer if unit == "/s" else peer / ours)
        against = f", peer {peer:,.4g}{unit}, ratio {ratio:.2f}" if peer else ""
        print(f"{work}: {ours:,.4g}{unit}{against}  {note}".rstrip(), flush=True)
        path = self.work / "results.json"
        results = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(
            json.dumps(results | {work: {"ours": ours, "peer": peer, "unit": unit, "ratio": ratio}})
        )


def run(*command: object, cwd: Path | None = None) -> Run:
    """Time a whole process."""
    words = list(map(str, command))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words], cwd=cwd, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(words[:4])} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    elapsed, peak, cpu = done.stderr.split()[-3:]
    return Run(float(elapsed), int(peak) >> (20 if sys.platform == "darwin" else 10), done.stdout, float(cpu))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(repeats: int, *sides: Callable[[], float]) -> list[float]:
    """Run the sides in turn, so that a slow spell of the machine falls on all of them."""
    rounds = [[side() for side in sides] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def require_equal(what: str, results: Sequence[object]) -> None:
    if any(result != results[0] for result in results):
        raise SystemExit(f"{what}: the results differ, so the times mean nothing.")

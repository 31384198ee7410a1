"""Run the benchmarks from a checkout: python -m benchmarks WORK_FOLDER [PART...]"""

import argparse
import compileall
from pathlib import Path

from benchmarks import backfill, builds, extracts, others, queries, selective, series, sharding
from benchmarks.bench import Bench
from benchmarks.chart import draw

# In this order: later parts use the snapshots that earlier ones leave in the work folder.
PARTS = {
    "first": builds.first_build,
    "next": builds.next_day,
    "storage": builds.storage,
    "extracts": extracts.cold_extracts,
    "selective": selective.cold_requests,
    "queries": queries.requests,
    "series": series.cold_series,
    "others": others.everything_else,
    "backfill": backfill.backfill,
    "tenfold": builds.tenfold,
    "sharding": sharding.cost_of_sharding,
}
ONLY_BY_NAME = ("tenfold", "sharding")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("work", type=Path, help="a folder with 6 GiB free, or 25 for tenfold")
parser.add_argument(
    "parts",
    nargs="*",
    help=f"{', '.join(PARTS)}, each after those before it; by default all but {' and '.join(ONLY_BY_NAME)}",
)
parser.add_argument("--orders", type=int, default=2_000_000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--opaque-ids", action="store_true", help="UUIDs for events and orders")
arguments = parser.parse_args()
for package in ("stillframe", "query_runtime", "snapshot_builder"):
    compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
arguments.work.mkdir(parents=True, exist_ok=True)
bench = Bench(
    arguments.work.resolve(), arguments.orders, arguments.seed, arguments.repeats, arguments.opaque_ids
)
for part in arguments.parts or [name for name in PARTS if name not in ONLY_BY_NAME]:
    PARTS[part](bench)
print(f"Chart: {draw(bench.work)}")

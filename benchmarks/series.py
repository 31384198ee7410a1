"""A series over twelve month ends, against one of its requests. Both start without extracts."""

import shutil
from functools import partial

from benchmarks.bench import STILLFRAME, Bench, medians, require_equal, run, seconds
from benchmarks.extracts import two_customers
from stillframe.project import Project

SQL = """SELECT customer_id, sum(ordered_qty - shipped_qty) FROM orders JOIN order_lines USING (tenant_id, order_id)
WHERE status = 'open' GROUP BY 1 ORDER BY 1"""


def cold_series(bench: Bench) -> None:
    with Project(bench.new_project("series")) as project:
        ends = f"{bench.files[30].stem}..{bench.files[-1].stem}"
        project.ingest(*bench.files)
        days = project.contract().parse_cutoffs(ends, "month")
        for cutoff in days:
            project.build(cutoff)
        scope = {"tenant_id": ["T1"], "customer_id": two_customers(project)}
        ask = partial(project.query, SQL, user="auditor", narrow=scope)
        singles = [[each.cutoff, *row] for each in (ask(cutoff=day) for day in days) for row in each.rows]
        require_equal("Series", [singles, ask(cutoffs=days).rows])

        def cold(**options: object) -> float:
            shutil.rmtree(project.state / "extracts")
            return seconds(lambda: ask(**options))

        many, one = medians(5 * bench.repeats, partial(cold, cutoffs=days), partial(cold, cutoff=days[-1]))
        bench.record(
            f"A cold series of {len(days)} months",
            many / one,
            unit=" times one request",
            note=f"{many * 1e3:.0f} ms",
        )
    narrow = [f"--narrow={name}={value}" for name, values in scope.items() for value in values]

    def command(*words: str) -> float:
        shutil.rmtree(project.state / "extracts")
        return run(STILLFRAME, "-p", project.folder, "query", SQL, "--as=auditor", *narrow, *words).seconds

    many, one = medians(bench.repeats, partial(command, f"--cutoffs={ends}", "--every=month"), command)
    bench.record("The same as a command", many / one, unit=" times one request", note=f"{many:.2f} s")

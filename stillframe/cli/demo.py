"""`stillframe demo`: a guided run of the orders example."""

import shlex
from pathlib import Path
from typing import Any

from query_runtime.results import Result
from snapshot_builder.spec.errors import NotCompleted, Outcome
from stillframe.cli.display import result_reply
from stillframe.cli.session import Reply, Session
from stillframe.dagster.local import LocalRunner, failure_message, local_runner
from stillframe.project import Project
from stillframe.starters import copy_example

USER, WINDOW, REPORT = "support-t1", "2026-09-01..2026-09-07", "pending_shipments"
FIRST_DAY, NEXT_DAY = "2026-09-08", "2026-09-09"


def run_demo(session: Session, folder: Path) -> Reply:
    copy_example("orders", folder)
    with Project(folder) as project, local_runner(project) as runner:
        tour = _Tour(session, project, runner)
        tour.walk()
    command = f"stillframe -p {shlex.quote(str(folder))}"
    return Reply(
        {"project": str(folder), "steps": tour.steps},
        [
            "",
            f"The project is in {folder}. Try:",
            f'  {command} query "SELECT status, count(*) FROM orders GROUP BY 1" --as {USER}',
            f"  {command} eval evals/orders.yaml --predictions evals/gold.jsonl",
            f"  {command} audit list --as auditor",
            f"  {command} dev    # these runs in the Dagster UI",
            "",
            "To open the web page, run this and follow a link that it prints. You are then signed in.",
            f"  {command} serve --sign-in {USER} --sign-in auditor",
        ],
    )


class _Tour:
    def __init__(self, session: Session, project: Project, runner: LocalRunner) -> None:
        self._session = session
        self._project = project
        self._runner = runner
        self.steps: list[dict[str, Any]] = []

    def walk(self) -> None:
        self._step("Validate the events, publish the snapshot of 8 September, and cut an extract")
        self._materialize("ingest")
        self._materialize("build_snapshot", partition=FIRST_DAY)
        self._materialize("cut_extract", user=USER)
        self._step(f"Which orders of 1 to 7 September were waiting to ship, for {USER}?")
        first = self._report(FIRST_DAY)
        self._step("The same question, as things stood one day later")
        self._materialize("build_snapshot", partition=NEXT_DAY)
        self._report(NEXT_DAY, brief=True)
        self._step("A bad file is refused whole")
        self._materialize("ingest", succeeds=False, files=["samples/bad.csv"])
        self._project.dismiss("bad.csv", reason="The demo's example of a bad file.")
        self._session.say("   The demo dismisses it, so it blocks nothing.")
        self._step("A request for a customer outside the grant is denied")
        denied = self._project.report(REPORT, user=USER, window=WINDOW, narrow={"customer_id": ["C3"]})
        self._show(denied, Outcome.DENIED, brief=True)
        self._step("Late events make a new version of 8 September")
        self._materialize("ingest", files=["samples/late.csv"])
        self._materialize("build_snapshot", partition=FIRST_DAY)
        self._report(FIRST_DAY, brief=True)
        self._step("An auditor replays the first answer")
        replay = self._project.replay(first.query_id, user="auditor")
        self._show(replay, Outcome.OK, brief=True)
        self._expect(replay.matches, "the replay gave other rows")
        self._session.say("   The rows match those recorded.")

    def _step(self, title: str) -> None:
        self.steps.append({"title": title})
        self._session.say(*([""] if len(self.steps) > 1 else []), f"{len(self.steps)}. {title}", bold=True)

    def _materialize(
        self, job: str, *, partition: str | None = None, succeeds: bool = True, **config: Any
    ) -> None:
        run = self._runner.run(job, partition=partition, **config)
        message = failure_message(run)
        self._expect(run.success == succeeds, message or f"{job} did not fail")
        if message:
            self.steps[-1]["refusal"] = message
            relative = message.replace(f"{self._project.folder}/", "")
            self._session.say(*(f"   {line}" for line in relative.splitlines()))
            return
        for event in run.get_asset_materialization_events():
            made = event.step_materialization_data.materialization
            checks = [each for each in run.get_asset_check_evaluations() if each.asset_key == made.asset_key]
            facts = [
                f"{name} {made.metadata[name].value}"
                for name in ("new events", "snapshot", "user")
                if name in made.metadata
            ]
            facts += (
                [f"{sum(check.passed for check in checks)} of {len(checks)} checks passed"] if checks else []
            )
            self.steps[-1].setdefault("materialized", []).append(made.asset_key.to_user_string())
            self._session.say(f"   Materialized {made.asset_key.to_user_string()}: {', '.join(facts)}")

    def _report(self, day: str, *, brief: bool = False) -> Result:
        result = self._project.report(REPORT, user=USER, window=WINDOW, cutoff=day)
        self._show(result, Outcome.OK, brief=brief)
        return result

    def _show(self, result: Result, expected: Outcome, *, brief: bool) -> None:
        self._expect(result.outcome is expected, str(result.error))
        self.steps[-1]["result"] = result.model_dump(mode="json")
        shown = result.model_copy(update={"definition": None}) if brief else result
        lines = (
            [f"{result.outcome}: {result.error.message}"]
            if result.error
            else result_reply(shown, as_json=False).lines
        )
        self._session.say(*(f"   {line}".rstrip() for line in ["", *lines]))

    def _expect(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise NotCompleted("demo_failed", f"The demo stopped at step {len(self.steps)}: {otherwise}")

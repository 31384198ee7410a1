"""The schedule and the sensor: when to ingest, and which cutoffs to build."""

import hashlib
import json
import os
import time as clock
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import chain
from typing import Any

import dagster as dg

from snapshot_builder.spec import time
from snapshot_builder.spec.errors import listing
from snapshot_builder.store.readiness import due_cutoffs
from snapshot_builder.store.snapshots import default_of
from stillframe.inbox import Inbox, Waiting
from stillframe.project import Project

from .cutoff_jobs import BUILD_CUTOFF, MANY_CUTOFFS_JOB, OTHER_CUTOFF_JOB, CutoffConfig, rebuildable
from .dataset import Dataset
from .opening import opened
from .specs import Specs

SENSOR = "inbox"
# When `stillframe dev` was started.
STARTED_VARIABLE = "STILLFRAME_DEV_STARTED"
_BUILDS_PER_TICK = 4
# Dagster's default launcher sets it. A run of `dagster asset materialize` has its own process, and no such tag.
_LAUNCHED_TAG = ".dagster/grpc_info"
# An ingest that crashed leaves its files waiting. They are tried again after this long.
_RETRY_INGEST_SECONDS = 600
_PROGRESS = {dg.DagsterEventType.HANDLED_OUTPUT, dg.DagsterEventType.ASSET_MATERIALIZATION}
_UNFINISHED = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]


def cutoff_schedule(dataset: Dataset, build_job: Any) -> dg.ScheduleDefinition:
    contract, delay = dataset.contract, timedelta(minutes=dataset.settings.automation.schedule_delay_minutes)
    fires = datetime.combine(date.min, contract.daily_cutoff) + delay

    @dg.schedule(
        name=dataset.named("daily_cutoff"),
        job=build_job,
        cron_schedule=f"{fires.minute} {fires.hour} {dataset.cron_days(fires.day - 1)}",
        execution_timezone=contract.time_zone,
        description="Builds each cutoff of the cadence. If a source is late, the run fails and says what is missing.",
    )
    def daily_cutoff(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        # Dagster moves a tick in a skipped hour differently from us, so only the tick's date is used.
        tick = time.to_local(context.scheduled_execution_time, contract.time_zone)
        day = tick.date() - (fires.date() - date.min)
        if day < dataset.first_day:
            return dg.SkipReason(f"The first cutoff is on {dataset.first_day}.")
        if not contract.publishes_on(day):
            return dg.SkipReason(f"The cadence has no cutoff on {day}.")
        return dg.RunRequest(partition_key=str(day))

    return daily_cutoff


def inbox_sensor(specs: Specs, jobs: Sequence[Any]) -> dg.SensorDefinition:
    dataset = specs.dataset

    @dg.sensor(
        name=dataset.named(SENSOR),
        jobs=jobs,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Ingests inbox/, builds cutoffs once their sources are complete, and rebuilds stale ones.",
    )
    def inbox(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        if started := os.environ.get(STARTED_VARIABLE):
            _fail_runs_cut_off(context.instance, datetime.fromisoformat(started))
        if _earlier_runs_are_going(context.instance, dataset):
            return dg.SensorResult(skip_reason="Earlier runs are still going.")
        with opened(dataset.folder) as project:
            # A tick only decides what to launch. The runs read the whole journal, and so find any damage in it.
            project.store.journal.resume(project.state / "checkpoint" / "journal")
            contract = project.contract()
            waiting = Inbox(project).waiting(
                contract, settle_seconds=dataset.settings.automation.settle_seconds
            )
            for stray in waiting.strays:
                context.log.warning(stray)
            # An ingest that stopped at an edit of the contract can go on once that is decided.
            reading = f"{contract.digest} {project.store.journal.history().read_by}"
            if ingests := list(_ingests(specs, reading, waiting)):
                return dg.SensorResult(run_requests=ingests)
            if waiting.unfinished:
                names = listing(path.name for path in waiting.unfinished)
                return dg.SensorResult(skip_reason=f"Waiting for files that may still be written: {names}.")
            if not dataset.is_partitioned:
                return dg.SensorResult(skip_reason="No file is waiting.")
            return _builds(dataset, project, tried=set(json.loads(context.cursor or "[]")))

    return inbox


def _fail_runs_cut_off(instance: dg.DagsterInstance, started: datetime) -> None:
    """Runs end with the `stillframe dev` that launched them, but would keep their places in Dagster's queue."""
    going = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=going, updated_before=started)):
        if _LAUNCHED_TAG in run.tags or run.status is dg.DagsterRunStatus.STARTING:
            instance.report_run_failed(run, "`stillframe dev` was stopped during this run.")


def _earlier_runs_are_going(instance: dg.DagsterInstance, dataset: Dataset) -> bool:
    """A run whose process has died stays unfinished, so only recent ones count, and large ones that get on."""
    now = time.now().timestamp()
    unfinished = dg.RunsFilter(statuses=_UNFINISHED, tags={"dagster/sensor_name": dataset.named(SENSOR)})
    for run in instance.get_run_records(unfinished):
        handed_on = instance.get_records_for_run(
            run.dagster_run.run_id, of_type=_PROGRESS, limit=1, ascending=False
        )
        if now - run.create_timestamp.timestamp() < _RETRY_INGEST_SECONDS or any(
            now - each.timestamp < dataset.settings.workers.step_timeout_seconds for each in handed_on.records
        ):
            return True
    return False


def _ingests(specs: Specs, reading: str, waiting: Waiting) -> Iterator[dg.RunRequest]:
    settings = specs.dataset.settings.automation
    for source in specs.sources:
        if tokens := waiting.tokens(source):
            turn = os.environ.get(STARTED_VARIABLE), clock.time() // _RETRY_INGEST_SECONDS
            attempt = f"{tokens} {reading} {turn}"
            key = specs.sources[source].key
            yield dg.RunRequest(
                run_key=hashlib.sha256(attempt.encode()).hexdigest()[:32],
                job_name=specs.dataset.named("ingest"),
                asset_selection=[key],
                run_config={
                    "ops": {
                        key.to_python_identifier(): {"config": {"settle_seconds": settings.settle_seconds}}
                    }
                },
            )


def _builds(dataset: Dataset, project: Project, tried: set[str]) -> dg.SensorResult:
    contract, history = project.contract(), project.store.journal.history()
    # A build that failed is tried again when the contract or the data changes, or after a restart.
    state = f"{contract.digest[:12]} {history.last_input} {os.environ.get(STARTED_VARIABLE, '')}"
    tried = {key for key in tried if key.endswith(state)}
    stale = rebuildable(project)[::-1]
    # An edit that closes the default snapshot would lock its users out until the next cutoff.
    default = default_of(project.store, history)
    closed = [default.cutoff] if default and project.snapshots.closures.of(default.snapshot, contract) else []
    requests = []
    in_one_pass = f"stale {state}"
    # A few cutoffs gain little from one pass, and runs of their own can fan out and have eval checks.
    if len(stale) > _BUILDS_PER_TICK and in_one_pass not in tried:
        tried.add(in_one_pass)
        requests.append(dg.RunRequest(run_key=in_one_pass, job_name=dataset.named(MANY_CUTOFFS_JOB)))
    for cutoff in chain(closed, due_cutoffs(contract, history), [] if in_one_pass in tried else stale):
        if (key := f"{time.utc_text(cutoff)} {state}") in tried:
            continue
        tried.add(key)
        if partition := dataset.partition_of(cutoff):
            requests.append(
                dg.RunRequest(run_key=key, job_name=dataset.named("build_snapshot"), partition_key=partition)
            )
        else:
            config = dg.RunConfig({BUILD_CUTOFF: CutoffConfig(cutoff=time.utc_text(cutoff))})
            requests.append(
                dg.RunRequest(run_key=key, job_name=dataset.named(OTHER_CUTOFF_JOB), run_config=config)
            )
        if len(requests) == _BUILDS_PER_TICK:
            break
    reason = None if requests else "No file is waiting, and no cutoff is due."
    return dg.SensorResult(run_requests=requests, skip_reason=reason, cursor=json.dumps(sorted(tried)))

"""Runs through real executors, on a store in SeaweedFS."""

import os
import signal

import pytest
from stillframe.dagster.local import failure_message

from stillframe.inbox import Inbox
from tests.cluster.machines import PASSWORD, PATIENCE_SECONDS, holding, wait_for
from tests.pipelines.large import DAY, FILES, ROWS, make_large, newest_rows, set_workers, steps_by_op
from tests.projects import new_orders

pytestmark = pytest.mark.heavy
# Short, yet long enough for a worker on a busy machine to answer.
CELERY = {"executor": "celery", "lost_after_seconds": 6}
IMPATIENT = {"executor": "celery", "lost_after_seconds": 2, "retries": 1}


def is_whole(project):
    return (newest_rows(project), project.verify(rebuild=True).problems) == (ROWS, [])


def is_untouched(project):
    return (project.snapshots.published(), project.verify().problems) == ([], [])


def test_the_multiprocess_executor_fans_out_and_outlives_a_killed_step(cluster, s3):
    project = cluster.set_up()
    with holding(s3.port, "fold_shard-1") as way:
        run = cluster.materialize("snapshot", AWS_ENDPOINT_URL=way.endpoint)
        assert way.reached.wait(PATIENCE_SECONDS)
        os.kill(int(dict(run.facts("pid"))["orders__snapshot.fold_shard[1]"]), signal.SIGKILL)
        assert run.succeeds()
        assert project.store.storage.sizes("work") == {}
    assert steps_by_op(run.events())["fold_shard"] == 2
    assert steps_by_op(run.events(), "STEP_UP_FOR_RETRY") == {"fold_shard": 1}
    assert is_whole(project)


def test_a_terminated_run_ends_and_its_retry_never_publishes_a_part(cluster, s3):
    project = cluster.set_up(executor="celery")
    with holding(s3.port, "fold_shard") as way:
        cluster.worker("only", AWS_ENDPOINT_URL=way.endpoint)
        run = cluster.materialize("snapshot", AWS_ENDPOINT_URL=way.endpoint)
        assert way.reached.wait(PATIENCE_SECONDS)
        run.popen.send_signal(signal.SIGINT)
        wait_for(lambda: "termination signal" in run.log.read_text())
        way.released.set()
        assert not run.succeeds()
    assert is_untouched(project)
    set_workers(project)
    retried = run.retried_in_this_process(project)
    # Dagster does not know of the shards that never started.
    assert is_whole(project) if retried.success else "not exactly one result" in failure_message(retried)
    assert retried.success or is_untouched(project)


def test_two_workers_of_which_one_is_killed_give_the_rows_of_a_local_build_and_another_machine_replays(
    cluster, s3, tmp_path, monkeypatch
):
    project = cluster.set_up(ingested=False, **CELERY)
    with holding(s3.port, "fold_shard") as way:
        workers = [cluster.worker("one", AWS_ENDPOINT_URL=way.endpoint), cluster.worker("two")]
        run = cluster.materialize("validated_events", "snapshot")
        assert way.reached.wait(PATIENCE_SECONDS)
        workers[0].kill()
        assert is_untouched(project)
        assert run.succeeds()
        # The killed worker's write is still held back. It would come after the clearing.
        assert project.store.storage.sizes("work") == {}
    assert "fold_shard" in steps_by_op(run.events(), "STEP_UP_FOR_RETRY")

    taken = [(step, worker.partition("@")[0]) for step, worker in run.facts("Celery worker") if "[" in step]
    assert {worker for step, worker in taken if "fold_shard" in step} == {"one", "two"}
    assert [count for _, count in run.facts("stored")] == [1] * FILES
    assert is_whole(project)
    assert PASSWORD not in run.all_that_is_shown() + "".join(worker.log.read_text() for worker in workers)
    # The sensor, which runs here, must know that the files have been taken.
    assert Inbox(project).waiting(project.contract(), settle_seconds=0).files == {}

    sql = "SELECT status, count(*) FROM orders GROUP BY 1 ORDER BY 1"
    first = project.query(sql, user="auditor")
    project.close()
    second = cluster.machine("second")
    assert second.query(sql, user="auditor").rows == first.rows != []
    assert second.replay(first.query_id, user="auditor").matches

    monkeypatch.delenv("STILLFRAME_STORE")
    with new_orders(tmp_path / "local") as local:
        make_large(local)
        local.ingest(local.folder / "inbox", complete_through=DAY)
        local.build(DAY)
        assert newest_rows(local) == newest_rows(second)


def test_a_worker_outlives_a_killed_step_and_stops_one_that_hangs(cluster, s3):
    project = cluster.set_up(step_timeout_seconds=10, **CELERY)
    with holding(s3.port, "fold_shard-1") as hung, holding(hung.server_port, "fold_shard-0") as way:
        worker = cluster.worker("only", AWS_ENDPOINT_URL=way.endpoint)
        run = cluster.materialize("snapshot")
        assert way.reached.wait(PATIENCE_SECONDS)
        for step in worker.children():
            step.kill()
        assert run.succeeds()
    reasons = " ".join(run.errors("STEP_UP_FOR_RETRY"))
    assert ("WorkerLostError" in reasons, "TimeLimitExceeded" in reasons, is_whole(project)) == (
        True,
        True,
        True,
    )


def test_without_a_worker_the_run_fails_and_a_later_worker_leaves_its_steps_alone(cluster):
    project = cluster.set_up(**IMPATIENT | {"retries": 0})
    run = cluster.materialize("snapshot")
    assert not run.succeeds()
    assert all("stillframe worker" in message for message in run.errors("STEP_FAILURE") or [""])
    events = len(run.events())
    assert cluster.redis.queued(project) > 0
    cluster.worker("late")
    wait_for(lambda: cluster.redis.queued(project) == 0)
    assert (len(run.events()), is_untouched(project)) == (events, True)


def test_the_run_fails_when_redis_freezes(cluster, s3):
    project = cluster.set_up(**IMPATIENT | {"lost_after_seconds": 4})
    with holding(s3.port, "deal_events") as way:
        cluster.worker("only", AWS_ENDPOINT_URL=way.endpoint)
        run = cluster.materialize("snapshot")
        assert way.reached.wait(PATIENCE_SECONDS)
        cluster.redis.popen.send_signal(signal.SIGSTOP)
        assert not run.succeeds()
    assert all("Redis at 127.0.0.1" in message for message in run.errors("STEP_FAILURE") or [""])
    assert (is_untouched(project), PASSWORD in run.all_that_is_shown()) == (True, False)


def test_the_run_and_its_worker_outlive_a_redis_that_comes_back_empty(cluster, s3):
    project = cluster.set_up(**CELERY)
    with holding(s3.port, "deal_events") as way:
        cluster.worker("only", AWS_ENDPOINT_URL=way.endpoint)
        run = cluster.materialize("snapshot")
        assert way.reached.wait(PATIENCE_SECONDS)
        wait_for(lambda: cluster.redis.queued(project) > 1)
        cluster.restart_redis()
        way.released.set()
        assert run.succeeds()
    assert ("deal_events" in steps_by_op(run.events(), "STEP_UP_FOR_RETRY"), is_whole(project)) == (
        True,
        True,
    )


def test_a_small_run_needs_neither_workers_nor_redis(cluster):
    project = cluster.set_up(**IMPATIENT)
    set_workers(project, executor="celery")
    cluster.redis.kill()
    assert cluster.materialize("snapshot").succeeds()
    assert is_whole(project)


def test_a_users_own_stock_celery_executor_runs_every_step(cluster):
    project = cluster.set_up(ingested=False, executor="celery")
    cluster.stock_worker()
    run = cluster.materialize("validated_events", "snapshot", module="tests.cluster.stock_celery")
    assert run.succeeds()
    on_workers = {step.rpartition(".")[2] for step, _ in run.facts("Celery worker")}
    assert on_workers >= {"check_files[0]", "commit_files", "fold_shard[1]", "publish_snapshot"}
    assert (is_whole(project), project.store.storage.sizes("work")) == (True, {})
    # A sensor on another machine than that worker must know that the files have been taken.
    assert not (project.state / "taken").exists()
    assert Inbox(project).waiting(project.contract(), settle_seconds=0).files == {}

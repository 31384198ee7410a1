"""Where the steps of `stillframe dev` execute: in processes of this machine, or also on Celery workers."""

import os
from functools import cache
from typing import Any

import dagster as dg

from snapshot_builder.spec.settings import Workers

from .cluster.broker import Broker
from .dataset import Dataset
from .opening import opened

# Steps are forked from a process that has these, which saves each some seconds. None of them opens the store,
# whose client would not survive a fork.
PRELOADED = ["stillframe.dagster", "sqlglot.lineage", "sqlglot.dialects.duckdb"]


def executor_of(dataset: Dataset) -> dg.ExecutorDefinition:
    if dataset.settings.workers.executor == "celery":
        return _celery(dataset)
    return _multiprocess(dataset.settings.workers)


def _multiprocess(settings: Workers) -> dg.ExecutorDefinition:
    def with_defaults(config: dict[str, Any]) -> dict[str, Any]:
        if "in_process" in config:
            return config
        defaults = {"max_concurrent": settings.steps_at_once, "start_method": _start_method()}
        return config | {"multiprocess": defaults | (config.get("multiprocess") or {})}

    return dg.multi_or_in_process_executor.configured(with_defaults, config_schema=dict)


def _start_method() -> dict[str, Any]:
    """A process has one fork server, whose steps keep the variables of its first run, such as the store's."""
    if _own_variables() == _first_variables():
        return {"forkserver": {"preload_modules": PRELOADED}}
    return {"spawn": {}}


def _own_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(("STILLFRAME_", "AWS_"))}


_first_variables = cache(_own_variables)


def _celery(dataset: Dataset) -> dg.ExecutorDefinition:
    # The broker is not run config, which the UI would show with its password.
    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def celery(_: dg.InitExecutorContext) -> dg.Executor:
        with opened(dataset.folder) as project:
            broker = Broker.of(project)
        from .cluster.executor import WatchfulCeleryExecutor

        return WatchfulCeleryExecutor(broker)

    return celery

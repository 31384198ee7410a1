"""A user's code location, with dagster-celery's executor as it comes."""

import os

import dagster as dg
from dagster_celery import celery_executor

from stillframe.dagster import stillframe_definitions

_REDIS = {"env": "STILLFRAME_BROKER"}
defs = dg.Definitions.merge(
    stillframe_definitions(os.environ["STILLFRAME_PROJECT"]),
    dg.Definitions(executor=celery_executor.configured({"broker": _REDIS, "backend": _REDIS})),
)

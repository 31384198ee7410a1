"""All of a project's definitions."""

import warnings
from pathlib import Path

import dagster as dg

from pipelines.automation import automation
from pipelines.evals import eval_checks
from pipelines.events import events_asset
from pipelines.executors import executor_of
from pipelines.extracts import extract_asset
from pipelines.naming import Naming
from pipelines.rebuilds import many_cutoffs_job
from pipelines.resources import ProjectResource
from pipelines.snapshots import other_cutoff_job, snapshot_asset
from snapshot_builder.store.readiness import first_day
from stillframe.project import Project


def project_definitions(folder: Path) -> dg.Definitions:
    # Dagster warns about its own argument when it copies a sensor.
    warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)
    with Project(folder) as project:
        contract = project.contract()
        naming = Naming(contract, first_day(contract, project.store.journal.history()))
    resource = ProjectResource(folder=str(project.folder))
    # For fanned-out steps only. Dagster also retries an interrupted step, which elsewhere would swallow Ctrl-C.
    retries = dg.RetryPolicy(max_retries=project.settings.workers.retries)
    assets = [
        *(events_asset(naming, source, retries) for source in contract.sources),
        snapshot_asset(naming, retries),
        extract_asset(naming),
    ]
    return dg.Definitions.merge(
        dg.Definitions(
            assets=assets,
            asset_checks=list(eval_checks(naming, project.folder)),
            resources={"project": resource},
            executor=executor_of(project),
        ),
        automation(
            naming, project.settings, other_cutoff_job(resource, retries), many_cutoffs_job(naming, resource)
        ),
    )

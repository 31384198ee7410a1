"""All of a project's definitions."""

import warnings
from pathlib import Path

import dagster as dg

from pipelines.automation import automation
from pipelines.evals import eval_checks
from pipelines.events import events_asset
from pipelines.extracts import extract_asset
from pipelines.naming import Naming
from pipelines.resources import ProjectResource
from pipelines.snapshots import snapshot_asset
from snapshot_builder.store.readiness import first_day
from stillframe.project import Project


def project_definitions(folder: Path) -> dg.Definitions:
    # Dagster warns about its own argument when it copies a sensor.
    warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)
    with Project(folder) as project:
        contract = project.contract()
        naming = Naming(contract, first_day(contract, project.store.journal.history()))
    assets = [
        *(events_asset(naming, source) for source in contract.sources),
        snapshot_asset(naming),
        extract_asset(naming),
    ]
    return dg.Definitions.merge(
        dg.Definitions(
            assets=assets,
            asset_checks=list(eval_checks(naming, project.folder)),
            resources={"project": ProjectResource(folder=str(project.folder))},
        ),
        automation(naming, project.settings.automation),
    )

"""All of a project's definitions: to merge with the user's, or as a code location of their own."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from .automation import cutoff_schedule, inbox_sensor
from .build_steps import BuildSteps
from .cutoff_jobs import many_cutoffs_job, other_cutoff_job
from .dataset import Dataset
from .evals import eval_checks
from .executors import executor_of
from .extracts import extract_asset, extracts_by_job
from .handover import Handover
from .ingest_steps import IngestSteps
from .reading import StillframeResource
from .snapshots import published_assets
from .sources import source_asset
from .specs import Specs, Translation

Dep = str | Sequence[str] | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition


def stillframe_definitions(
    project: str | os.PathLike[str],
    *,
    deps: Mapping[str, Sequence[Dep] | Dep] | None = None,
    name: str | None = None,
    partitioned: bool = True,
    extracts: bool = False,
    sensor: bool = True,
    readers: Mapping[str, str] | None = None,
    translation: Translation | None = None,
) -> dg.Definitions:
    """Return the assets, checks, jobs and automation of the Stillframe project in a folder.

    They set no executor and need no resource, so they merge with any other definitions.

    Args:
        project: The folder with `dataset.yaml`.
        deps: By source, the assets that deliver to it. Their frames are ingested.
        name: Starts asset keys and the names of jobs. By default the dataset's name.
        partitioned: Whether each cutoff is a partition. If not, a run publishes the latest complete cutoff.
        extracts: Whether users' extracts are an ordinary asset, and not cut only by their job. They are
            partitioned by user, so no job can then select both them and partitioned tables.
        sensor: Whether to include the sensor that watches the inbox and builds what is due.
        readers: By resource key, the user as whom a `StillframeResource` reads.
        translation: Takes each asset's spec and its `StillframeNode`, and returns the spec to use.
    """
    dataset = Dataset.load(Path(project), name, is_partitioned=partitioned)
    upstream = {source: _keys(given) for source, given in (deps or {}).items()}
    resources = {
        key: StillframeResource(project=str(dataset.folder), user=user)
        for key, user in (readers or {}).items()
    }
    return dg.Definitions.merge(
        _definitions(Specs(dataset, upstream, translation), extracts=extracts, sensor=sensor),
        dg.Definitions(resources=resources),
    )


def stillframe_partitions(project: str | os.PathLike[str]) -> dg.TimeWindowPartitionsDefinition:
    """Return the partitions of a project's tables, for assets that are made once for each cutoff."""
    partitions = Dataset.load(Path(project)).partitions
    assert partitions
    return partitions


def project_definitions(folder: Path | str) -> dg.Definitions:
    """Return a whole code location, with plain names for its jobs and the executor of the project's settings."""
    dataset = Dataset.load(folder, is_alone=True)
    return dg.Definitions.merge(
        _definitions(Specs(dataset, {}, None)), dg.Definitions(executor=executor_of(dataset))
    )


def _definitions(specs: Specs, *, extracts: bool = True, sensor: bool = True) -> dg.Definitions:
    # Dagster warns about its own argument when it copies a sensor.
    warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)
    dataset, handover = specs.dataset, Handover(specs.dataset)
    ingest_steps, build_steps = IngestSteps(dataset, handover), BuildSteps(dataset, handover)
    assets = [
        *(source_asset(specs, name, ingest_steps) for name in specs.sources),
        published_assets(specs, build_steps),
    ]
    ingest = dg.define_asset_job(dataset.named("ingest"), [each.key for each in specs.sources.values()])
    build = dg.define_asset_job(dataset.named("build_snapshot"), [each.key for each in specs.published])
    jobs: list[Any] = [ingest, build, other_cutoff_job(build_steps), many_cutoffs_job(specs)]
    sensors = [inbox_sensor(specs, jobs)] if sensor else []
    if extracts:
        assets.append(extract_asset(specs))
        jobs = [*jobs, dg.define_asset_job(dataset.named("cut_extract"), [specs.extract.key])]
    own = dg.Definitions(
        assets=assets,
        asset_checks=list(eval_checks(specs)),
        jobs=jobs,
        schedules=[cutoff_schedule(dataset, build)] if dataset.is_partitioned else [],
        sensors=sensors,
    )
    return own if extracts else dg.Definitions.merge(own, extracts_by_job(specs))


def _keys(given: Sequence[Dep] | Dep) -> list[dg.AssetKey]:
    keys: list[dg.AssetKey] = []
    for each in (
        [given] if isinstance(given, str | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition) else given
    ):
        if isinstance(each, dg.AssetsDefinition):
            keys += sorted(each.keys)
        else:
            keys.append(
                dg.AssetKey.from_user_string(each) if isinstance(each, str) else dg.AssetDep(each).asset_key
            )
    return list(dict.fromkeys(keys))

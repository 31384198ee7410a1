"""The steps before an ingest's last one. A small ingest has no groups of files, and hands nothing on."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from snapshot_builder.ingest import steps
from snapshot_builder.ingest.land.staging import CheckedFile
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.settings import MIB
from stillframe.inbox import Inbox
from stillframe.project import Project

from .dataset import Dataset
from .handover import Handover
from .opening import opened


class IngestConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or patterns. By default, what is new in inbox/.")
    settle_seconds: float = Field(0, description="Leave inbox files that changed more recently than this.")
    allow_missed: bool = Field(False, description="Go on although an upstream frame was overwritten unread.")


class SourceConfig(IngestConfig):
    source: str

    def paths(self, project: Project) -> list[Path]:
        return [project.folder / file for file in self.files]


class FileGroup(Frozen):
    source: str
    paths: list[str]


class CheckedGroup(Frozen):
    files: list[CheckedFile]


class IngestSteps:
    def __init__(self, dataset: Dataset, handover: Handover) -> None:
        self.dataset, self.handover = dataset, handover

        @dg.op(
            name=f"{dataset.name}__check_files",
            out=handover.one(CheckedGroup),
            description="Check some files, and store the rows of the sound ones.",
            retry_policy=dataset.retries,
        )
        def check_files(context: dg.OpExecutionContext, group: FileGroup) -> CheckedGroup:
            with opened(dataset.folder) as project:
                files = steps.check_step(
                    project.store, project.contract(), group.source, group.paths, project.state
                )
            context.add_output_metadata(
                {"stored": len(files), "left to the last step": len(group.paths) - len(files)}
            )
            return CheckedGroup(files=files)

        self._check = check_files

    def compose(self, graph: str, after: Mapping[str, Any]) -> Any:
        """Add the steps to the graph that is being composed, and return the input of its last one."""
        dataset, handover = self.dataset, self.handover

        @dg.op(
            name=f"{graph}__plan_ingest",
            ins={name: dg.In(dg.Nothing) for name in after},
            out=handover.many(FileGroup),
            description="Group the files, if they are too large for one step.",
        )
        def plan_ingest(config: SourceConfig) -> Iterator[dg.DynamicOutput[FileGroup]]:
            with opened(dataset.folder) as project:
                groups = _groups(project, config)
            for number, paths in enumerate(groups):
                group = FileGroup(source=config.source, paths=paths)
                yield dg.DynamicOutput(group, str(number), metadata={"files": len(paths)})

        return plan_ingest.alias("plan_ingest")(**after).map(self._check.alias("check_files")).collect()


def _groups(project: Project, config: SourceConfig) -> list[list[str]]:
    contract, source = project.contract(), config.source
    paths = config.paths(project) or list(
        Inbox(project).waiting(contract, settle_seconds=config.settle_seconds).files.get(source, ())
    )
    step_bytes = project.settings.workers.mib_per_ingest_step * MIB
    return steps.plan_ingest(project.store, contract, source, map(str, paths), project.state, step_bytes)

"""The steps before an ingest's last one. A small ingest has no groups of files, and hands nothing on."""

from collections.abc import Iterator
from pathlib import Path

import dagster as dg
from pydantic import Field

from pipelines.handover import fanned_out, handed_on
from pipelines.resources import ProjectResource
from snapshot_builder.ingest import steps
from snapshot_builder.ingest.land.staging import CheckedFile
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.settings import MIB
from stillframe.inbox import Inbox
from stillframe.project import Project


class EventsConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or patterns. By default, what is new in inbox/.")
    settle_seconds: float = Field(0, description="Leave inbox files that changed more recently than this.")


class SourceConfig(EventsConfig):
    source: str

    def paths(self, project: Project) -> list[Path]:
        return [project.folder / file for file in self.files]


class FileGroup(Frozen):
    source: str
    paths: list[str]


class CheckedGroup(Frozen):
    files: list[CheckedFile]


@dg.op(out=fanned_out(FileGroup), description="Group the files, if they are too large for one step.")
def plan_ingest(config: SourceConfig, project: ProjectResource) -> Iterator[dg.DynamicOutput[FileGroup]]:
    with project.opened() as opened:
        contract, source = opened.contract(), config.source
        paths = config.paths(opened) or list(
            Inbox(opened).waiting(contract, settle_seconds=config.settle_seconds).files.get(source, ())
        )
        step_bytes = opened.settings.workers.mib_per_ingest_step * MIB
        groups = steps.plan_ingest(opened.store, contract, source, map(str, paths), opened.state, step_bytes)
    for number, group in enumerate(groups):
        yield dg.DynamicOutput(
            FileGroup(source=source, paths=group), str(number), metadata={"files": len(group)}
        )


@dg.op(out=handed_on(CheckedGroup), description="Check some files, and store the rows of the sound ones.")
def check_files(context: dg.OpExecutionContext, group: FileGroup, project: ProjectResource) -> CheckedGroup:
    with project.opened() as opened:
        files = steps.check_step(opened.store, opened.contract(), group.source, group.paths, opened.state)
    context.add_output_metadata(
        {"stored": len(files), "left to the last step": len(group.paths) - len(files)}
    )
    return CheckedGroup(files=files)

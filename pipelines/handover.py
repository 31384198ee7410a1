"""Step outputs as JSON in the store's work area, because workers share no disk."""

from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import BaseModel

from snapshot_builder.store.work import WorkArea, work_id_of
from stillframe.project import Project

from .dataset import Dataset
from .opening import opened


class Handover:
    """A dataset's own I/O manager, which the assets carry, so that the user's stays as it is."""

    def __init__(self, dataset: Dataset) -> None:
        @dg.io_manager(description="JSON in the store's work area.")
        def handover(context: dg.InitResourceContext) -> _Notes:
            assert context.instance
            assert context.run
            return _Notes(dataset.folder, context.instance, context.run)

        self._key = f"{dataset.name}__handover"
        self.resources = {self._key: handover}

    def one(self, model: type[BaseModel]) -> dg.Out:
        return dg.Out(model, io_manager_key=self._key)

    def many(self, model: type[BaseModel]) -> dg.DynamicOut:
        return dg.DynamicOut(model, io_manager_key=self._key)


def clear_handover(context: dg.OpExecutionContext, project: Project) -> None:
    """Delete what the steps of this op's graph have handed on, in this run and in those that it retries."""
    _work_area(project, context.instance, context.run, context.op_handle.path[0]).clear()


class _Notes(dg.IOManager):
    """An output is read back as the model that its op declares, so the store cannot make a worker run code."""

    def __init__(self, folder: Path, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
        self._folder = folder
        self._instance = instance
        self._run = run

    def handle_output(self, context: dg.OutputContext, obj: BaseModel) -> None:
        with opened(self._folder) as project, project.store.disk.scratch() as scratch:
            self._area(project, context).write_note(_name(context), obj, scratch)

    def load_input(self, context: dg.InputContext) -> Any:
        output = context.upstream_output
        assert output
        with opened(self._folder) as project:
            return self._area(project, output).read_note(_name(output), output.dagster_type.typing_type)

    def _area(self, project: Project, output: dg.OutputContext) -> WorkArea:
        return _work_area(project, self._instance, self._run, output.step_key.partition(".")[0])


def _name(output: dg.OutputContext) -> str:
    _, _, step = output.step_key.partition(".")
    # Some clients of S3 stumble over the brackets in a dynamic step's key.
    parts = (output.run_id, step.replace("[", "-").replace("]", ""), output.name, output.mapping_key)
    return ".".join(filter(None, parts))


def _work_area(project: Project, instance: dg.DagsterInstance, run: dg.DagsterRun, graph: str) -> WorkArea:
    first = instance.get_run_record_by_id(run.root_run_id or run.run_id)
    assert first, "The run that this one retries has been deleted."
    name = f"{first.dagster_run.run_id}-{graph}"
    return WorkArea(project.store.storage, work_id_of(first.create_timestamp, name))

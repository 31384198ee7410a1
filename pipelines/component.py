"""The component for `defs.yaml`, and what `dg scaffold defs` writes for it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import dagster as dg
from dagster.components.utils.translation import TranslationFn, TranslationFnResolver
from pydantic import BaseModel, Field

from stillframe.starters import copy_example

from .dataset import Dataset
from .project_definitions import stillframe_definitions
from .specs import StillframeNode


class ScaffoldParams(BaseModel):
    project_path: str | None = Field(
        None,
        description="The folder of a Stillframe project. Without one, the example is put beside defs.yaml.",
    )


class StillframeScaffolder(dg.Scaffolder[ScaffoldParams]):
    @classmethod
    def get_scaffold_params(cls) -> type[ScaffoldParams]:
        return ScaffoldParams

    def scaffold(self, request: dg.ScaffoldRequest[ScaffoldParams]) -> None:
        if request.params.project_path is None:
            copy_example("orders", request.target_path / "project")
            project = "project"
        else:
            folder = Dataset.load(request.params.project_path).folder
            relative = os.path.relpath(folder, (request.project_root or Path.cwd()).resolve())
            project = f"{{{{ context.project_root }}}}/{relative}"
        dg.scaffold_component(request, {"project": project})


def _folder(context: dg.ResolutionContext, written: str) -> Path:
    return Path(context.resolve_source_relative_path(context.resolve_value(written, as_type=str)))


@dg.scaffold_with(StillframeScaffolder)
@dataclass
class StillframeComponent(dg.Component, dg.Resolvable):
    """Expose a Stillframe project as assets: its sources, and its tables with their checks.

    Example:

    ```yaml
    type: stillframe.dagster.StillframeComponent
    attributes:
      project: "{{ context.project_root }}/shop"
      deps:
        events: [raw_orders]
    ```
    """

    project: Annotated[
        Path,
        dg.Resolver(
            _folder,
            model_field_type=str,
            description="The folder with dataset.yaml. A relative path starts at this file.",
            examples=["{{ context.project_root }}/shop"],
        ),
    ]
    deps: Annotated[
        dict[str, list[str]],
        dg.Resolver.default(
            description="By source, the assets that deliver to it. Their frames are ingested.",
            examples=[{"events": ["raw_orders"]}],
        ),
    ] = field(default_factory=dict)
    name: Annotated[
        str | None,
        dg.Resolver.default(
            description="Starts asset keys and the names of jobs. By default the dataset's name."
        ),
    ] = None
    partitioned: Annotated[
        bool,
        dg.Resolver.default(
            description="Whether each cutoff is a partition. If not, a run publishes the latest."
        ),
    ] = True
    extracts: Annotated[bool, dg.Resolver.default(description="Whether extracts are an ordinary asset.")] = (
        False
    )
    sensor: Annotated[
        bool,
        dg.Resolver.default(description="Whether to include the sensor that ingests and builds what is due."),
    ] = True
    readers: Annotated[
        dict[str, str],
        dg.Resolver.default(
            description="By resource key, the user as whom your assets read tables.",
            examples=[{"shop": "finance"}],
        ),
    ] = field(default_factory=dict)
    translation: Annotated[
        TranslationFn[StillframeNode] | None,
        TranslationFnResolver[StillframeNode](lambda node: {"node": node}),
    ] = None

    def get_asset_spec(self, spec: dg.AssetSpec, node: StillframeNode) -> dg.AssetSpec:
        """Return the spec to use for an asset. A subclass may override this."""
        return self.translation(spec, node) if self.translation else spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return stillframe_definitions(
            self.project,
            deps=self.deps,
            name=self.name,
            partitioned=self.partitioned,
            extracts=self.extracts,
            sensor=self.sensor,
            readers=self.readers,
            translation=self.get_asset_spec,
        )

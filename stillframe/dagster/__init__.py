"""Stillframe in a Dagster project: a component, definitions for plain Python, and a resource to read with."""

from pathlib import Path

# The wheel puts the checkout's pipelines/ in this folder. In a checkout, its modules are loaded from where they are.
# They are found by path, since the name `pipelines` may be the user's.
if not (Path(__file__).parent / "component.py").exists():
    __path__.append(str(Path(__file__).parents[2] / "pipelines"))

from stillframe.dagster.component import StillframeComponent
from stillframe.dagster.project_definitions import stillframe_definitions, stillframe_partitions
from stillframe.dagster.reading import StillframeResource
from stillframe.dagster.specs import StillframeNode

__all__ = [
    "StillframeComponent",
    "StillframeNode",
    "StillframeResource",
    "stillframe_definitions",
    "stillframe_partitions",
]

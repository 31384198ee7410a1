"""The resource through which the user's assets read tables."""

import os
from datetime import date
from typing import TYPE_CHECKING, Any

import dagster as dg
from pydantic import Field, PrivateAttr, field_validator

from snapshot_builder.spec import time
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import quote

from .opening import opened

if TYPE_CHECKING:
    import pyarrow as pa

    from query_runtime.results import Result

Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext | dg.OpExecutionContext


class StillframeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Reads a Stillframe project as one of its users, with that user's rows and columns, and an audit record.

    A read gives all its rows as an Arrow table, or fails the step. The asset's metadata gets the snapshot, the
    cutoff and the query ids. An asset whose partition is a date reads that day's cutoff, and any other the newest
    snapshot. All reads of one step see the same snapshot, even if another is published meanwhile.
    """

    project: str = Field(description="The folder with dataset.yaml.")
    user: str = Field(description="A user of its policy.")
    # By run and step, the snapshot of its reads that name none.
    _pinned: dict[tuple[str, str], str] = PrivateAttr(default_factory=dict)

    @field_validator("project", mode="before")
    @classmethod
    def _path_as_text(cls, given: Any) -> Any:
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    def table(self, context: Context, name: str, **options: Any) -> "pa.Table":
        """Read all of a table that the user may see."""
        return self.query(context, f"SELECT * FROM {quote(name)}", **options)

    def query(self, context: Context, sql: str, **options: Any) -> "pa.Table":
        """Run a query. The options are those of `Project.export`."""
        op = context.op_execution_context
        step = _step_of(op)
        is_implied = not any(options.get(each) for each in ("snapshot", "cutoff", "cutoffs", "known_at"))
        with opened(self.project) as project:
            if is_implied:
                pinned = self._pinned.get(step) if step else None
                options |= {"snapshot": pinned} if pinned else {"cutoff": _cutoff_of(op)}
            result = project.export(sql, user=self.user, **options)
            rows = result.to_arrow()
        if is_implied and step:
            self._pinned[step] = str(result.snapshot)
        for notice in result.notices:
            context.log.warning(notice.message)
        if step:
            _record(op, self.user, result)
        return rows


def _step_of(context: dg.OpExecutionContext) -> tuple[str, str] | None:
    """Return the run and the step. An asset that a unit test calls as a function has neither."""
    try:
        return context.run_id, str(context.op_handle)
    except dg.DagsterError:
        return None


def _record(step: dg.OpExecutionContext, user: str, result: "Result") -> None:
    facts = {
        "stillframe/snapshot": [each["snapshot"] for each in result.snapshots],
        "stillframe/cutoff": [each["cutoff"] for each in result.snapshots],
        "stillframe/user": [user],
        "stillframe/query_id": [result.query_id],
    }
    for output in map(step.output_for_asset_key, step.selected_asset_keys):
        # Earlier reads of this step stay listed, also those of another project.
        noted = step.get_output_metadata(output) or {}
        earlier: dict[str, list[str]] = {
            name: noted[name].split(", ") if name in noted else [] for name in facts
        }
        step.add_output_metadata(
            {name: ", ".join(dict.fromkeys([*earlier[name], *new])) for name, new in facts.items()}, output
        )


def _cutoff_of(context: dg.OpExecutionContext) -> date | None:
    if not (context.has_partition_key or context.has_partition_key_range):
        return None
    # An op or a check has the partitions of its run.
    partitions = (context.assets_def if context.selected_asset_keys else context.job_def).partitions_def
    if context.selected_asset_keys and partitions is None:
        return None
    keys = context.partition_keys
    if len(keys) == 1 and time.is_date(keys[0]):
        return date.fromisoformat(keys[0])
    if isinstance(partitions, dg.TimeWindowPartitionsDefinition | dg.MultiPartitionsDefinition):
        raise Invalid(
            "bad_request",
            "This run's partition is not one date, so it names no cutoff. Give the read a `cutoff` or a `snapshot`.",
        )
    return None

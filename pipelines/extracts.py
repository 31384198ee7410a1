"""The extract asset: what one user may see of one snapshot, cut by the code that requests use."""

import json

import dagster as dg
from pydantic import Field

from pipelines.naming import Naming
from pipelines.resources import ProjectResource, failure
from snapshot_builder.spec.errors import listing

_MOST_SCOPE_CHARACTERS = 2000


class ExtractConfig(dg.Config):
    user: str = Field(description="A user of policy.yaml.")
    snapshot: str | None = Field(None, description="A snapshot's name. By default the newest.")
    out: str | None = Field(None, description="Also write the extract to this file.")


def extract_asset(naming: Naming) -> dg.AssetsDefinition:
    @dg.asset(
        key=naming.extract,
        description="A read-only SQLite file of one user's rows and columns. Their queries then find it ready.",
        deps=[naming.snapshot],
        group_name=naming.group,
        kinds={"sqlite"},
        code_version=naming.code_version,
    )
    def authorized_extract(config: ExtractConfig, project: ProjectResource) -> dg.MaterializeResult[None]:
        with project.opened() as opened:
            out = opened.folder / config.out if config.out else None
            result = opened.extract(user=config.user, snapshot=config.snapshot, out=out)
        if result.error:
            raise failure(result.outcome, result.error.code, result.error.message)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(str(result.sha256)),
            metadata={
                "user": config.user,
                "snapshot": result.snapshot,
                "cutoff": result.cutoff,
                "scope": json.dumps(result.scope)[:_MOST_SCOPE_CHARACTERS],
                "tables": listing(result.tables, 50),
                "bytes": result.size_bytes,
                "audit record": result.query_id,
            },
        )

    return authorized_extract

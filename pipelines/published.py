"""What a build reports to Dagster about each table, the snapshot and each check."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import dagster as dg

from snapshot_builder.build.findings import Finding
from snapshot_builder.build.publish import Built
from snapshot_builder.build.sql.origins import columns_read
from snapshot_builder.spec.time import utc_text

from .metadata import table
from .specs import Specs


class Made(NamedTuple):
    spec: dg.AssetSpec
    data_version: str
    metadata: dict[str, Any]

    def event(self, partition: str | None) -> dg.AssetMaterialization:
        """Report it from outside its own step's outputs."""
        versions = {
            "dagster/data_version": self.data_version,
            "dagster/code_version": self.spec.code_version or "",
        }
        return dg.AssetMaterialization(self.spec.key, None, self.metadata, partition, versions)


def column_lineage(specs: Specs) -> dict[str, dg.TableColumnLineage]:
    return {
        name: dg.TableColumnLineage(
            {
                column: [dg.TableColumnDep(specs.key_of(relation), other) for relation, other in origins]
                for column, origins in columns_read(specs.dataset.contract, name).items()
            }
        )
        for name in specs.tables
    }


def made_by(built: Built, specs: Specs, lineage: dict[str, dg.TableColumnLineage]) -> Iterator[Made]:
    """Yield the tables, each after those that it reads, and then the snapshot."""
    manifest, rows = built.manifest, built.manifest.row_counts
    named = {"snapshot": manifest.snapshot, "cutoff": utc_text(manifest.cutoff)}
    for name in specs.build_order:
        if name not in manifest.tables:
            # The contract was edited after these definitions were loaded.
            continue
        size = {"dagster/row_count": rows[name]} if name in rows else {"rows": "Not known for this cutoff."}
        digest = hashlib.sha256(manifest.tables[name].model_dump_json().encode()).hexdigest()
        yield Made(specs.tables[name], digest, {**named, **size, "dagster/column_lineage": lineage[name]})
    facts = {
        "new version": built.new,
        "dagster/row_count": sum(rows.values()),
        "rows": table([{"table": name, "rows": count} for name, count in rows.items()]),
        "deliveries": len(manifest.deliveries),
        "completeness": table(
            [{"source": name, **each.model_dump(mode="json")} for name, each in manifest.completeness.items()]
        ),
    }
    yield Made(specs.snapshot, built.manifest_sha256, named | facts)


def check_outcome(finding: Finding) -> dict[str, Any]:
    shown = {
        "offending rows": table(finding.sample),
        "offending rows file": dg.MetadataValue.path(str(finding.offending_rows)),
    }
    return {
        "passed": not (finding.offending or finding.lapsed),
        "severity": dg.AssetCheckSeverity.WARN if finding.lapsed else dg.AssetCheckSeverity.ERROR,
        "metadata": {
            "offending count": finding.offending,
            "waived count": len(finding.waived),
            **({} if finding.ran else {"not run": "It reads what is not known for this cutoff."}),
            **(shown if finding.offending else {}),
        },
    }


def log_check(
    context: dg.OpExecutionContext, spec: dg.AssetCheckSpec, finding: Finding, partition: str | None
) -> None:
    """Report a check from outside its own step's outputs."""
    event = dg.AssetCheckEvaluation(spec.asset_key, spec.name, partition=partition, **check_outcome(finding))
    # Dagster takes a check's evaluation here too, though its annotation leaves it out.
    context.log_event(event)  # type: ignore[arg-type]

"""The asset specs of a dataset, as the user's translation leaves them."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

import dagster as dg

from snapshot_builder.build.checks import checks_of
from snapshot_builder.build.sql.origins import relations_read
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, StillframeError, listing
from stillframe.project_files import ProjectFiles

from .dataset import Dataset, dagster_name
from .metadata import source_schema, table_schema

Kind = Literal["source", "table", "snapshot", "extract"]
_Condition = dg.AutomationCondition
# Unlike `eager`, this does not wait for every partition of the upstream asset to exist.
_AFTER_AN_UPDATE = (
    _Condition.any_deps_updated().since_last_handled()
    & ~_Condition.any_deps_in_progress()
    & ~_Condition.in_progress()
)


@dataclass(frozen=True)
class StillframeNode:
    """What an asset stands for."""

    kind: Kind
    # Its name in the contract, or else its kind.
    name: str


Translation = Callable[[dg.AssetSpec, StillframeNode], dg.AssetSpec]
_SNAPSHOT, _EXTRACT = StillframeNode("snapshot", "snapshot"), StillframeNode("extract", "extract")


class Specs:
    def __init__(
        self, dataset: Dataset, upstream: Mapping[str, Sequence[dg.AssetKey]], translation: Translation | None
    ) -> None:
        self.dataset, self.upstream = dataset, upstream
        contract = dataset.contract
        if unknown := upstream.keys() - contract.sources.keys():
            raise Invalid(
                "unknown_source",
                f"`deps` names {listing(sorted(unknown))}, but the sources of {contract.name} are: "
                f"{listing(contract.sources)}.",
            )
        self._reads = _reads(contract)
        self.build_order = [
            each for each in TopologicalSorter(self._reads).static_order() if each in contract.tables
        ]
        specs = _translated(dict(self._defaults()), translation)
        self.sources = {name: specs[StillframeNode("source", name)] for name in contract.sources}
        self.tables = {name: specs[StillframeNode("table", name)] for name in contract.tables}
        self.snapshot, self.extract = specs[_SNAPSHOT], specs[_EXTRACT]

    @property
    def published(self) -> list[dg.AssetSpec]:
        """The assets that one build makes, all or none."""
        return [*self.tables.values(), self.snapshot]

    @cached_property
    def checks(self) -> dict[str, dg.AssetCheckSpec]:
        """By rule. A check belongs to the table that it judges, and without one to the snapshot."""
        found = {}
        with warnings.catch_warnings():
            # Checks by partition are in preview. Without them one cutoff's success would hide another's failure.
            warnings.simplefilter("ignore", dg.PreviewWarning)
            for check in checks_of(self.dataset.contract):
                table = check.reads[0] if check.reads else check.waivable_on
                found[check.name] = dg.AssetCheckSpec(
                    dagster_name(check.name),
                    asset=(self.tables[table] if table else self.snapshot).key,
                    description=check.description,
                    partitions_def=self.dataset.partitions,
                    blocking=True,
                )
        return found

    def key_of(self, relation: str) -> dg.AssetKey:
        """Return the asset of a table or an input, as the contract's SQL names it."""
        source = self._source_of(relation)
        return (self.sources[source] if source else self.tables[relation]).key

    def _source_of(self, relation: str) -> str:
        return self.dataset.contract.inputs.get(relation, "").partition(".")[0]

    def _defaults(self) -> Iterator[tuple[StillframeNode, dg.AssetSpec]]:
        dataset, contract = self.dataset, self.dataset.contract
        sources = {name: dg.AssetKey([dataset.name, f"validated_{name}"]) for name in contract.sources}
        snapshot, extract = (dg.AssetKey([dataset.name, name]) for name in ("snapshot", "authorized_extract"))
        tables = {name: dg.AssetKey([dataset.name, dagster_name(name)]) for name in contract.tables}
        for name, key in tables.items():
            if key in (snapshot, extract, *sources.values()):
                tables[name] = dg.AssetKey([dataset.name, "tables", name])

        def spec(key: dg.AssetKey, **given: Any) -> dg.AssetSpec:
            return dg.AssetSpec(key, group_name=dataset.name, code_version=dataset.code_version, **given)

        for name, source in contract.sources.items():
            yield (
                StillframeNode("source", name),
                spec(
                    sources[name],
                    description=source.description or f"The validated deliveries of {name}.",
                    deps=self.upstream.get(name, ()),
                    kinds={"stillframe", "parquet"},
                    metadata=source_schema(source),
                    automation_condition=_AFTER_AN_UPDATE if self.upstream.get(name) else None,
                ),
            )
        # Which cutoffs are complete, or stale, only the journal can tell. So the sensor asks for partitions.
        built: dict[str, Any] = {
            "partitions_def": dataset.partitions,
            "kinds": {"stillframe", "duckdb"},
            "skippable": True,
        }
        built["automation_condition"] = None if dataset.is_partitioned else _AFTER_AN_UPDATE
        for name, relations in self._reads.items():
            table = contract.tables[name]
            deps = {sources[each] if (each := self._source_of(r)) else tables[r] for r in relations}
            description = f"{table.description}\n\nA row is {table.grain}.".strip()
            if table.sql:
                description += f"\n\n```sql\n{table.sql.strip()}\n```"
            yield (
                StillframeNode("table", name),
                spec(
                    tables[name],
                    description=description,
                    deps=sorted(deps),
                    metadata=table_schema(table),
                    **built,
                ),
            )
        description = (
            "All the tables as they stood at a cutoff. Nothing is published unless every check passes."
        )
        yield (
            _SNAPSHOT,
            spec(snapshot, description=description, deps=[*sources.values(), *tables.values()], **built),
        )
        yield (
            _EXTRACT,
            spec(
                extract,
                description="A read-only SQLite file of one user's rows and columns. Their queries then find it ready.",
                deps=[dg.AssetDep(snapshot, partition_mapping=dg.AllPartitionMapping())],
                kinds={"stillframe", "sqlite"},
                partitions_def=dg.StaticPartitionsDefinition(self._users()),
                # Only for the users whose extract someone has asked for before.
                automation_condition=_AFTER_AN_UPDATE & ~_Condition.missing(),
            ),
        )

    def _users(self) -> list[str]:
        try:
            users = ProjectFiles(self.dataset.folder).policy().users
        except StillframeError:
            # A worker has no policy, and a faulty one must not stop builds. Cutting an extract reports it.
            return []
        # Dagster takes no other keys. Such a user can be given as run config.
        return [user for user in users if user.isprintable() and "..." not in user]


def _reads(contract: Contract) -> dict[str, set[str]]:
    reads = relations_read(contract)
    try:
        TopologicalSorter(reads).prepare()
    except CycleError:
        # The build refuses this with the circle. The user's other definitions must still load.
        return {name: set(contract.inputs) for name in reads}
    return reads


def _translated(
    defaults: Mapping[StillframeNode, dg.AssetSpec], translation: Translation | None
) -> Mapping[StillframeNode, dg.AssetSpec]:
    if translation is None:
        return defaults
    specs = {node: translation(spec, node) for node, spec in defaults.items()}
    keys = {defaults[node].key: spec.key for node, spec in specs.items()}
    if repeated := [key.to_user_string() for key, count in Counter(keys.values()).items() if count > 1]:
        raise Invalid("bad_request", f"The translation gives several assets the key {listing(repeated)}.")
    for node, spec in specs.items():
        if spec.partitions_def != defaults[node].partitions_def:
            raise Invalid(
                "bad_request",
                f"The translation changes the partitions of {node.name}. They follow from the contract's "
                "`first_cutoff` and `cadence`. To have none, turn `partitioned` off.",
            )
        # A translation can add dependencies, but the build has its own whatever the graph shows.
        deps = {
            keys.get(d.asset_key, d.asset_key): d.partition_mapping
            for d in (*defaults[node].deps, *spec.deps)
        }
        specs[node] = spec.replace_attributes(
            deps=[dg.AssetDep(key, partition_mapping=mapping) for key, mapping in deps.items()]
        )
    return specs


def graph_inputs(specs: Sequence[dg.AssetSpec]) -> dict[str, dg.AssetKey]:
    """Name an input for each asset that these wait for."""
    keys = {dep.asset_key for spec in specs for dep in spec.deps} - {spec.key for spec in specs}
    return {f"after_{number}": key for number, key in enumerate(sorted(keys))}

"""What is worked out from a contract's SQL, once for any number of cutoffs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from snapshot_builder.build.past.knowledge import Knowledge
from snapshot_builder.build.recipe import Recipe, compile_recipe
from snapshot_builder.build.sql.lineage import table_fingerprints
from snapshot_builder.build.sql.ordering.repeatable import Prepared
from snapshot_builder.engine.database import connect
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.emptied import with_emptied
from snapshot_builder.spec.manifest import Fingerprint
from snapshot_builder.spec.reconstruction import as_reconstructed
from snapshot_builder.store.store import Store


@dataclass
class Compiled:
    """Serves one contract."""

    prepared: Prepared = field(default_factory=dict)
    _declared: Recipe | None = None
    _by_knowledge: dict[str, tuple[Recipe, dict[str, Fingerprint]]] = field(default_factory=dict)

    def recipe(
        self, store: Store, known: Knowledge, emptied: Mapping[str, Collection[str]]
    ) -> tuple[Recipe, dict[str, Fingerprint]]:
        """Trace what is known at a cutoff, and return the recipe for that with its tables' fingerprints."""
        contract = known.contract
        recipe = self._declared = self._declared or _compiled(store, contract)
        known.trace(recipe.selects)
        nullable = [emptied, *(each.replaced.emptied for each in store.journal.history().erasures)]
        if (key := repr((known.wound_back, known.unknown, nullable))) not in self._by_knowledge:
            loosened = with_emptied(as_reconstructed(contract, known.wound_back, known.unknown), nullable)
            recipe = recipe if loosened is contract else _compiled(store, loosened)
            self._by_knowledge[key] = recipe, table_fingerprints(contract, recipe, known.wound_back)
        return self._by_knowledge[key]


def _compiled(store: Store, contract: Contract) -> Recipe:
    with store.disk.scratch() as scratch, connect(scratch) as database:
        return compile_recipe(contract, database)

"""What is worked out from a contract's SQL, once for all the builds of a process."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from cachetools import LRUCache, cached

from snapshot_builder.build.past.knowledge import Knowledge
from snapshot_builder.build.recipe import Recipe, compile_recipe
from snapshot_builder.build.sql.lineage import table_fingerprints
from snapshot_builder.build.sql.ordering.repeatable import Prepared
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.emptied import with_emptied
from snapshot_builder.spec.manifest import Fingerprint
from snapshot_builder.spec.reconstruction import as_reconstructed

# Over all the contracts that are kept. The syntax trees of one table or rule take some hundred KiB.
_MOST_SELECTS = 256


@dataclass
class Compiled:
    """Follows from one contract, and holds no data. Threads share it, so nobody may change what it returns."""

    contract: Contract
    prepared: Prepared = field(default_factory=dict)
    _by_knowledge: dict[str, tuple[Recipe, dict[str, Fingerprint]]] = field(default_factory=dict)

    @cached_property
    def declared(self) -> Recipe:
        """The recipe for the tables as the contract declares them."""
        return compile_recipe(self.contract)

    def recipe(
        self, known: Knowledge, nullable: Sequence[Mapping[str, Collection[str]]]
    ) -> tuple[Recipe, dict[str, Fingerprint]]:
        """Trace what is known at a cutoff, and return the recipe for that with its tables' fingerprints."""
        contract = self.contract
        known.trace(self.declared.selects)
        if (key := repr((known.wound_back, known.unknown, nullable))) not in self._by_knowledge:
            loosened = with_emptied(as_reconstructed(contract, known.wound_back, known.unknown), nullable)
            recipe = self.declared if loosened is contract else compile_recipe(loosened)
            self._by_knowledge[key] = recipe, table_fingerprints(contract, recipe, known.wound_back)
        return self._by_knowledge[key]


def _selects(kept: Compiled) -> int:
    # A larger contract pushes out all the others, but is kept itself.
    return min(len(kept.contract.tables) + len(kept.contract.rules), _MOST_SELECTS)


# Not keyed by the digest, which a contract keeps when its tables are amended for one snapshot.
@cached(LRUCache(_MOST_SELECTS, _selects), key=Contract.model_dump_json, lock=threading.Lock())
def compiled(contract: Contract) -> Compiled:
    return Compiled(contract)


def fingerprints_for(contract: Contract) -> dict[str, Fingerprint]:
    """Work out what a manifest of format 1 would have recorded."""
    return table_fingerprints(contract, compiled(contract).declared)

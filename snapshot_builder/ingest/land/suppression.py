"""Which rows are an erased person's. An erasure and every later ingest ask here, so that they agree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.ingest.land.erasing import ANY_TEXT, Columns, Input, Rewriter, as_text, row_groups
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.subjects import marker_of
from snapshot_builder.store.amendments import with_files
from snapshot_builder.store.arrivals import Arrival, DumpedTable
from snapshot_builder.store.erasures import ErasedEntities, HeldFields
from snapshot_builder.store.history import History
from snapshot_builder.store.objects import Objects

A = TypeVar("A", bound=Arrival)
_SEPARATOR = "\x1f"


@dataclass
class People:
    """The erased people of one subject."""

    subject: str
    salt: str
    markers: set[str] = field(default_factory=set)
    # By input.
    held: dict[str, HeldFields] = field(default_factory=dict)
    entities: dict[str, dict[str, str]] = field(default_factory=dict)
    _listed: dict[str, tuple[pa.Array, pa.Array]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The same ids come in file after file.
        self.marker = lru_cache(maxsize=2**18)(partial(marker_of, self.salt, self.subject))

    def own_markers(self, input: Input, rows: Mapping[str, pa.Array]) -> pa.Array:
        """Return the marker of each row that itself names an erased person, as in T1/C2."""
        held = self.held[input.name]
        names = [input.find(each) for each in (*held.within, held.id)]
        if not all(name in rows for name in names):
            return pa.nulls(len(next(iter(rows.values()))), pa.string())
        encoded = pc.dictionary_encode(
            pc.binary_join_element_wise(*(as_text(rows[str(name)]) for name in names), "/")
        )
        found = [m if m in self.markers else None for m in map(self.marker, encoded.dictionary.to_pylist())]
        return pa.array(found, pa.string()).take(encoded.indices)

    def entity_keys(self, input: Input, rows: Mapping[str, pa.Array]) -> pa.Array | None:
        parts = self.held[input.name].entity
        if not parts or not all(input.find(each) in rows for each in parts):
            return None
        names = ",".join(each.origin for each in parts)
        values = (as_text(rows[str(input.find(each))]) for each in parts)
        return pc.binary_join_element_wise(names, *values, _SEPARATOR)

    def row_markers(self, input: Input, rows: Mapping[str, pa.Array]) -> tuple[pa.Array, pa.Array]:
        """Return each row's marker by its own id, and by that or its entity."""
        own = self.own_markers(input, rows)
        if not (known := self.entities.get(input.name)) or (keys := self.entity_keys(input, rows)) is None:
            return own, own
        if len(self._listed.get(input.name, [()])[0]) != len(known):
            self._listed[input.name] = pa.array(list(known)), pa.array(list(known.values()))
        listed, markers = self._listed[input.name]
        return own, pc.coalesce(own, markers.take(pc.index_in(keys, listed)))


class Suppression:
    """Replaces free text with the person's marker, and any other value with NULL."""

    def __init__(self, history: History, today: Contract) -> None:
        self._salt = history.digests[0] if history.digests else ""
        self.today = today
        self.people: dict[str, People] = {}
        # The markers that were seen in rows, and the entities that the journal does not list yet.
        self.seen: set[str] = set()
        self._learnt: dict[tuple[str, str], dict[str, str]] = {}
        for erasure in history.erasures:
            if erasure.subject:
                self.of(erasure.subject).markers.update(erasure.markers)
                self.people[erasure.subject].held |= erasure.held | held_fields(today, erasure.subject)
        for each in history.erased_entities:
            self.people[each.subject].entities.setdefault(each.input, {}).update(each.entities)

    def of(self, subject: str) -> People:
        if subject not in self.people:
            self.people[subject] = People(subject, self._salt, held=held_fields(self.today, subject))
        return self.people[subject]

    def covers(self, input: str) -> bool:
        return any(input in each.held for each in self.people.values())

    def is_erased(self, id: str) -> bool:
        """Whether a value may be an erased person's id. A part of an id cannot be told from its marker."""
        return any(
            each.marker(id) in each.markers or any(held.within for held in each.held.values())
            for each in self.people.values()
        )

    def learnt(self) -> list[ErasedEntities]:
        return [
            ErasedEntities(subject=subject, input=input, entities=dict(sorted(entities.items())))
            for (subject, input), entities in self._learnt.items()
        ]

    def learn(self, objects: Objects, input: Input, file: StoredFile) -> None:
        """Note whom a file names, and their entities."""
        for people in self._within(input):
            held = people.held[input.name]
            names = [name for name in map(input.find, (held.id, *held.within, *held.entity)) if name]
            with pq.ParquetFile(objects.checked_path(file)) as stored:
                if input.find(held.id) not in stored.schema_arrow.names:
                    continue
                for rows in row_groups(stored, names):
                    own = people.own_markers(input, rows)
                    if own.null_count < len(own):
                        hits = {name: each.filter(pc.is_valid(own)) for name, each in rows.items()}
                        self._note(people, input, hits, own.drop_null().to_pylist())

    def reads(self, input: Input, file: StoredFile) -> list[str]:
        held = [each.held[input.name] for each in self._within(input)]
        if not any(input.find(name) for each in held for name in each.personal):
            return []
        return [
            n
            for each in held
            for n in map(input.find, (each.id, *each.within, *each.entity, *each.personal))
            if n
        ]

    def replacements(self, input: Input, rows: Mapping[str, pa.Array]) -> Columns:
        new: Columns = {}
        for people in self._within(input):
            held, (own, markers) = people.held[input.name], people.row_markers(input, rows)
            for each in held.personal if markers.null_count < len(markers) else ():
                if (name := str(input.find(each))) in rows:
                    old, marker = new.get(name, rows[name]), own if each == held.id else markers
                    is_text = input.fields[name].is_free_text and pa.types.is_string(old.type)
                    hit = pc.and_(pc.is_valid(marker), pc.is_valid(old))
                    new[name] = pc.if_else(hit, marker if is_text else pa.scalar(None, old.type), old)
        return new

    def emptied_fields(self, input: Input) -> set[str]:
        """Name the fields in which an erasure leaves NULL, whether or not they are optional."""
        names = (
            input.find(each) for people in self._within(input) for each in people.held[input.name].personal
        )
        return {name for name in names if name and not input.fields[name].is_free_text}

    def applied(self, objects: Objects, scratch: Path, arrival: A) -> A:
        """Return a file that has just been landed, without the values of erased people."""
        input, rewriter = Input(self.today, arrival.source), Rewriter(objects, scratch, self)
        if not self.covers(input.name):
            return arrival
        rewriter.rewrite(input, arrival.events, arrival.cells)
        paths = list(rewriter.bounds(input, arrival.events))
        bounds = {
            "id_range": ANY_TEXT if ("id_range",) in paths else arrival.id_range,
            "entity_ranges": arrival.entity_ranges | {path[1]: ANY_TEXT for path in paths if path[1:]},
        }
        return with_files(arrival, rewriter.files).model_copy(update=bounds)  # type: ignore[no-any-return]

    def applied_to_tables(
        self, objects: Objects, scratch: Path, source: str, tables: dict[str, DumpedTable]
    ) -> dict[str, DumpedTable]:
        rewriter = Rewriter(objects, scratch, self)
        for name, table in tables.items():
            rewriter.rewrite(Input(self.today, f"{source}.{name}"), table.rows)
        return with_files(tables, rewriter.files)  # type: ignore[no-any-return]

    def _within(self, input: Input) -> Iterator[People]:
        return (people for _, people in sorted(self.people.items()) if input.name in people.held)

    def _note(self, people: People, input: Input, rows: Columns, markers: list[str]) -> None:
        self.seen.update(markers)
        if (keys := people.entity_keys(input, rows)) is not None:
            known = people.entities.setdefault(input.name, {})
            for key, marker in zip(keys.to_pylist(), markers, strict=True):
                if key is not None and key not in known:
                    known[key] = self._learnt.setdefault((people.subject, input.name), {})[key] = marker


def held_fields(contract: Contract, subject: str) -> dict[str, HeldFields]:
    found = {}
    for name, holding in contract.subjects.get(subject, {}).items():
        input = Input(contract, name)
        # If the id is a part of the entity, every event names the person itself.
        entity = () if {holding.id, *holding.within} <= set(input.source.entity) else input.source.entity
        found[name] = HeldFields(
            id=input.named(holding.id),
            personal=tuple(map(input.named, holding.personal)),
            entity=tuple(map(input.named, entity)),
            within=tuple(map(input.named, holding.within)),
        )
    return found

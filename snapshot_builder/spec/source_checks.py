"""The checks on a contract's sources that span several of their keys."""

from collections.abc import Iterator

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.problems import Keys, Problem, name_clashes, unknown_names
from snapshot_builder.spec.sources import EVENT_ID, EVENT_TIME, EVENT_TYPE, Source

_OF_FILES = {"encoding", "table", "drop", "path", "overrides", "dated_by_name", "may_be_unended"}
_OF_GRIDS = {"quote", "escape", "footer", *_OF_FILES}
# For each form of source: the keys that it needs, and those that it may also have.
_FORMS = {
    "of events": (
        {"time", "calendar", "fields"},
        {"id", "delivery", "type", "types", "sequence", "entity", *_OF_GRIDS},
    ),
    "with `times`": ({"times", "entity", "calendar", "fields"}, {"key", *_OF_GRIDS}),
    "of changes": ({"entity", "calendar", "fields"}, {"snapshots", *_OF_FILES}),
    "of dumped files": ({"fields"}, {"carry_forward_days", "delivery", "may_be_empty", *_OF_GRIDS}),
    "that is a database": (set(), {"carry_forward_days", "dated_by_name", "may_be_empty", "mask"}),
}


def source_problems(contract: Contract) -> Iterator[Problem]:
    for name, source in contract.sources.items():
        keys = ("sources", name)
        if misplaced := list(_keys_of_its_form(keys, source)):
            yield from misplaced
            continue
        yield from _field_roles(keys, source)
        yield from _contradictions(keys, source)
        yield from _identity(keys, source)
        yield from _path(keys, source)
        yield from _overrides(keys, source)
        if (source.type is None) != (not source.types):
            yield Problem(keys, "`type` (the field) and `types` (its values) go together. Give both or none.")
        for setting, kinds in (("types", source.types), ("times", source.times)):
            for type_name, kind in kinds.items():
                yield from unknown_names(
                    (*keys, setting, type_name), kind.required + kind.optional, source.fields, "field"
                )
        if source.times:
            yield from _several_times(keys, source)
        headers = [field.header or field_name for field_name, field in source.fields.items()]
        yield from name_clashes((*keys, "fields"), [*headers, *source.drop])
        dumped = contract.dumped_tables(name) if source.is_database else [name]
        yield from unknown_names((*keys, "may_be_empty"), source.may_be_empty, dumped, "dumped table")
        for table, columns in source.mask.items():
            yield from unknown_names(
                (*keys, "mask"), [table], contract.dumped_tables(name), "table of this source"
            )
            if table in contract.tables:
                yield from unknown_names(
                    (*keys, "mask", table), columns, contract.tables[table].columns, "column"
                )


def _keys_of_its_form(keys: Keys, source: Source) -> Iterator[Problem]:
    form = {
        "events": "with `times`" if source.times else "of events",
        "changes": "of changes",
        "dumps": "that is a database" if source.is_database else "of dumped files",
    }[source.kind]
    needed, allowed = _FORMS[form]
    given = {key for key in source.model_fields_set if key == "calendar" or getattr(source, key)}
    for key in sorted(needed - given):
        yield Problem((*keys, key), f"A source {form} needs this key. {Source.model_fields[key].description}")
    for key in sorted(given - needed - allowed - {"kind", "description", "files"}):
        yield Problem((*keys, key), f"A source {form} does not take this key. Remove it.")


def _field_roles(keys: Keys, source: Source) -> Iterator[Problem]:
    roles = [
        *(
            ("id", name, ("text", "integer", *(("date", "timestamp") if source.id != name else ())))
            for name in source.id_fields
        ),
        ("type", source.type, ("text",)),
        ("time", source.time, ("timestamp",)),
        ("sequence", source.sequence, ("integer",)),
        *(
            (role, name, ("text", "integer", "date"))
            for role in ("entity", "key")
            for name in getattr(source, role)
        ),
    ]
    for role, name, types in roles:
        if name is None:
            continue
        yield from unknown_names((*keys, role), [name], source.fields, "field")
        field = source.fields.get(name)
        if field and field.type not in types:
            yield Problem((*keys, role), f"{name!r} is {field.type}. Make it {' or '.join(types)}.")
        if field and (field.optional or name in source.typed_fields):
            yield Problem((*keys, role), f"Every event needs {name!r}: not `optional`, nor under `types`.")


def _contradictions(keys: Keys, source: Source) -> Iterator[Problem]:
    for name, field in source.fields.items():
        for setting, reason in field.contradictions():
            yield Problem((*keys, "fields", name, setting), reason)
    for pattern in source.footer:
        if not pattern.strip("*, ") and not pattern.startswith(","):
            yield Problem(
                (*keys, "footer"), f"{pattern!r} matches rows of data too. Give the footer's own words."
            )


def _identity(keys: Keys, source: Source) -> Iterator[Problem]:
    if source.id and source.delivery:
        yield Problem((*keys, "delivery"), "Rows with an `id` count once in any file. Remove one of the two.")
    if source.partition and source.kind == "dumps":
        yield Problem((*keys, "delivery"), "A dump is the whole table. Write `append` if it comes in parts.")
    own = [name for name in source.partition if not source.is_period(name)]
    yield from unknown_names((*keys, "delivery"), own, [*source.fields, "day", "month"], "field")


def _path(keys: Keys, source: Source) -> Iterator[Problem]:
    names, keys = source.path_fields, (*keys, "path")
    yield from unknown_names(keys, names, source.fields, "field")
    if source.path and not 0 < len(names) == len(set(names)):
        yield Problem(keys, 'Name each of its fields once, in braces, as in "shop={shop}/*".')
    if any(source.fields[name].mask for name in names if name in source.fields):
        yield Problem(keys, "Paths are stored, so a field from the path cannot be masked.")


def _overrides(keys: Keys, source: Source) -> Iterator[Problem]:
    roles = {*source.id_fields, source.time, source.type, source.sequence, *source.entity, *source.key}
    for index, override in enumerate(source.overrides):
        place = (*keys, "overrides", index)
        yield from unknown_names(place, [*override.fields, *override.lacks], source.fields, "field")
        if override.through is None and override.files == ("*",):
            yield Problem(place, "Say which deliveries it holds for, with `through` or `files`.")
        for name, field in override.fields.items():
            if (own := source.fields.get(name)) and (own.type != field.type or own.mask > field.mask):
                mend = f"Give it the source's type, {own.type}{', and `mask: true`' if own.mask else ''}."
                yield Problem((*place, "fields", name), mend)
        optional = {name for name, field in override.fields.items() if field.optional}
        for name in (each for each in sorted({*override.lacks, *optional}) if each in roles):
            yield Problem(place, f"Every event needs {name!r}, in these deliveries too.")


def _several_times(keys: Keys, source: Source) -> Iterator[Problem]:
    instants = [name for name, field in source.fields.items() if field.type == "timestamp"]
    times = {moment.at for moment in source.times.values()}
    placed = {name for moment in source.times.values() for name in moment.required + moment.optional}
    for type_name, moment in source.times.items():
        yield from unknown_names((*keys, "times", type_name, "at"), [moment.at], instants, "timestamp field")
        if times.intersection(moment.required + moment.optional):
            yield Problem((*keys, "times", type_name), "An event has only its own time, as occurred_at.")
    for name in source.fields:
        if name not in times and name.lower() in (EVENT_ID, EVENT_TYPE, EVENT_TIME):
            yield Problem(
                (*keys, "fields", name), "Each event gets a field of this name. Rename it; see `header`."
            )
        # A row holds the latest value of everything, and an earlier cutoff must not see that.
        if name not in {*times, *placed, *source.entity, *source.key}:
            yield Problem(
                (*keys, "fields", name), "Say when it becomes known: list it under one of the `times`."
            )

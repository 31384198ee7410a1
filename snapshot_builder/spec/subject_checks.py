"""The checks on a contract's `subjects`."""

from collections.abc import Iterator

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.problems import Problem, unknown_names
from snapshot_builder.spec.sources import Source


def subject_problems(contract: Contract) -> Iterator[Problem]:
    for subject, holdings in contract.subjects.items():
        for name, holding in holdings.items():
            keys = ("subjects", subject, name)
            yield from unknown_names(keys, [name], list(contract.inputs.values()), "source or SOURCE.TABLE")
            if name not in contract.inputs.values():
                continue
            source, table = contract.sources[name.partition(".")[0]], name.partition(".")[2]
            fields = contract.tables[table].columns if table else source.fields
            types = {each: fields[each].type for each in fields}
            yield from unknown_names((*keys, "id"), [holding.id], types, "field")
            yield from unknown_names((*keys, "within"), holding.within, types, "field")
            masked = (
                source.mask.get(table, ()) if table else [n for n, each in source.fields.items() if each.mask]
            )
            if holding.within and not {holding.id, *holding.within}.isdisjoint((*masked, *holding.personal)):
                yield Problem(
                    (*keys, "within"), "The parts of such an id can be neither masked nor `personal`."
                )
            if any(len(each.within) != len(holding.within) for each in holdings.values()):
                yield Problem((*keys, "within"), "Give it alike for each of the subject's sources.")
            yield from unknown_names((*keys, "personal"), holding.personal, [*types, *source.drop], "field")
            if types.get(holding.id, "text") not in ("text", "integer"):
                yield Problem(
                    (*keys, "id"), f"{holding.id!r} is {types[holding.id]}. Make it text or integer."
                )
            if holding.id in holding.personal and types.get(holding.id) == "integer":
                mend = (
                    f"Only a text id can be erased. Take {holding.id!r} out of `personal`, or make it text."
                )
                yield Problem((*keys, "personal"), mend)
            others = {
                each[name].id for each in contract.subjects.values() if name in each and each is not holdings
            }
            may_identify = {holding.id} - others - (set(source.entity) if others else set())
            for field in holding.personal:
                if (
                    field in placing_fields(source)
                    or field in (identifying_fields(source) | others) - may_identify
                ):
                    mend = f"{field!r} identifies or places events, so it cannot be erased. Take it out of `personal`."
                    yield Problem((*keys, "personal"), mend)


def placing_fields(source: Source) -> set[str | None]:
    moments = (moment.at for moment in source.times.values())
    return {source.time, source.type, source.sequence, *moments, *source.path_fields}


def identifying_fields(source: Source) -> set[str]:
    return {*source.id_fields, *source.entity, *source.key, *source.partition}

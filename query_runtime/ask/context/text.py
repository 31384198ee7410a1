"""Writing tables, joins, terms and examples out for a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum

from query_runtime.ask.context.examples import Example
from query_runtime.ask.context.result import Join
from query_runtime.ask.context.samples import Samples
from query_runtime.ask.context.sql_names import one_line, sql_name, sql_value
from query_runtime.ask.context.words import content_stems
from query_runtime.ask.ranking.schema import ColumnName, stated_grain
from snapshot_builder.spec.tables import Column, Table, Term

_LONGEST_PROSE = 600


class Detail(IntEnum):
    NAMES = 0
    # Types, keys, units and values, without the descriptions.
    BRIEF = 1
    FULL = 2


_MOST_VALUES = {Detail.BRIEF: 12, Detail.FULL: 40}


def section(title: str, lines: Iterable[str]) -> str:
    body = "\n".join(lines)
    return f"## {title}\n{body}" if body else ""


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_PROSE else text[: _LONGEST_PROSE - 3] + "..."


def _sentence(text: str) -> str:
    return shortened(text) + ("" if not text or text[-1] in ".!?\u3002" else ".")


class TableWriter:
    def __init__(self, question: str, samples: Mapping[ColumnName, Samples]) -> None:
        self._asked = set(content_stems(question))
        self._samples = samples

    def table(self, name: str, table: Table, columns: Sequence[str], detail: Detail) -> str:
        left_out = len(table.columns) - len(columns)
        more = [f"... {left_out:,} more not shown"] if left_out else []
        if detail is Detail.NAMES:
            return f"{sql_name(name)}({', '.join([*map(sql_name, columns), *more])})"
        grain = stated_grain(name, table)
        about = [
            _sentence(table.description) if detail is Detail.FULL else "",
            "A view."
            if table.grain == f"one row of the view {name}"
            else grain and f"Grain: {_sentence(grain)}",
            f"Key: ({', '.join(map(sql_name, table.key))})." if table.key else "No key: rows may repeat.",
        ]
        lines = [self._column((name, each), table.columns[each], detail) for each in columns]
        return "\n  ".join([f"{sql_name(name)}: {' '.join(filter(None, about))}", *lines, *more])

    def _column(self, at: ColumnName, column: Column, detail: Detail) -> str:
        head = f"{sql_name(at[1])} {column.full_type}{', '.join(['', *_traits(column)])}"
        notes = [_sentence(column.description)] if detail is Detail.FULL and column.description else []
        if column.null_means:
            notes.append(f"NULL means: {_sentence(column.null_means)}")
        if column.values:
            notes.append(f"Values: {self._listed(column.values, column.type, detail)}.")
        elif (samples := self._samples.get(at)) and samples.values:
            notes.append(
                f"Some values: {', '.join(sql_value(each, column.type) for each in samples.values)}."
            )
        return f"{head}: {' '.join(notes)}" if notes else head

    def _listed(self, values: Mapping[str, str], type: str, detail: Detail) -> str:
        shown, most = list(values), _MOST_VALUES[detail]
        if len(shown) > most:
            shown.sort(
                key=lambda value: -len(self._asked.intersection(content_stems(f"{value} {values[value]}")))
            )
        texts = [
            sql_value(value, type) + (f" ({shortened(values[value]).rstrip('.')})" if values[value] else "")
            for value in shown[:most]
        ]
        return ", ".join(texts) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def _traits(column: Column) -> Iterator[str]:
    if column.unit:
        yield f"in {column.unit}"
    if column.measure:
        yield "measure"
    if column.form:
        yield f"as {column.form}" + ", so end a range of days with < the day after" * ("H" in column.form)
    if column.collation:
        yield f"collate {column.collation}"
    if column.null_is_zero:
        yield "NULL counts as 0"
    elif column.nullable and not column.null_means:
        yield "nullable"


def join_line(join: Join) -> str:
    child, parent = sql_name(join.table), sql_name(join.parent)
    other = "parent" if join.table == join.parent else parent
    pairs = zip(join.columns, join.parent_columns, strict=True)
    condition = " AND ".join(f"{child}.{sql_name(own)} = {other}.{sql_name(key)}" for own, key in pairs)
    cardinality = join.cardinality.replace("_", " ")
    notes = {
        "declared": cardinality,
        "inferred": f"{cardinality}, inferred from the data",
        "unconfirmed": "unconfirmed: it may not hold",
    }[join.kind]
    alias = f", with {parent} AS parent" if join.table == join.parent else ""
    return f"{condition} ({notes}{alias})"


def term_lines(name: str, term: Term) -> str:
    head = name + (f" (also: {', '.join(term.synonyms)})" if term.synonyms else "")
    if term.definition is not None:
        return _flat(f"{head}: {term.definition}")
    meanings = [
        _flat(f"{label}: {each.definition}{'' if each.answerable else ' This data cannot answer that.'}")
        for label, each in term.meanings.items()
    ]
    advice = " has several meanings. Unless the question says which, ask:" if len(meanings) > 1 else ":"
    return "\n  ".join([_flat(head) + advice, *meanings])


def example_lines(example: Example) -> str:
    return f"Question: {_flat(example.question)}\n```sql\n{example.sql.strip()}\n```"


def _flat(text: str) -> str:
    return one_line(" ".join(text.split()))

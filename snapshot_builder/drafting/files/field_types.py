"""Choosing each column's field: the narrowest that ingest accepts for every row."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.drafting.answers import Answers, Question
from snapshot_builder.drafting.column_roles import has_word, is_digit_string, is_id, is_measure
from snapshot_builder.drafting.files.cells import Cells
from snapshot_builder.drafting.files.number_types import CODE, number_typing
from snapshot_builder.drafting.files.time_types import ZONE_TO_ASK, time_typing
from snapshot_builder.drafting.files.values import NULLS, NULLS_IN_TEXT, Typing, Values, all_match, any_match
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.ingest.readers.batches import Fault
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.fields import TIME_TYPES, SourceField

_FIRST_ROWS = 512
_MOST_ODD = 10
_NUMBER_OR_DATE = r"^[^\pL0-9]{0,3}([A-Z]{3} )?[0-9][0-9.,/:T -]*( [A-Z]{3}|[^\pL0-9]{0,3})$"
_QUESTIONS = {
    "dates": "does not show the order of day and month",
    "decimal_mark": "does not show its decimal mark",
}


@dataclass
class FieldTypes:
    cells: Cells
    answers: Answers
    fields: dict[str, SourceField] = field(default_factory=dict)
    remarks: list[Remark] = field(default_factory=list)
    # The columns of digits that are text.
    codes: set[str] = field(default_factory=set)

    def choose(self) -> None:
        self._table = self.cells.table
        typings = {name: self._typing(name) for name in self.cells.headers}
        for name, typing in typings.items():
            shown = {
                next(iter(t.fields))
                for t in typings.values()
                if t.question == typing.question and len(t.fields) == 1
            }
            chosen = self._settled(name, typing, shown)
            if chosen.zone == ZONE_TO_ASK:
                chosen = chosen.model_copy(
                    update={"zone": self.answers.zone_for(f"{self.cells.group.name}.{name}")}
                )
            self.fields[name] = chosen
            if (
                chosen.type in ("integer", "decimal")
                and has_word(name, "date|datum|time|timestamp|at|on")
                and self._counts_time(name)
            ):
                self._remark(
                    name,
                    "It stays a number, though it may count days or seconds since some date.",
                    "not_declared",
                )
            if typing.remark:
                self._remark(name, typing.remark, "not_declared" if chosen.type == "text" else "read_as")

    def keep_as_text(self, name: str) -> None:
        """Make text of whole numbers, if they are written as such."""
        text = SourceField(type="text", nulls=self.fields[name].nulls)
        values = self._values(name)
        if not any_match(values.plain, r"[0-9]\.") and values.suit(text):
            self.fields[name] = text

    def _counts_time(self, name: str) -> bool:
        """Whether its first values are as large as Excel's days, or as the seconds since 1970, are today."""
        return all_match(
            _without_nulls(self._values(name, _FIRST_ROWS)).text, r"[3-5][0-9]{4}(\.[0-9]+)?|1[0-9]{9,}"
        )

    def _values(self, name: str, rows: int | None = None) -> Values:
        table = self._table[:rows]
        return Values.distinct(table[f"text:{name}"], table[f"kind:{name}"])

    def _typing(self, name: str) -> Typing:
        text = self._table[f"text:{name}"]
        first = _without_nulls(self._values(name, _FIRST_ROWS))
        # Most text shows itself in the first rows, which spares finding its distinct values.
        if len(first) and not self._typed(name, first, has_gaps=True) and not _mostly_numbers(first):
            return self._as_text(name, "")
        everything = self._values(name)
        values = _without_nulls(everything)
        nulls = tuple(each for each in NULLS if pc.index(everything.text, each).as_py() >= 0)
        typing = self._typed(name, values, has_gaps=bool(nulls or text.null_count)) if len(values) else None
        if typing is None and len(values) and not is_id(name) and _mostly_numbers(values):
            typing, odd = self._without_odd_values(name, values)
            nulls += odd
        if typing is CODE:
            self.codes.add(name)
        if typing is None or all(each.type == "text" for each in typing.fields.values()):
            return self._as_text(name, typing.remark if typing else self._why_text(name, values))
        return typing._replace(
            fields={key: own.model_copy(update={"nulls": nulls}) for key, own in typing.fields.items()}
        )

    def _typed(self, name: str, values: Values, *, has_gaps: bool) -> Typing | None:
        if all_match(values.text, "(?i)true|false|yes|no|y|n|t|f"):
            # Alone, F may be a sex and NO a country.
            words = {each.lower() for each in values.text.to_pylist()}
            is_boolean = words <= {"true", "false"} or words in ({"yes", "no"}, {"y", "n"}, {"t", "f"})
            return Typing.of(SourceField(type="boolean")) if is_boolean else None
        pieces, header = self.cells.group.pieces, self.cells.headers[name]
        is_typed_text = all(each.file.ending in (".parquet", ".jsonl", ".ndjson", ".json") for each in pieces)
        if typing := time_typing(name, values):
            return typing
        if is_typed_text and not values.kind_names and all_match(values.text, "[0-9]+") and is_id(name):
            return CODE
        scale = max(piece.scales.get(header, 0) for piece in pieces)
        return number_typing(name, values, has_gaps=has_gaps, scale=scale)

    def _without_odd_values(self, name: str, values: Values) -> tuple[Typing | None, tuple[str, ...]]:
        """Amounts and dates do not become text unasked for the sake of a few words: SQL would misread that text."""
        is_usual = pc.match_substring_regex(values.text, _NUMBER_OR_DATE)
        odd = tuple(dict.fromkeys(values.text.filter(pc.invert(is_usual))[: _MOST_ODD + 1].to_pylist()))
        typing = self._typed(name, values.where(is_usual), has_gaps=True) if odd else None
        if (
            not typing
            or typing.field.type == "text"
            or (typing.field.type == "integer" and not is_measure(name))
        ):
            return None, ()
        choices = {"null": f"{listing(map(repr, odd), 3)}: no value"} if len(odd) <= _MOST_ODD else {}
        choices["text"] = "The column is text, which cannot be summed or compared as the others would be"
        kind = "times" if typing.field.type in TIME_TYPES else "numbers"
        about = self.cells.group.name, name
        text = f"{'.'.join(about)} holds {kind}, but {self._place(name, odd[0])} has {odd[0][:40]!r}."
        return (
            (typing, odd)
            if self.answers.settle(Question("odd_values", about, text, choices)) == "null"
            else (None, ())
        )

    def _as_text(self, name: str, remark: str) -> Typing:
        text = self._table[f"text:{name}"]
        nulls = tuple(each for each in NULLS_IN_TEXT if pc.index(text, each).as_py() >= 0)
        return Typing.of(SourceField(type="text", nulls=nulls), remark)

    def _why_text(self, name: str, values: Values) -> str:
        """Name what keeps a column of mostly numbers or dates from having their type."""
        if is_id(name) or is_digit_string(name) or not len(values) or not _mostly_numbers(values):
            return ""
        if all_match(values.text, r"[0-9]{1,2}:[0-9:.]+|[0-9]{4}-[0-9]{2}|[0-9]+(\.[0-9]+){3}"):
            return ""
        shapes = pc.replace_substring_regex(values.text, "[0-9]+", "9")
        counts = sorted(pc.value_counts(shapes).to_pylist(), key=lambda each: -each["counts"])
        usual, odd = (values.text[pc.index(shapes, counts[at]["values"]).as_py()].as_py() for at in (0, -1))
        if len(
            words := values.text.filter(pc.invert(pc.match_substring_regex(values.text, _NUMBER_OR_DATE)))
        ):
            odd = words[0].as_py()
        # Lines rather than values, since remarks go into the contract.
        places = listing(dict.fromkeys(self._place(name, each) for each in (usual, odd)))
        return f"It is text, since no one number or date format fits all its values. See {places}."

    def _place(self, name: str, value: str) -> str:
        row = pc.index(pc.utf8_trim_whitespace(self._table[f"text:{name}"]), value).as_py()
        return (
            f"line {self._table['line'][row]} of {self.cells.group.pieces[self._table['piece'][row].as_py()]}"
        )

    def _settled(self, name: str, typing: Typing, shown: set[str]) -> SourceField:
        """`shown` has the answers that other columns of the table give by their values."""
        about = self.cells.group.name, name
        given = self.answers.given(typing.question, *about) if typing.question else None
        if len(typing.fields) == 1:
            return typing.field
        values = self._values(name)
        values = values.where(pc.invert(pc.is_in(values.text, pa.array(typing.field.nulls, pa.string()))))
        if not given:
            for answers in self._evidence(values, typing, shown):
                if len(answers) == 1 and answers <= typing.fields.keys():
                    return typing.fields[next(iter(answers))]
        readings = {
            key: values.convert(own).values.cast(pa.string()).to_pylist()
            for key, own in typing.fields.items()
        }
        row = next(
            (at for at, each in enumerate(zip(*readings.values(), strict=True)) if len(set(each)) > 1), 0
        )
        example = values.text[row].as_py()
        choices = {key: f"{example} is {own[row]}" for key, own in readings.items()}
        text = f"{'.'.join(about)} {_QUESTIONS[typing.question]}, as in {self._place(name, example)}."
        return typing.fields[self.answers.settle(Question(typing.question, about, text, choices))]

    def _evidence(self, values: Values, typing: Typing, shown: set[str]) -> Iterator[set[str]]:
        yield shown
        pieces = self.cells.group.pieces
        if typing.question == "decimal_mark":
            # With a point before thousands, small numbers would have none, and commas would not separate.
            is_usual = all(each.separator in (",", None) and each.file.ending != ".xlsx" for each in pieces)
            if is_usual and not shown and all_match(values.plain, r".*\..*"):
                yield {"point"}
            return
        if periods := [piece.file.period for piece in pieces if piece.file.period]:
            yield {
                order
                for order, own in typing.fields.items()
                if all(
                    any(first <= day < end for first, end in periods)
                    for day in pc.unique(
                        values.convert(own).values.cast(pa.timestamp("us")).cast(pa.date32())
                    ).to_pylist()
                )
            }

    def _remark(self, name: str, message: str, kind: str) -> None:
        self.remarks.append(
            Remark.model_validate(
                {"kind": kind, "table": self.cells.group.name, "column": name, "message": message}
            )
        )

    def typed_batches(self) -> Iterator[dict[str, pa.Array]]:
        """Yield all rows in their types, with the `piece` of each under the empty name."""
        for start in range(0, max(1, len(self._table)), 2**17):
            part = self._table[start : start + 2**17]
            batch = {"": part["piece"].combine_chunks()}
            for name, own in self.fields.items():
                values = Values(*(part[f"{each}:{name}"].combine_chunks() for each in ("text", "kind")))
                batch[name], breaches = values.convert(own)
                for rule, rows, mend in breaches:
                    row = pc.index(rows, True).as_py()
                    fault = Fault(
                        rule, part["line"][row].as_py(), name, values.text[row].as_py(), _mend(rule, mend)
                    )
                    raise self.cells.refusal(self.cells.group.pieces[batch[""][row].as_py()], fault)
            yield batch


def _mend(rule: str, mend: str) -> str:
    mixed = (
        "The column mixes text with numbers or dates that the sheet formats. Make its cells all of one kind."
    )
    return mixed if rule == "formatted_cell" else mend


def _without_nulls(values: Values) -> Values:
    return values.where(pc.invert(pc.is_in(values.text, pa.array(NULLS))))


def _mostly_numbers(values: Values) -> bool:
    return bool(2 * pc.match_substring_regex(values.text, _NUMBER_OR_DATE).true_count > len(values))

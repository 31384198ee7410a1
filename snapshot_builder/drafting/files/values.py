"""A column's distinct values, and whether ingest would accept them all as some field."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse.field_checks import check_batch
from snapshot_builder.ingest.parse.values import Converted
from snapshot_builder.ingest.readers.batches import TextBatch
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.time import now

# Among words, only these are sure to mean no value: NA is also Namibia.
NULLS_IN_TEXT = ("NULL", "\\N")
NULLS = (
    *NULLS_IN_TEXT,
    *("null", "Null", "(null)", "<null>", "nil", "None", "none", "NA", "N/A", "n/a", "n.a.", "#N/A", "<NA>"),
    *("NaN", "nan", "NaT", "-", "--", "\u2013", "\u2014", "?", ".", "0000-00-00", "0000-00-00 00:00:00"),
)
_FIRST_TRIED = 64


class Typing(NamedTuple):
    """The ways to read a column that suit all its values. Several are named by the answers to a question."""

    fields: dict[str, SourceField]
    # The key of that question. With one field, that one shows how the table's other columns are written.
    question: str = ""
    remark: str = ""

    @classmethod
    def of(cls, field: SourceField, remark: str = "") -> Self:
        return cls({"": field}, remark=remark)

    @property
    def field(self) -> SourceField:
        return next(iter(self.fields.values()))


@dataclass(frozen=True)
class Values:
    text: pa.Array
    # What the file itself says that each is, as in `readers.kinds`.
    kinds: pa.Array

    @classmethod
    def distinct(cls, text: pa.ChunkedArray, kinds: pa.ChunkedArray) -> Self:
        """Return the trimmed values that are not blank."""
        pairs = (
            pa.table({"text": text, "kind": kinds})
            .group_by(["text", "kind"], use_threads=False)
            .aggregate([])
        )
        own = cls(pc.utf8_trim_whitespace(pairs["text"].combine_chunks()), pairs["kind"].combine_chunks())
        return own.where(pc.not_equal(own.text, ""))

    def __len__(self) -> int:
        return len(self.text)

    def where(self, rows: pa.Array) -> Self:
        return type(self)(self.text.filter(rows), self.kinds.filter(rows))

    @cached_property
    def plain(self) -> pa.Array:
        """The values that are only text, and so may be spelt in any way."""
        return self.text.filter(pc.is_null(self.kinds))

    @cached_property
    def kind_names(self) -> list[str]:
        return list(pc.unique(self.kinds).drop_null().to_pylist())

    def convert(self, field: SourceField) -> Converted:
        kinds = {"v": self.kinds} if self.kinds.null_count < len(self) else {}
        source = Source.model_construct(fields={"v": field.model_copy(update={"optional": True})})
        typed, breaches = check_batch(
            TextBatch(pa.arange(0, len(self)), {"v": self.text}, kinds=kinds), source, now()
        )
        return Converted(typed["v"], [breach for _, breach in breaches])

    def suit(self, field: SourceField) -> bool:
        few = type(self)(self.text[:_FIRST_TRIED], self.kinds[:_FIRST_TRIED])
        return not few.convert(field).breaches and (len(few) == len(self) or not self.convert(field).breaches)

    def first_suited(self, fields: Iterable[SourceField]) -> SourceField | None:
        return next(filter(self.suit, fields), None)


def any_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(text, pattern).true_count)


def all_match(text: pa.Array, pattern: str) -> bool:
    return all(
        not pc.match_substring_regex(each, f"^(?:{pattern})$").false_count
        for each in (text[:_FIRST_TRIED], text)
    )

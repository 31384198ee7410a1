"""When a binary float is too coarse for a field."""

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.columns import Flaw
from snapshot_builder.spec.fields import SourceField

# Below these, a float holds every integer.
_EXACT_BELOW = {kinds.FLOAT16: 2**11, kinds.FLOAT32: 2**24, kinds.FLOAT64: 2**53}

INEXACT = Flaw(
    "inexact_number",
    "A floating-point number this large may have lost digits. Deliver it as an integer, a decimal or text.",
)
_NOT_FINITE = Flaw(
    "not_a_number",
    "NaN and infinity are not values. Deliver null where there is none, or list this under the field's `nulls`.",
)


def exact_below(limit: int, field: SourceField) -> float:
    """Return the size from which a float that holds every integer below `limit` is too coarse for a field."""
    return float("inf") if field.type == "real" else limit / 10.0 ** (field.scale or 0)


def float_breaches(text: pa.Array, kind: str, field: SourceField) -> list[Breach]:
    if field.nulls:
        text = pc.if_else(pc.is_in(text, pa.array(field.nulls)), None, text)
    sizes = pc.abs(text.cast(pa.float64()))
    finite = pc.is_finite(sizes)
    coarse = pc.greater_equal(sizes, exact_below(_EXACT_BELOW[kind], field))
    return [_NOT_FINITE.at(pc.invert(finite)), INEXACT.at(pc.and_(finite, coarse))]

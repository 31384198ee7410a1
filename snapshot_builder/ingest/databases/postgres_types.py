"""How each PostgreSQL type is read. The server converts, so the driver meets only a few plain types."""

import re
from typing import NamedTuple

from snapshot_builder.ingest.databases.reader import Reading
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, likely_scales
from snapshot_builder.spec.model import quote


class Option(NamedTuple):
    """One way to read a column, and the condition that every value must meet for it to lose nothing."""

    reading: Reading
    holds: str = "true"


def options_for(name: str, declared: str, wanted: str | None) -> list[Option]:
    """List the ways to read a column, best first. The last one suits any value."""
    value, kind = quote(name), re.sub(r"\(.*\)", "", declared)
    if kind in ("smallint", "integer", "bigint", "oid"):
        return [Option(Reading("integer", f"{value}::int8"))]
    if kind in ("boolean", "bytea"):
        return [Option(Reading("blob" if kind == "bytea" else kind, f"{value}::{kind}"))]
    if kind in ("real", "double precision"):
        # Through text, a 4-byte 0.1 stays 0.1 and does not become 0.10000000149.
        double = f"{value}::text::float8" if kind == "real" else f"{value}::float8"
        remark = "It holds NaN, which SQLite lacks. Those values are the text 'NaN', which sums read as 0."
        return [
            Option(Reading("real", double), f"{value} <> 'NaN'"),
            Option(Reading("any", double, remarks=(remark,))),
        ]
    if kind in ("numeric", "money"):
        scale = re.search(r",([1-9]\d*)\)", declared)
        return _numeric(f"{value}::numeric", 2 if kind == "money" else int(scale[1]) if scale else 0, wanted)
    if kind in ("date", "timestamp with time zone"):
        return _dated(value, kind)
    return [Option(_as_text(value, kind))]


def _text(sql: str, remark: str | None = None, collation: str | None = None) -> Reading:
    return Reading("text", f'({sql}) COLLATE "C"', collation, (remark,) if remark else ())


def _numeric(value: str, scale: int, wanted: str | None) -> list[Option]:
    whole = Option(
        Reading("integer", f"{value}::int8"),
        f"{value} = trunc({value}) AND abs({value}) < 9223372036854775808",
    )
    remark = f"Some values have over {DECIMAL_DIGITS} digits, so it is real. Each keeps them, but sums are approximate."
    real = Option(
        Reading("real", f"{value}::float8", remarks=(remark,)),
        f"CASE WHEN abs({value}) BETWEEN 1e-300 AND 1e300 THEN {value}::float8::text::numeric = {value} "
        f"ELSE {value} = 0 END",
    )
    exact = Option(_text(f"{value}::text", "No number type holds all its values, so they are exact text."))
    if wanted == "text":
        return [exact]
    # A dump keeps the doubles, from which a build takes the decimals back. Only a draft needs their scale.
    decimals = [
        Option(
            Reading("real", f"{value}::float8", scale=each),
            f"{value} = round({value}, {each}) AND abs({value}) < 1e{DECIMAL_DIGITS - each}",
        )
        for each in (() if wanted else likely_scales(scale))
    ]
    return [*decimals, real, whole, exact] if scale else [whole, *decimals, real, exact]


def _dated(value: str, kind: str) -> list[Option]:
    ordinary = f"{value} >= '1000-01-01' AND {value} < '10000-01-01'"
    remark = "It holds infinity or a year outside 1000 to 9999, so it is text."
    if kind == "date":
        return [Option(Reading("date", f"{value}::date"), ordinary), Option(_text(f"{value}::text", remark))]
    utc = f"({value} AT TIME ZONE 'UTC')"
    spelt = f"""CASE WHEN {ordinary} THEN to_char({utc}, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') ELSE {value}::text END"""
    return [
        Option(Reading("timestamp", utc), f"{ordinary} AND {value} = date_trunc('second', {value})"),
        Option(Reading("timestamp_us", utc), ordinary),
        Option(_text(spelt, remark)),
    ]


def _as_text(value: str, kind: str) -> Reading:
    if kind in ("text", "character varying", "name", "uuid", "json", "jsonb"):
        return _text(f"{value}::text")
    if kind == "array":
        return _text(f"to_json({value})::text", "Its arrays are JSON text.")
    # A cast to text would drop a character(n)'s padding, and add a mask to an inet.
    printed = f"CASE WHEN num_nulls({value}) = 0 THEN format('%s', {value}) END"
    if kind in ("character", "bpchar"):
        return _text(printed, collation="rtrim")
    if kind == "citext":
        return _text(printed, "Queries ignore the case of its ASCII letters only.", "nocase")
    remarks = {
        "enum": "Its labels are text, and sort as text.",
        "timestamp without time zone": "Its times have no zone, so they stay text: YYYY-MM-DD HH:MM:SS.",
    }
    return _text(printed, remarks.get(kind, f"Its {kind} values are text, and compare as text."))

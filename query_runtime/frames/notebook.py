"""How a result shows in a notebook. Every value, name and message is escaped."""

from decimal import Decimal
from html import escape

from query_runtime.results import Result, ResultColumn, Value
from snapshot_builder.spec.errors import counted

_MOST_ROWS = 30
_LONGEST_CELL = 200


def as_html(result: Result) -> str:
    parts = [f"<p><strong>{_text(result.outcome)}</strong>: {_text(_coverage(result))}</p>"]
    if result.error:
        parts.append(f"<pre>{_text(result.error.code)}: {_text(result.error.message)}</pre>")
    parts += (f"<p>{_text(line)}</p>" for line in result.remarks())
    if result.rows is not None:
        head = "".join(f"<th>{_text(_heading(column))}</th>" for column in result.columns)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in result.rows[:_MOST_ROWS])
        parts.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
        shown = f", of which the first {_MOST_ROWS} are shown" if len(result.rows) > _MOST_ROWS else ""
        parts.append(f"<p>{counted(len(result.rows), 'row')}{shown}.</p>")
    if result.notices:
        items = (f"<li>{_text(each.code)}: {_text(each.message)}</li>" for each in result.notices)
        parts.append(f"<ul>{''.join(items)}</ul>")
    # MathJax would set the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _coverage(result: Result) -> str:
    read = [
        f"{each.get('name', 'snapshot')} {each['snapshot']}, cutoff {each['cutoff']}"
        for each in result.snapshots
    ]
    if len(read) > 4 and result.is_series:
        read = [f"{len(read):,} snapshots, from {read[0]} to {read[-1]}"]
    return f"{'; '.join(read) or 'no snapshot was read'}; query {result.query_id}"


def _heading(column: ResultColumn) -> str:
    return f"{column.name} ({column.unit})" if column.unit else column.name


def _cell(value: Value) -> str:
    if value is None:
        return "<td><em>NULL</em></td>"
    text = f"{value:f}" if isinstance(value, Decimal) else str(value)
    text = f"x'{value.hex()}'" if isinstance(value, bytes) else text
    return f"<td>{_text(text[:_LONGEST_CELL])}{'…' if text[_LONGEST_CELL:] else ''}</td>"


def _text(text: str) -> str:
    return escape(text.encode(errors="backslashreplace").decode())

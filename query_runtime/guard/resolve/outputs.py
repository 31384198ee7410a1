"""The select list: its stars, the names that SQLite gives its columns, and references back to them."""

from collections.abc import Sequence

from sqlglot import exp

from query_runtime.guard.limits import MAX_COLUMNS, too_complex
from query_runtime.guard.parse.parser import token_index
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.resolve import scopes
from query_runtime.guard.resolve.expressions import ExpressionReader
from query_runtime.guard.tree import Node, Output, Select, Statement
from snapshot_builder.spec.errors import Invalid, counted


def read_outputs(reader: ExpressionReader, items: Sequence[exp.Expr]) -> int:
    """Fill the select's outputs, and return their first token."""
    statement, text, select = reader.statement, reader.statement.text, reader.scope.select
    for item in items:
        if type(item) is exp.Column and text.tokens[token_index(text, item.args["this"])].key == "*":
            select.outputs += expand_star(statement, select, *reader.name_span(item))
            if len(select.outputs) > MAX_COLUMNS:
                raise too_complex(f"a select list has more than {MAX_COLUMNS:,} columns")
        elif type(item) is exp.Alias:
            alias = text.tokens[token_index(text, item.args.get("alias"))].text
            select.outputs.append(Output(reader.read(item.args["this"]), alias, alias, aliased=True))
        else:
            select.outputs.append(_unaliased(statement, reader.read(item)))
    return select.outputs[0].node.first


def _unaliased(statement: Statement, node: Node) -> Output:
    text = statement.text
    # SQLite's name runs up to the next token, so it includes a comment after the expression.
    following = text.tokens[min(node.last + 1, len(text.tokens) - 1)]
    written = text.sql[text.tokens[node.first].start : following.start].rstrip(" \t\n\v\f\r")
    core = node
    while core.op == "collate":
        core = core.args[0]
    # A column that a FULL JOIN merges is a call whose arguments share one token.
    is_merged = core.op == "call" and len(core.args) > 1 and core.args[0].first == core.args[1].first
    # While SQLite names a subquery's columns, TRUE and FALSE are still names.
    if core.op not in ("column", "alias") and not is_merged and not isinstance(core.value, bool):
        return Output(node, written, written, named_by_text=True)
    typed = next(text.tokens[at].text for at in range(core.last, -1, -1) if text.tokens[at].key != ")")
    return Output(node, node.name if node.op == "column" else written, typed)


def expand_star(statement: Statement, select: Select, first: int, last: int) -> list[Output]:
    text, is_qualified = statement.text, first != last
    sources = (
        scopes.sources_called(select.sources, text.tokens[last - 2].text) if is_qualified else select.sources
    )
    if not sources:
        raise Invalid("unknown_table", f"{text.excerpt(first, last)} stands for no table. Add it to FROM.")
    outputs = []
    for source in sources:
        later = select.sources[select.sources.index(source) + 1 :]
        filled_from_right = {
            name for each in later for name, kind in each.merged.items() if kind in ("right", "full")
        }
        for folded, (name, _) in source.columns.items():
            if folded in source.merged and not is_qualified:
                continue
            merging = [each for each in later if folded in each.merged] if folded in filled_from_right else []
            node = scopes.column_among(statement, [source, *merging], folded, first, last)
            assert node
            outputs.append(Output(node, name, name, aliased=True))
    return outputs


def output_at(statement: Statement, select: Select, term: Node) -> Node | None:
    """Return the output that a term of GROUP BY or ORDER BY gives by number, if it is a number."""
    core = term
    while core.op in ("collate", "plus"):
        core = core.args[0]
    if core.op != "literal" or type(core.value) is not int or core.value >= 2**31:
        return None
    if not 1 <= core.value <= len(select.outputs):
        raise Invalid(
            "unknown_column",
            f"{statement.excerpt(core)} is not a position in a select list of "
            f"{counted(len(select.outputs), 'column')}.",
        )
    output = select.outputs[core.value - 1].node
    if term.op == "collate":
        return statement.add(Node("collate", term.first, term.last, (output,), name=term.name))
    return output


def compound_order_position(readers: Sequence[ExpressionReader], parsed: exp.Expr) -> None:
    """Match a term of a compound's ORDER BY with an output of any arm.

    An expression is replaced by the output's number, since an edit to either would break the match.
    """
    statement, failure = readers[0].statement, None
    while type(parsed) is exp.Collate:
        parsed = parsed.args["this"]
    for reader in readers:
        if reader.names_an_output(parsed):
            return
        select = reader.scope.select
        try:
            with statement.set_aside():
                term = reader.read(parsed)
        except Invalid as error:
            failure = failure or error
            statement.budget.spend(5_000)
            continue
        if output_at(statement, select, term):
            return
        for position, output in enumerate(select.outputs, 1):
            if _same(statement, term, output.node):
                if term.op != "column":
                    statement.replacements[term.first, term.last] = f" {position} "
                return
        failure = Invalid(
            "unknown_column",
            f"{statement.excerpt(term)} is not a column of the compound select. "
            "Order by a column's name or number.",
        )
    assert failure
    raise failure


def _same(statement: Statement, one: Node, other: Node) -> bool:
    pending = [(one, other)]
    while pending:
        statement.budget.spend(2)
        left, right = (node.unaliased() for node in pending.pop())
        if right.op == "collate" and left.op != "collate":
            right = right.args[0]
        if _identity(left) != _identity(right):
            return False
        pending.extend(zip(left.args, right.args, strict=True))
    return True


def _identity(node: Node) -> tuple[object, ...]:
    return node.op, fold(node.name), repr(node.value), node.source, node.query, len(node.args)

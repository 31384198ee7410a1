"""Name the values in a query, so that equal expressions are one variable."""

from collections.abc import Hashable, Iterable, Sequence

from query_runtime.guard.analysis.collations import BINARY
from query_runtime.guard.analysis.lineage import reach
from query_runtime.guard.tree import Node, Source, Statement

# A Source or Select stands for its row, (source, name) for a column, and a number for any other expression.
Variable = Hashable


def column_variable(source: Source, name: str) -> Variable:
    return source, name


def under(collation: str, variable: Variable) -> Variable:
    """Stand for a value as far as a collation tells values apart."""
    return variable if collation == BINARY else (collation, variable)


def compared_column(source: Source, name: str) -> Variable:
    """Stand for a table's column under its own collation, by which the builder checks its keys."""
    assert source.table
    column = source.table.columns.get(name)
    return under((column and column.collation) or BINARY, column_variable(source, name))


class Variables:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._by_node: dict[Node, Variable] = {}
        numbers: dict[Hashable, int] = {}
        statement.budget.spend(2 * len(statement.nodes))
        for node in statement.nodes:
            if node.source:
                self._by_node[node] = column_variable(node.source, node.name)
            elif node.op == "alias":
                self._by_node[node] = self._by_node[node.feeds[0]]
            elif node.aggregation or node.query:
                self._by_node[node] = node
            else:
                shape = (node.op, node.name, repr(node.value), *map(self.of, node.args))
                self._by_node[node] = numbers.setdefault(shape, len(numbers))

    def of(self, node: Node) -> Variable:
        return self._by_node[node]

    def inputs(self, nodes: Iterable[Node]) -> list[Node]:
        """List the columns and aggregates that decide the values of these expressions."""
        return [node for node in reach(self.statement, nodes, _operands) if node.source or node.aggregation]


def _operands(node: Node) -> Sequence[Node]:
    if node.source or node.aggregation:
        return ()
    return node.query.correlated if node.query else (*node.args, *node.feeds)

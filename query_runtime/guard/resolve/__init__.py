"""From a syntax tree to a query in which every name is bound."""

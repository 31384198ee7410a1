"""DuckDB and Arrow, set up the one way that every stage uses them."""

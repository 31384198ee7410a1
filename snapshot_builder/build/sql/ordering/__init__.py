"""Making a contract's SQL give the same rows in whatever order DuckDB meets its input."""

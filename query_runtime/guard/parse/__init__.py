"""From text to a syntax tree, read as SQLite reads it."""

"""A reader per file format. Each yields rows as text, for the one set of field checks."""

"""A trial of `ask` against the same model given only the schema. README.md has the method."""

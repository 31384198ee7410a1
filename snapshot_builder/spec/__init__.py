"""The vocabulary that the builder and the query runtime share."""

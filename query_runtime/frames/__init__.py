"""A finished result as an Arrow table, a DataFrame or HTML."""

"""Testing what a model has assumed, on the caller's own rows.

Each verdict holds names, counts and the model's own values, and no value from a row, so a model may read it.
"""

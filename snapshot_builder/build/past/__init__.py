"""Winding a later dump back to a cutoff, by the `history` of its tables."""

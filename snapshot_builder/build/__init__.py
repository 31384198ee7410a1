"""Folding events at a cutoff, checking the result, and publishing it."""

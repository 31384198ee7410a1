"""Proving and tending the history: verify, diff, prune and restore."""

"""Exact, replayable answers about business data as it stood at a cutoff."""

"""Drafting from data files: which make one table, how they are laid out, their types, and how they relate."""

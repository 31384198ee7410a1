"""Storing a file as the cells that were delivered."""

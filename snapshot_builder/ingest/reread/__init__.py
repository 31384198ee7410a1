"""Bringing a source's events in line with an edited contract."""

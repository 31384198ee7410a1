"""Cutting SQLite extracts from snapshots, and caching them."""

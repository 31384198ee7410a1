"""Drafting a contract from a database or from files."""

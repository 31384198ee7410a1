"""Erasing personal values from all that a project holds: the store, the audit log and every cache."""

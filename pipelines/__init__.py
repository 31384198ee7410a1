"""Dagster definitions generated from a project's contract."""

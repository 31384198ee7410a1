"""Runs untrusted SQL on one extract at a time, in confined worker processes."""

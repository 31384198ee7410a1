"""Analysing a contract's SQL: its syntax, what it reads, and whether it keeps entities apart or depends on order."""

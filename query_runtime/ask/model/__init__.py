"""Talking to a language model: what it is told, how it is reached, and how its reply is read."""

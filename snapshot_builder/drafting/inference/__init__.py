"""Inferring the references that nobody declared, from names and from contained values."""

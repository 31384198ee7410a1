"""Erasing values from the store: `plan` works out what replaces them, and `finish` deletes what held them."""

"""Which rows count, by the identity that a source declares."""

"""The journal and the content-addressed files that it refers to."""

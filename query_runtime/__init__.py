"""The half that runs callers' SQL. It sees extracts, never a snapshot."""

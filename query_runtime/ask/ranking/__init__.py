"""Which tables and columns a question is likely to need. Nothing here knows of callers or grants."""

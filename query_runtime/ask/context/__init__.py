"""What a model is shown of one caller's catalog, for one question."""

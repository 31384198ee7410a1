"""The SQLAlchemy dialect, for versions 1.4 and 2."""

"""Exact, replayable answers about business data as it stood at a cutoff."""

from snapshot_builder.spec.errors import Outcome, StillframeError
from stillframe.opening import open

__all__ = ["Outcome", "StillframeError", "open"]

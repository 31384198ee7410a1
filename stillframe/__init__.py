"""Exact, replayable answers about business data as it stood at a cutoff."""

from stillframe.opening import open
from snapshot_builder.spec.errors import Outcome, StillframeError

__all__ = ["Outcome", "StillframeError", "open"]

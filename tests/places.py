"""Where tests find the example and the shared data."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
EXAMPLE = REPOSITORY / "data" / "orders"
CASES = REPOSITORY / "tests" / "cases"


def need(available, reason):
    """Skip on a user's machine, but fail in CI, where everything must be there."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def public_data(name):
    path = REPOSITORY.parent / "shared" / "public-data" / name
    need(path.exists(), f"needs the public data set {name} in ../shared/public-data")
    return path

"""Owner-only folders whose names survive a power cut. The store and the audit log both need them."""

from pathlib import Path

from snapshot_builder.spec.durable import sync_path


def make_private_folder(path: Path, *, durably: bool = True) -> Path:
    """Create a folder, and any missing parents, for the owner alone."""
    if not path.is_dir():
        make_private_folder(path.parent, durably=durably)
        path.mkdir(mode=0o700, exist_ok=True)
        if durably:
            sync_path(path.parent)
    return path

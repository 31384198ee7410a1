"""Reads a time zone's rules on behalf of workers, which can open no file."""

import zoneinfo
from functools import cache
from pathlib import Path

from snapshot_builder.spec.errors import Invalid


@cache
def zone_file(name: str) -> bytes:
    """Return the file that `zoneinfo`, and so pendulum, reads for this zone: the system's, else tzdata's."""
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid("bad_time_zone", f"{name!r} is not an IANA time zone such as Europe/London.") from None
    for folder in zoneinfo.TZPATH:
        if (path := Path(folder, name)).is_file():
            return path.read_bytes()
    from importlib.resources import files

    return files("tzdata").joinpath(f"zoneinfo/{name}").read_bytes()

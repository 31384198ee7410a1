"""Parts of a model's replies."""

import json


def part(label, **fields):
    return f"\n{label} {json.dumps(fields)}"


def period(first, last, **more):
    return part("PERIODS", window={"first": first, "last": last, **more})


SEPTEMBER = period("2026-09-01", "2026-09-30")
LAST_7_DAYS = period("today, -7 days", "today, -1 day", words="the last 7 days")

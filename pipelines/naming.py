"""The names, versions and partitions that a contract gives its Dagster definitions."""

import hashlib
import re
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from importlib.metadata import version

import dagster as dg

from snapshot_builder.spec.contract import Contract


@dataclass(frozen=True)
class Naming:
    contract: Contract
    first_day: date

    @property
    def group(self) -> str:
        return self.contract.name.replace("-", "_")

    @cached_property
    def code_version(self) -> str:
        return f"{version('stillframe')}-{self.contract.digest[:12]}"

    def events(self, source: str) -> dg.AssetKey:
        return dg.AssetKey([self.group, f"validated_{source}"])

    @property
    def snapshot(self) -> dg.AssetKey:
        return dg.AssetKey([self.group, "snapshot"])

    @property
    def extract(self) -> dg.AssetKey:
        return dg.AssetKey([self.group, "authorized_extract"])

    @cached_property
    def partitions(self) -> dg.TimeWindowPartitionsDefinition:
        """A key is the local date of a cutoff.

        Dagster's windows are whole days here, and only supply the keys; `Contract.cutoff_on` gives the
        instant. Without `end_offset`, today's key would not exist until tomorrow.
        """
        start, zone = str(self.first_day), self.contract.time_zone
        if self.contract.cadence.every == "day":
            return dg.DailyPartitionsDefinition(start, timezone=zone, end_offset=1)
        return dg.TimeWindowPartitionsDefinition(
            start=start, timezone=zone, fmt="%Y-%m-%d", cron_schedule=f"0 0 {self.cron_days()}", end_offset=1
        )

    def cron_days(self, later: int = 0) -> str:
        """Write the last three fields of a cron schedule for the cadence's days or, with 1, the days after them."""
        cadence, first = self.contract.cadence, self.first_day
        if cadence.every != "month":
            return "* * *" if cadence.every == "day" else f"* * {(first.isoweekday() + later) % 7}"
        if cadence.day == "last":
            return "1 * *" if later else "L * *"
        # The day after 28 February can be 1 March.
        return "1,29 * *" if first.day + later == 29 else f"{first.day + later} * *"

    def partition_of(self, cutoff: datetime) -> str | None:
        day = self.contract.day_of_cutoff(cutoff)
        return str(day) if day and day >= self.first_day and self.contract.publishes_on(day) else None


def check_name(rule: str) -> str:
    """Dagster allows only letters, digits and underscores. A digest keeps apart what that would merge."""
    plain = rule.replace(".", "__")
    if re.fullmatch(r"[A-Za-z0-9_]+", plain) and "__" not in rule:
        return plain
    return f"{re.sub(r'[^A-Za-z0-9]', '_', rule)[:80]}_{hashlib.sha256(rule.encode()).hexdigest()[:6]}"

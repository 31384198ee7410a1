"""What a project's files say about its definitions: names, versions and partitions. This reads no journal."""

import hashlib
import re
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Self

import dagster as dg

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.contract_file import CONTRACT_FILE, load_contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.settings import Settings, load_settings
from snapshot_builder.spec.time import to_local
from stillframe.first_data import FirstDataNote

# Where the partitions start while nothing says when the data does, so that one run can deliver and build.
_EARLY_ENOUGH = date(2000, 1, 1)


@dataclass(frozen=True)
class Dataset:
    folder: Path
    contract: Contract
    settings: Settings
    name: str
    is_partitioned: bool
    # Whether it has the code location to itself.
    is_alone: bool

    @classmethod
    def load(
        cls,
        folder: Path | str,
        name: str | None = None,
        *,
        is_partitioned: bool = True,
        is_alone: bool = False,
    ) -> Self:
        folder = Path(folder).resolve()
        if not (folder / CONTRACT_FILE).is_file():
            raise Invalid(
                "not_a_project",
                f"{folder} has no {CONTRACT_FILE}. Give the folder of a Stillframe project, or start one with: "
                "stillframe init DIR --example orders",
            )
        if name is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise Invalid(
                "bad_request", f"The name {name!r} must be a letter, then letters, digits or underscores."
            )
        contract = load_contract(folder)
        name = name or contract.name.replace("-", "_")
        return cls(folder, contract, load_settings(folder), name, is_partitioned, is_alone)

    def named(self, job: str) -> str:
        """Name a job, schedule or sensor. They share one namespace with the user's own."""
        return job if self.is_alone else f"{self.name}_{job}"

    @cached_property
    def code_version(self) -> str:
        return f"{version('stillframe')}-{self.contract.digest[:12]}"

    @cached_property
    def retries(self) -> dg.RetryPolicy:
        """For fanned-out steps only. Dagster also retries an interrupted step, which elsewhere would swallow Ctrl-C."""
        return dg.RetryPolicy(max_retries=self.settings.workers.retries)

    @cached_property
    def first_day(self) -> date:
        first = FirstDataNote(self.folder / ".stillframe").read()
        noted = to_local(first, self.contract.time_zone).date() if first else _EARLY_ENOUGH
        return self.contract.publishing_day(self.contract.first_cutoff or noted)

    @cached_property
    def partitions(self) -> dg.TimeWindowPartitionsDefinition | None:
        """A key is the local date of a cutoff.

        Dagster's windows are whole days here, and only supply the keys; `Contract.cutoff_on` gives the
        instant. Without `end_offset`, today's key would not exist until tomorrow.
        """
        if not self.is_partitioned:
            return None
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
        day = self.contract.day_of_cutoff(cutoff) if self.is_partitioned else None
        return str(day) if day and day >= self.first_day and self.contract.publishes_on(day) else None

    def cutoff_of(self, context: dg.OpExecutionContext) -> str:
        """Return the cutoff that a run is for. Without a partition, it is the latest that the sources reach."""
        if self.is_partitioned and (context.has_partition_key or context.has_partition_key_range):
            return context.partition_key
        return "latest"


def dagster_name(name: str) -> str:
    """Dagster allows only letters, digits and underscores. A digest keeps apart what that would merge."""
    plain = name.replace(".", "__")
    if re.fullmatch(r"[A-Za-z0-9_]+", plain) and "__" not in name:
        return plain
    return f"{re.sub(r'[^A-Za-z0-9]', '_', name)[:80]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"

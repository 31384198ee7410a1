"""What the user's assets have materialized since a source last ran, from Dagster's event log."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import dagster as dg

from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.time import ONE_DAY, start_of_day, to_local
from stillframe.upstream_frames import Handed

_PAGE = 1000
_Type = dg.DagsterEventType
_STEP_EVENTS = {
    _Type.ASSET_MATERIALIZATION,
    _Type.HANDLED_OUTPUT,
    _Type.STEP_OUTPUT,
    _Type.STEP_SUCCESS,
    _Type.STEP_FAILURE,
}
_FLAGS = {"replace", "allow_missed"}
_STATEMENTS = {"complete_through", "as_of", *_FLAGS}


@dataclass(frozen=True)
class Materialized:
    record: dg.EventLogRecord
    # Whether an I/O manager was given its value, and how many earlier values that has overwritten unread.
    is_stored: bool
    overwritten: int


class Upstream:
    def __init__(self, context: dg.OpExecutionContext, key: dg.AssetKey) -> None:
        self._context, self._key = context, key
        self._run_events: dict[str, list[dg.DagsterEvent]] = {}

    def name_of(self, partition: str | None) -> str:
        """Name the deliveries of the asset, or of one of its partitions."""
        return ".".join(self._key.path) + ("" if partition is None else f"@{partition}")

    def since(self, cursor: int | None, refused: set[str]) -> tuple[list[Materialized], int]:
        """List each partition's newest materialization, if it is new or its frame was refused. Move the cursor on."""
        is_retry = any(name.partition("@")[0] == self.name_of(None) for name in refused)
        found: dict[str | None, Materialized] = {}
        last = cursor or 0
        for record in self._records(None if is_retry else cursor):
            is_new = record.storage_id > (cursor or 0)
            if not is_new and self.name_of(record.partition_key) not in refused:
                continue
            if (is_stored := self._is_stored(record)) is None:
                break
            before, overwritten = found.pop(record.partition_key, None), 0
            # What came before the source's first run is the asset's past, and was never meant for it.
            if before and cursor is not None and before.record.storage_id > cursor:
                overwritten = before.overwritten + before.is_stored
            found[record.partition_key] = Materialized(record, is_stored, overwritten)
            last = max(last, record.storage_id)
        return list(found.values()), last

    def handed(self, made: Materialized, time_zone: str) -> Handed:
        partition = made.record.partition_key
        stated = self._statements(made.record)
        return Handed(
            name=self.name_of(partition),
            frame=self._load(made.record) if made.is_stored else None,
            made_at=datetime.fromtimestamp(int(made.record.timestamp), UTC),
            is_partition=partition is not None,
            days=self._days(partition, time_zone),
            overwritten=made.overwritten,
            **stated,
        )

    def _records(self, after: int | None) -> Iterator[dg.EventLogRecord]:
        wanted, cursor = dg.AssetRecordsFilter(self._key, after_storage_id=after), None
        while True:
            page = self._context.instance.fetch_materializations(wanted, _PAGE, cursor, ascending=True)
            yield from page.records
            if not page.has_more:
                return
            cursor = page.cursor

    def _is_stored(self, record: dg.EventLogRecord) -> bool | None:
        """An I/O manager's event comes right after the materialization. Return None while that is not settled."""
        instance, step = self._context.instance, record.event_log_entry.step_key
        if not (record.run_id and step):
            return False
        if record.run_id not in self._run_events:
            logged = instance.get_records_for_run(record.run_id, of_type=_STEP_EVENTS).records
            self._run_events[record.run_id] = [each.event_log_entry.get_dagster_event() for each in logged]
        is_after, is_stored = False, None
        for event in (each for each in self._run_events[record.run_id] if each.step_key == step):
            if event.event_type is _Type.ASSET_MATERIALIZATION:
                if (event.asset_key, event.partition) == (self._key, record.partition_key):
                    is_after, is_stored = True, None
            elif is_after:
                is_after, is_stored = False, event.event_type is _Type.HANDLED_OUTPUT
        if is_stored is None and not ((run := instance.get_run_by_id(record.run_id)) and not run.is_finished):
            return False
        return is_stored

    def _load(self, record: dg.EventLogRecord) -> Any:
        partition, name = record.partition_key, self.name_of(record.partition_key)
        try:
            value = self._context.load_asset_value(self._key, partition_key=partition)
        except Exception as error:
            # The user's I/O manager may raise anything.
            raise Invalid(
                "frame_unavailable",
                f"The value of {name} cannot be loaded ({type(error).__name__}: {error}). Its asset must be in this "
                "code location, with an I/O manager that keeps values outside memory and has a default type.",
            ) from error
        later = dg.AssetRecordsFilter(
            self._key, None if partition is None else [partition], after_storage_id=record.storage_id
        )
        if self._context.instance.fetch_materializations(later, 1).records:
            raise NotCompleted("busy", f"{name} was materialized again while it was read. Run this again.")
        return value

    def _statements(self, record: dg.EventLogRecord) -> Mapping[str, Any]:
        assert record.asset_materialization
        stated: dict[str, Any] = {}
        for label, value in record.asset_materialization.metadata.items():
            namespace, _, name = label.partition("/")
            if namespace != "stillframe" or name not in _STATEMENTS:
                continue
            stated[name] = value.value
            if isinstance(value, dg.TimestampMetadataValue):
                stated[name] = datetime.fromtimestamp(int(value.value), UTC)
            if not isinstance(stated[name], bool if name in _FLAGS else str | datetime):
                raise Invalid(
                    "bad_request",
                    f"The metadata {label} of {self.name_of(record.partition_key)} must be "
                    f"{'true or false' if name in _FLAGS else 'a time, such as 2026-09-08T01:00:00Z'}.",
                )
        return stated

    def _days(self, partition: str | None, time_zone: str) -> tuple[date, date] | None:
        """Return the days of a time partition, if it is whole days of the business zone."""
        partitions = self._context.job_def.asset_layer.get(self._key).partitions_def
        if partition is None or not isinstance(partitions, dg.TimeWindowPartitionsDefinition):
            return None
        window = partitions.time_window_for_partition_key(partition)
        first, after = (to_local(each, time_zone).date() for each in (window.start, window.end))
        is_whole = (start_of_day(first, time_zone), start_of_day(after, time_zone)) == (
            window.start,
            window.end,
        )
        return (first, after - ONE_DAY) if is_whole else None

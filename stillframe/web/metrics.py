"""Prometheus metrics. Their labels are operations and outcomes, never users, values or SQL."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from snapshot_builder.store.snapshots import default_of
from stillframe.project import Project

_BUCKETS = (0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, project: Project) -> None:
        self._project = project
        self._registry = CollectorRegistry()
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        seconds = Histogram(
            "stillframe_request_seconds",
            "Requests, and how long they took.",
            ["operation", "outcome"],
            buckets=_BUCKETS,
            registry=None if is_shared else self._registry,
        )
        self.seconds = cache(seconds.labels)
        if is_shared:
            multiprocess.MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        self._registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        published = self._project.snapshots.published()
        yield GaugeMetricFamily("stillframe_snapshots", "Published snapshots.", len(published))
        if default := default_of(store := self._project.store, store.journal.history()):
            newest = default.cutoff.timestamp()
            yield GaugeMetricFamily(
                "stillframe_newest_cutoff_timestamp_seconds", "The newest cutoff.", newest
            )

    def text(self) -> bytes:
        return generate_latest(self._registry)

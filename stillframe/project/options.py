"""The types of the arguments that a project's methods take."""

import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any, TypedDict

PathLike = str | os.PathLike[str]
Time = str | date | datetime


class Selection(TypedDict, total=False):
    snapshot: str | None
    cutoff: Time | None
    known_at: Time | None
    narrow: dict[str, Any] | None


class RequestOptions(Selection, total=False):
    window: str | None
    params: dict[str, Any] | None
    allow: Iterable[str] | None
    timeout: float | None
    max_rows: int | None
    explain: bool


class SeriesOptions(RequestOptions, total=False):
    cutoffs: str | Iterable[Time] | None
    every: str | None


class QueryOptions(SeriesOptions, total=False):
    attach: dict[str, Time] | None


class AskOptions(RequestOptions, total=False):
    answers: Mapping[str, str | int] | None
    after: str | None
    accept: bool
    summary: bool
    candidates: int

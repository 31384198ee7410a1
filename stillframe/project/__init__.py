"""A project: the front door that joins the builder and the query runtime.

Each half is imported when it is first used, so a query on a warm extract loads no data library.
"""

from stillframe.project.options import PathLike, Time
from stillframe.project.requests import Project

__all__ = ["PathLike", "Project", "Time"]

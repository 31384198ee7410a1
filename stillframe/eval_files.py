"""Finding and writing the files of evals."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from query_runtime.evals.report import load_report
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.store.disk import replacing
from stillframe.project import PathLike

EVALS_FOLDER = "evals"


def find_file(project_folder: Path, name: PathLike, *endings: str) -> Path:
    """Look from the current folder, then in the project and its evals, where the ending may be left out."""
    evals = project_folder / EVALS_FOLDER
    places = [Path(name), project_folder / name, *(evals / f"{name}{ending}" for ending in ("", *endings))]
    for place in places:
        if place.exists() and not place.is_dir():
            return place
    known = sorted(path.name for ending in endings for path in evals.glob(f"*{ending}"))
    hint = f" {evals} has: {listing(known)}." if known else ""
    raise Invalid("no_such_file", f"There is no file {name}, here or in the project.{hint}")


def require_writable(path: Path, *, replaces_report: bool = False) -> None:
    """Refuse before the work is done, and never write over what someone wrote."""
    is_taken = path.is_dir() or (path.exists() and path.stat().st_size > 0)
    if is_taken and not (replaces_report and _is_report(path)):
        other = " and is not the report of a run" if replaces_report else ""
        raise Invalid("cannot_write", f"{path} exists{other}. Name another file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Invalid("cannot_write", f"Cannot write {path}: {error.strerror}. Name another file.") from None


def _is_report(path: Path) -> bool:
    try:
        load_report(path)
    except Invalid:
        return False
    return True


class _SuiteDumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # libyaml refuses a lone surrogate even as an escape.
        readable = text.encode(errors="backslashreplace").decode()
        return self.represent_scalar("tag:yaml.org,2002:str", readable, "|" if "\n" in text else None)


_SuiteDumper.add_representer(str, _SuiteDumper.represent_text)


def write_suite(path: Path, suite: Mapping[str, Any]) -> None:
    layout: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "default_flow_style": None}
    write_text(path, yaml.dump(suite, Dumper=_SuiteDumper, width=110, **layout))


def write_text(path: Path, text: str) -> None:
    # Reports and drafts quote rows and other people's questions.
    with replacing(path, 0o600) as output:
        output.write(text.encode())

"""Making a good answer, or one of its assumptions, part of the project."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from query_runtime.ask.context.examples import EXAMPLES_FILE
from query_runtime.audit.record import AuditRecord
from query_runtime.binding import own_parameters
from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.results import Assumption
from snapshot_builder.spec.contract_file import CONTRACT_FILE
from snapshot_builder.spec.durable import whole_file
from snapshot_builder.spec.errors import Invalid, Outcome, Rejected, StillframeError, counted
from snapshot_builder.spec.model import Frozen, quote
from snapshot_builder.spec.yaml_edit import as_yaml, with_value
from snapshot_builder.spec.yaml_file import read_text
from stillframe.checkup import check_report, rows_as_owner, widest_catalog
from stillframe.project import Project

_TYPES = {"number": "decimal", "timestamp_us": "timestamp"}
_TYPES_OF_VALUES = {int: "integer", float: "real"}


class Kept(Frozen):
    path: str
    # What was added, as YAML.
    added: str
    # Whether it takes effect only in snapshots that are built from now on.
    needs_build: bool = False


def keep(
    project: Project,
    query_id: str,
    *,
    example: bool,
    report: str | None,
    assumption: int | None,
    words: str | None,
) -> Kept:
    if [example, report is not None, assumption is not None].count(True) != 1:
        raise Invalid("bad_request", "Say what to keep: --example, --report NAME or --assumption NUMBER.")
    record = project.audit.find(query_id)
    if not (record and record.sql and record.outcome is Outcome.OK):
        raise Invalid(
            "unknown_query", f"No request {query_id[:100]!r} has a whole answer. See `stillframe audit list`."
        )
    if record.erased:
        raise Invalid("erased", "An erasure has blanked some of this request's words. Ask the question anew.")
    if assumption is not None:
        assumed = record.assumptions or ()
        if not 1 <= assumption <= len(assumed):
            raise Invalid(
                "bad_request", f"This answer has {counted(len(assumed), 'assumption')}, numbered from 1."
            )
        chosen = assumed[assumption - 1]
        return _reference(project, chosen) if chosen.kind == "join" else _term(project, chosen, words)
    if record.parts and not record.is_series:
        raise Invalid(
            "bad_request", "A query that attaches snapshots can be neither an example nor a report."
        )
    # The SQL alone has neither the question's cutoff nor, as a report, its values and period.
    is_bound = record.after or any(each.code == "cutoffs_chosen" for each in record.notices)
    is_bound = is_bound or (
        report is not None and bool(record.window or own_parameters(record.parameters, record.grants))
    )
    if not (question := words or (None if is_bound else record.question)):
        raise Invalid(
            "bad_request",
            "Say with --words what this SQL answers by itself: at any cutoff and, for a report, with any values.",
        )
    if report is not None:
        return _report(project, record, report, question)
    check_query(record.sql, widest_catalog(project.contract()))
    if any(each.question == question for each in project.files.examples().examples):
        raise Invalid("exists", f"{EXAMPLES_FILE} has this question already. Edit it there.")
    added = [{"question": question, "sql": record.sql}]
    return _edited(project.folder / EXAMPLES_FILE, {("examples",): added}, project.files.examples)


def _term(project: Project, assumed: Assumption, words: str | None) -> Kept:
    if not assumed.definition or assumed.holds is False:
        raise Invalid(
            "bad_request", "Only a meaning, or a value that the data has, can become a glossary entry."
        )
    if not (term := words or assumed.term):
        raise Invalid("bad_request", f"Give the term that stands for {assumed.definition} with --words.")
    if term.casefold() in map(str.casefold, project.contract().glossary):
        raise Invalid(
            "exists", f"The glossary has {term!r} already. Edit it in {CONTRACT_FILE}, or give other --words."
        )
    return _edited(project.folder / CONTRACT_FILE, {("glossary", term): assumed.definition}, project.contract)


def _reference(project: Project, join: Assumption) -> Kept:
    tables = project.contract().tables
    if join.table not in tables or join.parent not in tables:
        raise Invalid(
            "bad_request", "Only a join of plain columns that passed its test can become a reference."
        )
    child, parent = str(join.table), str(join.parent)
    pairs = dict(zip(join.parent_columns, join.columns, strict=True))
    to = tables[parent].key if set(tables[parent].key) == set(pairs) else join.parent_columns
    columns = tuple(pairs[each] for each in to)
    _require_holding_everywhere(project, child, columns, parent, to)
    at, references = ("tables", child, "references"), tables[child].references
    edits: dict[tuple[str, ...], Any] = {}
    for name, each in references.items():
        if (each.table, each.columns, each.to or tables[parent].key) == (parent, columns, to):
            edits = {(*at, name, mark): False for mark in ("guess", "inferred") if getattr(each, mark)}
            if not edits:
                raise Invalid("exists", f"{child} declares this reference already, as {name}.")
    if not edits:
        name = (
            re.sub(r"\W", "_", "_".join([parent, "by", *columns]), flags=re.ASCII)
            .lower()
            .lstrip("_0123456789")
        )
        declared = {"table": parent, "columns": list(columns)} | (
            {} if to == tables[parent].key else {"to": list(to)}
        )
        edits = {(*at, name + "_" * (name in references)): declared}
    return _edited(project.folder / CONTRACT_FILE, edits, project.contract).model_copy(
        update={"needs_build": True}
    )


def _require_holding_everywhere(
    project: Project, child: str, columns: tuple[str, ...], parent: str, to: tuple[str, ...]
) -> None:
    """It was tested on one caller's rows, and a declared reference that fails stops every build."""

    def known(table: str, names: tuple[str, ...]) -> str:
        return f"FROM {quote(table)} WHERE {' AND '.join(f'{quote(each)} NOTNULL' for each in names)}"

    own, keys = (", ".join(map(quote, names)) for names in (columns, to))
    sql = (
        f"SELECT (SELECT count(*) {known(child, columns)} AND ({own}) NOT IN (SELECT {keys} {known(parent, to)})), "
        f"(SELECT count(*) FROM (SELECT 1 {known(parent, to)} GROUP BY {keys} HAVING count(*) > 1))"
    )
    ((orphans, repeated),) = rows_as_owner(project, sql, frozenset(ALLOWABLE_RULES), {})
    if orphans or repeated:
        raise Rejected(
            "reference_fails",
            f"On all rows of the newest snapshot this is no reference. Rows of {child} without a parent: {orphans!r}. "
            f"Values that repeat in {parent}: {repeated!r}. It may need a scope's column too.",
        )


def _report(project: Project, record: AuditRecord, name: str, question: str) -> Kept:
    if not re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII):
        raise Invalid(
            "bad_request", "Start a report's name with a letter, and use letters, digits and underscores."
        )
    if name.casefold() in map(str.casefold, project.files.report_names()):
        raise Invalid("exists", f"There is a report {name} already. Choose another name.")
    catalog, sql = widest_catalog(project.contract()), str(record.sql)
    types = check_query(sql, catalog, allow=frozenset(record.allow)).parameters
    parameters = {
        key: _parameter(key, value, types.get(key))
        for key, value in own_parameters(record.parameters, record.grants).items()
    }
    ends = [key for key, each in parameters.items() if each["type"] == "date" and "default" not in each]
    if len({key.rpartition("_")[0] for key in ends}) == 1 and not record.window:
        for key in ends:
            parameters[key]["period"] = f"{key.rpartition('_')[2]}_day"
    meanings = [each.message.rstrip(".") + "." for each in record.assumptions or () if each.kind == "meaning"]
    fields = {"title": question, "definition": " ".join([question, *meanings]), "parameters": parameters}
    fields |= {"allow": list(record.allow), "sql": sql}
    (project.folder / "reports").mkdir(exist_ok=True)
    return _edited(
        project.folder / "reports" / f"{name}.yaml",
        {(key,): value for key, value in fields.items() if value},
        lambda: check_report(project.files.report(name), catalog),
    )


def _parameter(name: str, value: Any, wanted: str | None) -> dict[str, str]:
    # A period such as "last month" must not stay the days that it was when the question was asked.
    if re.search("_(first|last)$", name) and re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return {"type": "date"}
    own = _TYPES_OF_VALUES.get(type(value), "text")
    kind = own if wanted is None or (wanted, own) in (("number", "integer"), ("integer", "real")) else wanted
    return {"type": _TYPES.get(kind, kind)} | ({} if value is None else {"default": str(value)})


def _edited(path: Path, edits: Mapping[tuple[str, ...], Any], check: Callable[[], object]) -> Kept:
    """Change a file, and put it back as it was if the project does not accept that."""
    before = path.read_bytes() if path.exists() else None
    text, mode = (
        ("", 0o644) if before is None else (read_text(path, "bad_request"), path.stat().st_mode & 0o777)
    )
    added = "".join(as_yaml({".".join(keys): value}) for keys, value in edits.items())
    for keys, value in edits.items():
        if (edited := with_value(text, keys, value)) is None:
            raise Invalid(
                "cannot_edit", f"{path} is laid out so that this cannot be added for you. Add:\n{added}"
            )
        text = edited

    def write(content: bytes) -> None:
        with whole_file(path.resolve(), mode=mode) as file:
            file.write(content)

    write(text.replace("\n", "\r\n" if before and b"\r\n" in before else "\n").encode())
    try:
        check()
    except StillframeError:
        path.unlink() if before is None else write(before)
        raise
    return Kept(path=str(path), added=added)

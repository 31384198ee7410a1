"""Telling an operator which snapshots the contract's edits have closed."""

from typing import TYPE_CHECKING

from snapshot_builder.spec.errors import command, listing

if TYPE_CHECKING:
    from stillframe.project import Project

_MOST_GROUPS = 5


def closure_lines(project: "Project") -> tuple[dict[str, list[str]], list[str]]:
    """Return each snapshot's closed tables, and what to say of them."""
    closed, history = project.closed_tables(), project.store.journal.history()
    groups: dict[str, list[str]] = {}
    for name, tables in reversed(closed.items()):
        for whom, is_total in (("everyone", True), ("limited grants", False)):
            if some := {table: each for table, each in tables.items() if each.is_total == is_total}:
                edits = listing(dict.fromkeys(edit for each in some.values() for edit in each.edits), 4)
                groups.setdefault(f"Closed to {whom}, because {edits}: {listing(some)}", []).append(name)
    lines = [f"{what} in {listing(names, 3)}." for what, names in groups.items()][:_MOST_GROUPS]
    if any(
        history.in_use(history.publications[name].cutoff) is history.publications[name]
        for name in closed
        if name not in history.pruned
    ):
        lines.append("To build their cutoffs again, run: stillframe build")
    if closed:
        reopening = command("snapshots", "reopen", next(reversed(closed)))
        lines.append(f"If the edits are harmless, run: {reopening}")
    return {name: list(tables) for name, tables in closed.items()}, lines

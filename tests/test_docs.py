"""The manual's commands run and print what it shows, and it names every setting and command."""

import re
import shlex
from typing import get_args

import pytest
import typer.main
from pydantic import BaseModel

from query_runtime.reports import Report
from query_runtime.request import Request
from query_runtime.results import Result
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.policy_file import PolicyFile
from snapshot_builder.spec.settings import Settings
from stillframe.cli.main import app
from tests.places import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
# A fenced block, which is a file, or an edit of it, if a path in backticks stands alone above it.
BLOCK = re.compile(r"(?:^`([\w./-]+)`\n\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def shows(expected, printed):
    """Whether the lines come in this order. "..." stands for anything."""
    lines = iter(printed.splitlines())
    patterns = [
        ".*".join(map(re.escape, line.split("..."))) for line in expected.splitlines() if line != "..."
    ]
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        old, new = (
            "".join(line[1:] for line in hunk.splitlines(True) if line[0] in " " + sign) for sign in "-+"
        )
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


@pytest.mark.heavy
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```console" in p.read_text()], ids=lambda page: page.stem
)
def test_a_pages_commands_print_what_it_shows(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    folder, query_id = tmp_path, "QUERY_ID"
    for name, language, body in BLOCK.findall(page.read_text()):
        if name and language == "diff":
            (folder / name).write_text(patched((folder / name).read_text(), body))
        elif name:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(body)
        elif language == "python":
            monkeypatch.chdir(tmp_path)
            exec(body, {})
        elif language == "console":
            for command, _, expected in (
                step.partition("\n") for step in re.split(r"^\$ ", body, flags=re.M)[1:]
            ):
                program, *words = shlex.split(command.replace("QUERY_ID", query_id))
                if program == "cd":
                    monkeypatch.chdir(folder := folder / words[0])
                    continue
                assert program == "stillframe"
                status, printed = cli(None, *words, text=True)
                if "Query id  QUERY_ID" in expected:
                    query_id = re.search(r"Query id  (\w+)", printed)[1]
                assert shows(expected.replace("QUERY_ID", query_id), printed), f"{command}\n{printed}"
                assert (status != 0) == bool(re.search(r"^\w+ \(\w+\): ", expected, re.M)), (
                    f"{command}\n{printed}"
                )


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from keys_of(field.annotation)
    for argument in get_args(annotation):
        yield from keys_of(argument)


@pytest.mark.parametrize(
    ("model", "page"),
    [
        (Contract, "contract formats ingest"),
        (PolicyFile, "policy"),
        (Report, "requests"),
        (Settings, "requests ask models context service deployment"),
        (Request, "requests"),
    ],
)
def test_every_key_is_documented(model, page):
    text = "".join((REPOSITORY / "docs" / f"{name}.md").read_text() for name in page.split())
    quoted = " ".join(re.findall(r"`([^`\n]+)`", text))
    assert set(keys_of(model)) - set(re.findall(r"\w+", quoted)) == set()


def test_every_result_field_and_command_is_documented():
    def commands(group):
        for name, command in group.commands.items():
            yield from (
                (f"{name} {inner}" for inner in commands(command)) if hasattr(command, "commands") else [name]
            )

    manual = " ".join(page.read_text() for page in PAGES if page.name != "cli.md")
    assert [name for name in Result.model_fields if f"`{name}`" not in manual] == []
    assert [
        name for name in commands(typer.main.get_command(app)) if f"stillframe {name}" not in manual
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = ((page.parent / target) if target else page).read_text(errors="replace")
        headings = [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not anchor or anchor in headings

"""The `stillframe` command: its groups, its exit status and its handling of errors."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from snapshot_builder.spec.errors import Outcome, StillframeError
from snapshot_builder.store.disk import io_errors_explained
from stillframe.cli import (
    asking,
    building,
    correcting,
    erasing,
    evaluating,
    policy,
    querying,
    reviewing,
    serving,
    starting,
    working,
)
from stillframe.cli import context as context_command
from stillframe.cli.session import Reply, Session

app = typer.Typer(
    help="Exact, replayable answers about business data as it stood at a cutoff.",
    epilog="New here? Run: stillframe demo",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (
    starting,
    building,
    correcting,
    erasing,
    querying,
    asking,
    context_command,
    reviewing,
    evaluating,
    serving,
    policy,
    working,
):
    app.add_typer(commands.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"stillframe {version('stillframe')}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    project: Annotated[Path, typer.Option("--project", "-p", help="The project's folder.")] = Path(),
    json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object. Works with every command.")
    ] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    context.obj.folder = project


def _refuse_repeated_options(command: Any, words: list[str]) -> None:
    """The parser would silently keep the last value."""
    context = typer.Context(command, **command.context_settings, resilient_parsing=True)
    _, rest, met = command.make_parser(context).parse_args(list(words))
    for option, times in Counter(met).items():
        if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
            raise typer.BadParameter(
                "it takes one value, and is given more than once.", param_hint=option.opts[0]
            )
    if rest and (inner := getattr(command, "commands", {}).get(rest[0])):
        _refuse_repeated_options(inner, rest[1:])


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return 0 if its outcome is ok, 2 for wrong usage, and 1 otherwise."""
    own = list(arguments[: arguments.index("--")] if "--" in arguments else arguments)
    words = [word for word in own if word != "--json"] + list(arguments[len(own) :])
    session = Session(as_json="--json" in own)
    try:
        with io_errors_explained():
            words = words or ([] if session.as_json else ["--help"])
            root = typer.main.get_command(app)
            _refuse_repeated_options(root, words)
            reply = root.main(words, "stillframe", standalone_mode=False, obj=session)
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "stillframe")
        message = f"{error.format_message()} See: {command} --help"
        session.show(Reply.failed(Outcome.INVALID, "usage", message))
        return 2
    except StillframeError as error:
        reply = Reply.of_error(error)
    finally:
        session.close()
    if not isinstance(reply, Reply):
        return int(reply or 0)
    session.show(reply)
    return 0 if reply.succeeded else 1


def exit_status() -> int:
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    return status

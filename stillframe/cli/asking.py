"""Asking a question in words, and keeping its answer or saying that it is wrong."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stillframe.cli import querying
from stillframe.cli.display import facts, result_reply
from stillframe.cli.querying import PANEL, User, pairs_of, request_options
from stillframe.cli.session import Reply, printable, project_of

if TYPE_CHECKING:
    from query_runtime.ask.answer import Answer, Clarification

app = typer.Typer()
Model = Annotated[str | None, typer.Option(metavar="NAME", help="PROVIDER:MODEL, or a name at --model-url.")]
ModelUrl = Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible address.")]


@app.command(rich_help_panel=PANEL)
def ask(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="A business question.")],
    user: User,
    model: Model = None,
    model_url: ModelUrl = None,
    answer: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Answer a clarification.")
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="QUERY_ID", help="Follow up this earlier answer.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With no model, run the best report.")] = False,
    summary: Annotated[
        bool, typer.Option("--summary", help="Show the model the rows, to sum them up.")
    ] = False,
    candidates: Annotated[
        int, typer.Option(metavar="N", help="Have the model answer N times, and compare.")
    ] = 1,
    snapshot: querying.Snapshot = None,
    cutoff: querying.Cutoff = None,
    known_at: querying.KnownAt = None,
    window: querying.Window = None,
    param: querying.Param = None,
    narrow: querying.Narrow = None,
    allow: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    timeout: querying.Timeout = None,
    max_rows: querying.MaxRows = None,
    explain: querying.Explain = False,
) -> Reply:
    """Answer a question with an approved report or, given a model, with checked SQL.

    Example: stillframe ask "Which orders of last week are incomplete?" --as support-t1
    """
    answers = {key: values[-1] for key, values in pairs_of("--answer", answer).items()}
    options: dict[str, Any] = {
        "model": model,
        "model_url": model_url,
        "after": after,
        "summary": summary,
        "candidates": candidates,
    }
    options |= request_options(context)
    can_prompt = not context.obj.as_json and _is_terminal()
    while True:
        result = project_of(context).ask(question, answers=answers, accept=yes, **options)
        if not (can_prompt and result.clarification and (given := _prompt(result.clarification))):
            return _reply(result, answers, as_json=context.obj.as_json)
        answers[result.clarification.key] = given


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _prompt(clarification: "Clarification") -> str:
    typer.secho(printable(clarification.question), bold=True)
    values = {str(number): choice.value for number, choice in enumerate(clarification.choices, 1)}
    for number, choice in zip(values, clarification.choices, strict=True):
        note = f": {choice.description}" if choice.description else ""
        typer.echo(
            printable(f"  {number}. {choice.value}{note}{'' if choice.answerable else ' (not in this data)'}")
        )
    try:
        given = input("Your answer (empty to stop): ").strip()
    except EOFError:
        given = ""
    typer.echo()
    return values.get(given, given)


def _reply(result: "Answer", answers: dict[str, str], *, as_json: bool) -> Reply:
    from shlex import quote

    told = []
    if result.source == "report":
        given = ", ".join(f"{name} = {value!r}" for name, value in result.parameters.items())
        told.append(("Source", f"The approved report {result.report}" + (f", with {given}" if given else "")))
    elif result.source:
        told.append(
            ("Source", f"SQL that the model {result.model} proposed, in attempt {len(result.attempts)}")
        )
        told += (
            [("Values", ", ".join(f"{n} = {v!r}" for n, v in result.parameters.items()))]
            if result.parameters
            else []
        )
    told += [("Assumed", f"{at}. {each.message}") for at, each in enumerate(result.assumptions, 1)]
    told += [("Tables", ", ".join(result.tables))] if result.tables else []
    if asked := result.clarification:
        example = next((choice.value for choice in asked.choices if choice.answerable), "ANSWER")
        pairs = (quote(f"{key}={value}") for key, value in (answers | {asked.key: example}).items())
        told.append(("Go on", "Ask again with " + " ".join(f"--answer {pair}" for pair in pairs)))
    reply = result_reply(result, as_json=as_json, further=told)
    if not as_json:
        reply.lines[:0] = [*facts([("Summary", result.summary)]), ""] if result.summary else []
        reply.lines += ["", *result.sql.strip().splitlines()] if result.sql else []
    return reply


@app.command(rich_help_panel=PANEL)
def keep(
    context: typer.Context,
    query_id: Annotated[str, typer.Argument(help="From an answer or the audit log.")],
    example: Annotated[bool, typer.Option("--example", help="Add it to the verified examples.")] = False,
    report: Annotated[str | None, typer.Option(metavar="NAME", help="Make it an approved report.")] = None,
    assumption: Annotated[
        int | None, typer.Option(metavar="NUMBER", help="Make this one a reference or a glossary entry.")
    ] = None,
    words: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The question or the term, in place of the answer's own."),
    ] = None,
) -> Reply:
    """Make a good answer, or one of its assumptions, part of the project.

    Example: stillframe keep 3f2a... --report monthly_sales
    """
    kept = project_of(context).keep(
        query_id, example=example, report=report, assumption=assumption, words=words
    )
    then = (
        "To put it into effect, run: stillframe build"
        if kept.needs_build
        else "Other users can now be shown this."
    )
    return Reply(kept.model_dump(), [f"Added to {kept.path}:", "", *kept.added.splitlines(), "", then])


@app.command("mark-wrong", rich_help_panel=PANEL)
def mark_wrong(
    context: typer.Context,
    query_id: Annotated[str, typer.Argument(help="From one of the user's own results.")],
    user: User,
    comment: Annotated[str, typer.Option(metavar="TEXT", help="What is wrong with it.")] = "",
) -> Reply:
    """Put on record that an answer is wrong, so that it can become an eval case."""
    result = project_of(context).mark_wrong(query_id, user=user, comment=comment)
    data = result.model_dump(mode="json", include={"outcome", "error", "query_id"})
    return Reply(data, [] if result.error else [f"Marked {query_id} as wrong."])
